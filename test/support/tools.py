"""Runs the tools that are on PATH, with every check that they offer."""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pumice._ir.text import BF16
from support import spirv

ROOT = Path(__file__).parents[2]
PUMICE = [sys.executable, "-m", "pumice"]
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")


def execute(*command, **options):
    command = [str(word) for word in command]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def succeed(*command, **options):
    result = execute(*command, **options)
    assert result.returncode == 0, f"{' '.join(result.args)[:600]}\n{result.stdout}{result.stderr}"
    return result.stdout


def refuse(*command, **options):
    """The message of a command that must fail, and not by crashing."""
    result = execute(*command, **options)
    assert result.returncode in (1, 2), f"status {result.returncode}: {result.stderr}"
    assert "Traceback" not in result.stderr
    return result.stderr


@dataclass
class Target:
    flag: str
    description: dict
    is_device: bool = False

    @classmethod
    def bundled(cls, name):
        return cls(name, json.loads((ROOT / "targets" / f"{name}.json").read_text()))

    @classmethod
    def of_device(cls, folder):
        path = folder / "device.json"
        path.write_text(succeed("pumice-run", "--describe-device"))
        return cls(str(path), json.loads(path.read_text()), is_device=True)

    def but(self, folder, **changes):
        description = self.description | changes
        (folder / "target.json").write_text(json.dumps(description))
        return Target(str(folder / "target.json"), description)

    def check_binaries(self, binaries, extra_features):
        allowed = self.description | {"features": self.description["features"] + extra_features}
        for binary in binaries:
            assert spirv.find_violations(binary.read_bytes(), allowed) == [], binary

    def has_matrices(self, operand):
        return any(shape["operand"] == operand for shape in self.description["matrices"])


def schedule_kind(dispatch):
    """As `--schedule` spells it."""
    kind = re.match(r"#pumice\.(\w+)", dispatch["schedule"])[1]
    if kind != "matrix":
        return kind
    return "packed_matrix" if "packed = true" in dispatch["schedule"] else "staged_matrix"


@dataclass
class Run:
    outputs: list
    report: dict

    @property
    def plan(self):
        return self.report["runs"][-1]

    @property
    def dispatches(self):
        return self.plan["dispatches"]

    @property
    def schedules(self):
        return [schedule_kind(dispatch) for dispatch in self.dispatches]

    def schedules_of(self, node):
        return [
            schedule_kind(dispatch) for dispatch in self.dispatches if node in dispatch["nodes"]
        ]


@dataclass
class Tools:
    folder: Path
    validate: bool
    has_float64: bool = True

    def compile(self, source, target, *flags):
        """Also holds every binary to its target."""
        module, binaries = self.compile_unchecked(source, f"--target={target.flag}", *flags)
        target.check_binaries(binaries, spirv.needed_by_types(source))
        return module

    def compile_unchecked(self, source, *flags):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        module = folder / "model.pumice"
        succeed("pumice-compile", source, "-o", module, "--dump-spirv", folder, *flags)
        binaries = sorted(folder.rglob("*.spv"))
        assert binaries
        if self.validate:
            for binary in binaries:
                succeed("spirv-val", "--target-env", "vulkan1.2", binary)
        return module, binaries

    def describe(self, module):
        return json.loads(succeed("pumice-run", module, "--describe"))

    def run_command(self, module, inputs):
        command = ["pumice-run", module, "--poison", *["--validate"] * self.validate]
        for index, array in enumerate(inputs):
            np.save(self.folder / f"input{index}.npy", array)
            command.append(f"--input=@{self.folder}/input{index}.npy")
        return command

    def run(self, module, inputs, output_count, *flags):
        outputs = [self.folder / f"output{index}.npy" for index in range(output_count)]
        report = self.folder / "report.json"
        command = self.run_command(module, inputs)
        succeed(*command, *(f"--output=@{path}" for path in outputs), "--report", report, *flags)
        # .npy has no name for bf16.
        arrays = [a.view(BF16) if a.dtype.kind == "V" else a for a in map(np.load, outputs)]
        return Run(arrays, json.loads(report.read_text()))
