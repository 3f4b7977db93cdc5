"""A model's distinct kernels and their candidate schedules, as the compiler lists them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pumice._commands.tune.weights import Weight
from pumice._compile.compiler import CompileOptions, compile_mlir
from pumice._support.terminal import printable


@dataclass(frozen=True, eq=False)
class Kernel:
    key: str
    nodes: list[str]
    dispatches: int
    attributes: str
    function: str
    copies: int
    weights: list[Weight]
    cycles: dict[str, float]
    """The estimate for each schedule, the most promising first."""

    @property
    def default(self) -> str:
        return next(iter(self.cycles))

    @property
    def label(self) -> str:
        return printable(self.nodes[0] if self.nodes else self.key)

    @property
    def tolerance(self) -> float:
        """How far summing in another order may move the result, as a relative L2 error."""
        if "bf16" in self.function:
            return 1e-2
        return 3e-3 if "f16" in self.function else 1e-4

    def module_text(self, schedules: Sequence[str]) -> str:
        """A module with an entry point for each schedule."""
        functions = [
            self.function.replace("@candidate", f"@{entry_name(index)}", 1).replace(
                self.default, schedule
            )
            for index, schedule in enumerate(schedules)
        ]
        return "\n".join([f"module attributes {self.attributes} {{", *functions, "}\n"])


def entry_name(index: int) -> str:
    return f"candidate{index}"


def list_kernels(
    source: Path, options: CompileOptions, candidates: int, folder: Path
) -> list[Kernel]:
    path = folder / "kernels.json"
    compile_mlir(source, path, options, [f"--candidates={candidates}"])
    listing = json.loads(path.read_text(encoding="utf-8"))
    return [
        Kernel(
            key=kernel["signature"],
            nodes=kernel["nodes"],
            dispatches=kernel["dispatches"],
            attributes=listing["attributes"],
            function=kernel["function"],
            copies=kernel["copies"],
            weights=[Weight(w["name"], w["type"], w["shape"]) for w in kernel["weights"]],
            cycles={each["schedule"]: each["cycles"] for each in kernel["candidates"]},
        )
        for kernel in listing["kernels"]
    ]
