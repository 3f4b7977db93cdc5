"""Runs clang-tidy on every source file.

clang-tidy spends ten times as long on a precompiled header as on a file that uses it, so such
files are checked together, as are those that the build compiles together. Their private names
must differ within a folder such as lib/Target.
"""

import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from tempfile import NamedTemporaryFile

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"

type Flags = tuple[str, ...]


def group_sources() -> list[tuple[Flags, list[Path]]]:
    """Largest first, so that the cores finish together."""
    groups: dict[tuple[Flags, tuple[str, ...]], list[Path]] = defaultdict(list)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        flags = tuple(shlex.split(re.sub(r" -o .*", "", entry["command"]))[1:])
        if file.parent.name == "Unity":
            included = re.findall(r'#include "(.*)"', file.read_text())
            groups[flags, file.parts] = [Path(source) for source in included]
        elif file.is_relative_to(ROOT) and not file.is_relative_to(BUILD):
            target = re.findall(r"CMakeFiles/([^/]+)\.dir/", entry["command"])[-1]
            folder = (target, *file.relative_to(ROOT).parent.parts[:3])
            groups[flags, folder if "-include-pch" in flags else file.parts].append(file)
    units = [(flags, sources) for (flags, _), sources in groups.items()]
    return sorted(units, key=lambda unit: -len(unit[1]))


def check(flags: Flags, sources: list[Path]) -> bool:
    # Within the tree, where clang-tidy finds its configuration.
    with NamedTemporaryFile("w", suffix=".cpp", dir=BUILD) as unit:
        unit.writelines(f'#include "{source}" // NOLINT\n' for source in sources)
        unit.flush()
        # The checks for unused declarations skip included files.
        file = unit.name if len(sources) > 1 else str(sources[0])
        command = ["clang-tidy", "--quiet", file, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    with ThreadPoolExecutor(cpu_count()) as pool:
        passed = list(pool.map(lambda unit: check(*unit), group_sources()))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
