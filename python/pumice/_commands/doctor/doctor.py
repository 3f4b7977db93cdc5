"""Says what Vulkan offers here, and whether Pumice gets right answers and fair speed from it."""

import json
import os
import platform
import re
import textwrap
from pathlib import Path
from typing import Any

import numpy as np

import _pumice
from pumice._commands.doctor.samples import KnownAnswer, list_known_answers, list_workloads
from pumice._errors import Error
from pumice._run.description import Json
from pumice._run.device import claim_vulkan
from pumice._support.files import scratch_folder
from pumice._support.tools import Deadline, OutOfTimeError, ToolError
from pumice.graph import Graph

_BUDGET_SECONDS = 55
_STEP_SECONDS = 20
_ADVICE = {
    "Linux": "Install the Vulkan loader (libvulkan1 on Debian and Ubuntu, vulkan-loader on Fedora) "
    "and a driver: mesa-vulkan-drivers for AMD, Intel or no GPU at all, or NVIDIA's own. In a "
    "container, NVIDIA's also needs libegl1, and NVIDIA_DRIVER_CAPABILITIES must include graphics.",
    "Darwin": "Install the Vulkan loader and MoltenVK: brew install vulkan-loader molten-vk.",
    "Windows": "Install the latest driver from the GPU's maker. It includes the Vulkan loader.",
}


def examine(selector: str | None, disabled: list[str]) -> bool:
    """Prints the report. False if there is no usable device, or if a step fails."""
    print(f"pumice {_pumice.version}, Python {platform.python_version()}, {platform.platform()}")
    for name in sorted(name for name in os.environ if name.startswith("VK_")):
        print(f"{name}={os.environ[name]}")
    if not _print_devices():
        advice = _ADVICE.get(platform.system(), "Install a driver for Vulkan 1.2 or later.")
        print(f"\nNo device is usable.\n{textwrap.fill(advice, 100)}")
        return False

    device = _pumice.find_device(selector or "", disabled)
    flags = [f"--device={selector}"] * bool(selector) + [f"--disable={x}" for x in disabled]
    print(f"\nExamining {device.name}")
    with scratch_folder() as folder:
        examination = _Examination(folder, flags)
        has_matrices = examination.print_target()
        print("\nKnown answers")
        results = [examination.check(case) for case in list_known_answers(has_matrices)]
        print("\nSpeed")
        results += examination.time(512 if device.kind == "software" else 8192)
    failures = results.count(False)
    print(f"\n{failures} of {len(results)} steps failed." if failures else "\nAll is well.")
    return failures == 0


def _print_devices() -> bool:
    """Whether any is usable."""
    claim_vulkan()
    try:
        print(f"Vulkan loader {_pumice.find_loader_version()}")
        devices = _pumice.list_devices()
    except Error as error:
        print(error)
        return False
    for index, device in enumerate(devices):
        state = f"unusable: lacks {device.lacks}" if device.lacks else device.driver
        print(f"{index}: {device.name} [{device.kind}], Vulkan {device.vulkan_version}, {state}")
    return any(not device.lacks for device in devices)


class _Examination:
    """Each step is a process of its own, so that a driver that crashes or hangs ends only that."""

    def __init__(self, folder: Path, device_flags: list[str]) -> None:
        self._folder, self._device_flags = folder, device_flags
        self._deadline = Deadline(_BUDGET_SECONDS, folder)

    def print_target(self) -> bool:
        """Whether the device multiplies f16 matrices into f32."""
        text = self._call("pumice-run", "--describe-device", *self._device_flags)
        (self._folder / "device.json").write_text(text, encoding="utf-8")
        target = json.loads(text)
        if target.pop("version") == 1:
            target["features"].append("int64")
        shapes, layouts = target.pop("matrices"), target.pop("layouts", [])
        for key, value in target.items():
            print(f"  {key}: {', '.join(map(str, value)) if isinstance(value, list) else value}")
        for shape in shapes:
            layout: Json = next((x for x in layouts if shape.items() <= x.items()), {})
            steps = "".join(f", {x} {layout[x]}" for x in ("lhs", "rhs", "sum") if layout.get(x))
            print("  matrix: {m}x{n}x{k} {operand} into {accumulator}".format(**shape) + steps)
        return any((x["operand"], x["accumulator"]) == ("f16", "f32") for x in shapes)

    def check(self, case: KnownAnswer) -> bool:
        print(f"  {case.schedule:18}{case.label:20}", end="", flush=True)
        np.save(self._folder / "answer.npy", case.answer)
        flags = ["--expect=@answer.npy", "--poison"]
        for index, array in enumerate(case.inputs):
            np.save(self._folder / f"input{index}.npy", array)
            flags.append(f"--input=@input{index}.npy")
        try:
            report = self._run(case.graph, [f"--schedule={case.schedule}"], flags)
            for program in report["passed_over"]:
                raise ToolError(program["reason"])
        except (OutOfTimeError, ToolError) as error:
            return _print_failure(error)
        was_used = case.schedule in map(_read_kind, report["runs"][0]["dispatches"])
        print("right" if was_used else "right, on another schedule")
        return True

    def time(self, side: int) -> list[bool]:
        results, ceilings = [], dict[str, float]()
        for work in list_workloads(side):
            print(f"  {work.label:26}", end="", flush=True)
            flags = ["--random-inputs", "--benchmark", "--warmup=0.2", "--time-limit=0.2"]
            try:
                report = self._run(work.graph, [], flags)
            except (OutOfTimeError, ToolError) as error:
                results.append(_print_failure(error))
                ceilings.setdefault(work.unit, np.nan)
                continue
            rate = work.amount / (1e-6 * report["runs"][0]["benchmark"]["device_us"])
            share = (
                f"{rate / ceilings[work.unit]:.2f} of it" if work.unit in ceilings else "ceiling"
            )
            print(f"{rate:12,.1f} {work.unit:9}{share}")
            ceilings.setdefault(work.unit, rate)
            results.append(True)
        return results

    def _run(self, graph: Graph, compiling: list[str], running: list[str]) -> Any:
        graph.save(self._folder / "model.mlir")
        self._call(
            "pumice-compile", "model.mlir", "-o", "model.pumice", "--target=device.json", *compiling
        )
        self._call(
            "pumice-run", "model.pumice", "--report=report.json", *self._device_flags, *running
        )
        return json.loads((self._folder / "report.json").read_bytes())

    def _call(self, *command: str) -> str:
        return self._deadline.run(list(command), patience=_STEP_SECONDS)


def _read_kind(dispatch: dict[str, Any]) -> str:
    """A dispatch's kind of schedule, as `--schedule` spells it."""
    kind: str = re.split(r"[.<]", dispatch["schedule"])[1]
    if kind != "matrix":
        return kind
    return "packed_matrix" if "packed = true" in dispatch["schedule"] else "staged_matrix"


def _print_failure(error: Error) -> bool:
    print(f"FAILED\n{textwrap.indent(str(error), '    ')}")
    return False
