# lit supplies `config` and `lit_config`.
# ruff: noqa: F821
"""Run with `scripts/in-env lit -s test`; `-D build=DIR` tests another build's tools."""

import os
import sys
from pathlib import Path

import lit.formats

source = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", source.parent / "build")).resolve()

config.name = "Pumice"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "numerics", "python", "unit"]
config.test_source_root = str(source)
config.test_exec_root = str(build / "test" / "lit")

config.environment["PATH"] = f"{build / 'bin'}{os.pathsep}{os.environ['PATH']}"
config.environment.update(
    (name, value)
    for name, value in os.environ.items()
    if name.startswith(("VK_", "LP_")) or name == "PYTHONPATH"
)
# For the preset `sanitizers`. MLIR's libraries are not instrumented, so they would not undo the
# poisoning that its headers do. An abort is not taken for the refusal that `not` expects.
config.environment["ASAN_OPTIONS"] = "allow_user_poisoning=0:abort_on_error=1"
config.environment["LSAN_OPTIONS"] = f"suppressions={source}/leaks.supp:print_suppressions=0"
config.environment["UBSAN_OPTIONS"] = "halt_on_error=1:abort_on_error=1:print_stacktrace=1"
config.substitutions += [
    ("%inspect", f'"{sys.executable}" "{source}/Target/Inputs/show_module.py"'),
    ("%python", f'"{sys.executable}"'),
    ("%root", f'"{source.parent}"'),
]
