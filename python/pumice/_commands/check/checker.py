"""Compares a model's outputs and, if they differ, looks for the first node that does."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

from pumice._commands.check.difference import F16_LIMIT, Difference, measure
from pumice._commands.check.inputs import complete_inputs, load_inputs
from pumice._commands.check.reference import Reference
from pumice._compile.build import BuildOptions
from pumice._compile.calibration import QuietSession, calibrate, read_samples
from pumice._compile.specializer import compile_model
from pumice._errors import (
    ArgumentError,
    CompileError,
    CompilerCrashError,
    OverflowWarning,
    UnsupportedError,
)
from pumice._ir.text import F32
from pumice._onnx.graph import Graph, node_name, reads
from pumice._onnx.importer import ImportOptions
from pumice._onnx.inputs import fix_inputs
from pumice._onnx.model import OnnxModel

# Each compared tensor is held in memory three times, so they are compared in batches.
_TENSORS_AT_ONCE = 128


@dataclass(frozen=True)
class CheckOptions:
    inputs: Sequence[str] = ()
    tolerance: float | None = None
    seed: int = 0
    calibration: Sequence[str] = ()


def check(
    path: Path, importing: ImportOptions, building: BuildOptions, options: CheckOptions
) -> bool:
    """Prints what it finds, and says whether the outputs agree."""
    if options.seed < 0 or not 0 <= (options.tolerance or 0) < float("inf"):
        raise ArgumentError("--seed and --tolerance must be finite, and not negative")
    checker = _Checker(path, importing, building, options)
    for name, array in checker.feeds.items():
        print(f"input {name!r}: {array.dtype}{list(array.shape)}")
    differences = checker.compare_outputs()
    for name, difference in differences.items():
        print(f"output {name!r}: {difference.text}")
    wrong = [name for name, found in differences.items() if found.error > checker.tolerance]
    verdict = "differ by more than" if wrong else "agree within"
    print(f"Pumice and ONNX Runtime {verdict} {checker.tolerance:g}", flush=True)
    if wrong:
        print(checker.find_parting(wrong))
    return not wrong


class _Checker:
    def __init__(
        self, path: Path, importing: ImportOptions, building: BuildOptions, options: CheckOptions
    ) -> None:
        self._model = OnnxModel.read(path)
        self._graph = Graph(self._model.proto.graph)
        self._importing = importing
        self._building = building
        self._outputs = self._graph.choose_outputs(importing.outputs)
        names = [tensor.name for tensor in self._model.signature(importing).inputs]
        given = load_inputs(options.inputs, names)
        self.feeds = complete_inputs(self._model, importing, given, options.seed)
        self._overflows: list[OverflowWarning] = []
        if options.calibration:
            self._building = calibrate(
                lambda how: compile_model(self._model, importing, how, self.feeds, {}),
                building,
                read_samples(options.calibration),
            )
        fixed = fix_inputs(self._graph.inputs, importing.values)
        self._reference = Reference(path, self.feeds | {n: x.array for n, x in fixed.items()})
        self.tolerance = self._usual_tolerance() if options.tolerance is None else options.tolerance

    def _usual_tolerance(self) -> float:
        types = {tensor.data_type for tensor in self._model.proto.graph.initializer}
        types |= {info.type.tensor_type.elem_type for info in self._graph.inputs}
        precision, quantizing = self._building.compiling.precision, self._building.quantizing
        if quantizing and quantizing.bits == 4:
            return 0.5
        if quantizing or precision == "bf16" or onnx.TensorProto.BFLOAT16 in types:
            return 5e-2
        return 1e-2 if precision == "f16" or onnx.TensorProto.FLOAT16 in types else 1e-4

    def compare_outputs(self) -> dict[str, Difference]:
        return self._compare(self._importing, self._outputs)

    def _compare_cut(self, names: Sequence[str]) -> dict[str, Difference]:
        # Listing the inputs as outputs keeps them in the cut model, where bounds may name them.
        outputs = [*names, *self.feeds]
        if self._building.quantizing or self._building.compiling.keep_f32:
            # Keep the later layers too, because a glob that matches no node is an error.
            outputs += self._outputs
        return self._compare(replace(self._importing, outputs=outputs), names)

    def _compare(self, importing: ImportOptions, names: Sequence[str]) -> dict[str, Difference]:
        source = compile_model(self._model, importing, self._building, self.feeds, {})
        session = QuietSession(source)
        got, want = session.run(self.feeds), self._reference.run(names)
        self._overflows = session.overflows
        return {name: measure(got[name], want[name]) for name in names}

    def find_parting(self, wrong: Sequence[str]) -> str:
        nodes = self._graph.nodes_for(wrong)
        used = {name for node in nodes for name in reads(node)}.union(wrong)
        makers = {name: node for node in nodes for name in node.output if name in used}
        # Look for overflows first: the search below makes tensors outputs, which stay in f32.
        suspects = {name for overflow in self._overflows for name in overflow.nodes}
        found_in = [
            (node, list(self._find_overflows(node, makers)))
            for node in nodes
            if node_name(node) in suspects
        ]
        if found_in:
            # An overflow names every node of its kernel. ONNX Runtime's values show which one.
            node, causes = next((each for each in found_in if each[1]), found_in[0])
            lines = [f"they part at {_describe(node)}", "a value there is too large for f16"]
            return "\n  ".join([*lines, *causes])
        names = list(makers)
        for start in range(0, len(names), _TENSORS_AT_ONCE):
            if found := self._first_wrong(names[start : start + _TENSORS_AT_ONCE]):
                name, text = found
                return f"they part at {_describe(makers[name])}\n  {name!r}: {text}"

        # Making every tensor an output prevents fusion, which may hide the fault. So bisect on
        # where to cut the model, with only the tensors at the cut as outputs.
        def cut_differs(count: int) -> bool:
            later = {name for node in nodes[count:] for name in reads(node)}.union(wrong)
            edge = [name for node in nodes[:count] for name in node.output if name in later]
            return self._first_wrong(edge) is not None

        index = bisect.bisect_left(range(1, len(nodes) + 1), True, key=cut_differs)
        if index == len(nodes):
            return "every node agrees when the model is cut after it"
        return f"they part at {_describe(nodes[index])}, but only when it is fused with others"

    def _find_overflows(
        self, node: onnx.NodeProto, makers: Mapping[str, onnx.NodeProto]
    ) -> Iterator[str]:
        names = [name for name in dict.fromkeys(node.input) if name in makers]
        if self._building.compiling.precision == "f16" and names:
            for name, array in self._reference.run(names).items():
                if array.dtype == F32 and (peak := np.abs(array).max(initial=0)) > F16_LIMIT:
                    yield (
                        f"its input from {_describe(makers[name])} reaches {peak:.3g}, "
                        "which f16 cannot hold; try --keep-f32 on both, or bf16"
                    )

    def _first_wrong(self, names: Sequence[str]) -> tuple[str, str] | None:
        try:
            differences = self._compare_cut(names)
        except CompilerCrashError:
            raise
        except (CompileError, UnsupportedError):
            # Some tensors, such as 4-bit weights, cannot be outputs.
            if len(names) <= 1:
                return None
            half = len(names) // 2
            return self._first_wrong(names[:half]) or self._first_wrong(names[half:])
        return next(((n, d.text) for n, d in differences.items() if d.error > self.tolerance), None)


def _describe(node: onnx.NodeProto) -> str:
    return f"{node.op_type} node {node_name(node)!r}"
