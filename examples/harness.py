"""What the example scripts share: running the tools, and checking against ONNX Runtime."""

import collections
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

type Array = NDArray[Any]
type Report = dict[str, Any]

# Relative L2 error.
TOLERANCES = {"f32": 1e-4, "f16": 1e-2}


def call(*words: str | Path) -> None:
    command = [str(word) for word in words]
    print("$", shlex.join(command), flush=True)
    # The same as `pumice`, but needs no launcher on PATH.
    prefix = [sys.executable, "-m"] if command[0] == "pumice" else []
    try:
        subprocess.run([*prefix, *command], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{command[0]} failed: {error}")


def run_pumice(model: Path, x: Array, precision: str, folder: Path) -> tuple[Array, Report]:
    """Compiles and runs a model of one input and one output."""
    np.save(folder / "input.npy", x)
    call("pumice", "compile", model, "-o", folder / f"{precision}.pumice", "--precision", precision)
    result = folder / f"{precision}.npy"
    report = run_module(precision, folder, "--output", f"@{result}")
    return np.load(result), report


def run_module(precision: str, folder: Path, *flags: str) -> Report:
    """Runs the module and the input that `run_pumice` left."""
    module, path = folder / f"{precision}.pumice", folder / f"{precision}.json"
    call("pumice-run", module, "--input", f"@{folder / 'input.npy'}", *flags, "--report", path)
    report: Report = json.loads(path.read_text(encoding="utf-8"))
    return report


def run_onnx_runtime(model: Path, x: Array) -> Array:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return np.asarray(session.run(None, {session.get_inputs()[0].name: x})[0])


def print_plan(report: Report) -> None:
    device, [plan] = report["device"], report["runs"]
    note = ", a software device, since no GPU was found" if device["software"] else ""
    kinds = collections.Counter(_name_schedule(item["schedule"]) for item in plan["dispatches"])
    print(f"  device      {device['name']}{note}")
    print(f"  dispatches  {kinds.total()}: {', '.join(f'{n} {kind}' for kind, n in kinds.items())}")
    print(f"  arena       {plan['arena_bytes']:,} bytes, for {plan['peak_live_bytes']:,} live")


def _name_schedule(schedule: str) -> str:
    kind = re.split("[.<]", schedule)[1]
    return f"packed {kind}" if "packed = true" in schedule else kind


def check(got: Array, want: Array, precision: str) -> bool:
    error, limit = np.linalg.norm(got - want) / np.linalg.norm(want), TOLERANCES[precision]
    agrees = bool(error <= limit and got.argmax() == want.argmax())
    print(f"  error       {error:.1e} of ONNX Runtime's answer (relative L2; limit {limit:.0e})")
    print(f"  top class   {got.argmax()}; ONNX Runtime's is {want.argmax()}")
    print(f"  result      {'right' if agrees else 'WRONG'}\n", flush=True)
    return agrees
