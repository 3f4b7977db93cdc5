"""Turns a trace into the body of an entry point."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from pumice._errors import ArgumentError, UnsupportedError, concerning
from pumice._ir import elementwise as ew
from pumice._ir.measuring import Measurers
from pumice._ir.module import State
from pumice._ir.text import BOOL
from pumice._ir.values import Constant, Value, as_data, known, locate
from pumice._support.dlpack import as_array
from pumice._torch.context import Context
from pumice._torch.inputs import axes_of
from pumice._torch.program import Program
from pumice._torch.tensors import element_type
from pumice._torch.traces import Traces, bind_symbols
from pumice._torch.translator import Translator
from pumice._torch.user_operators import UserOperators
from pumice._torch.weights import Weights


@dataclass(eq=False)
class Importer:
    """Translates a model for each entry point of one module. They share weights and states."""

    _traces: Traces
    _outputs: Collection[str]
    _operators: UserOperators
    _recall: Callable[[str, Any], Any]
    """Takes a weight's name and its tensor in a trace, and gives the one to use."""
    _measurers: Measurers
    _seed: int
    updates: list[dict[State, Value]] = field(default_factory=list)
    """For each call of `convert`, the next values of the buffers that the model changes."""
    written: dict[str, str] = field(default_factory=dict)
    """The input that each of these outputs is written back to."""
    _weights: dict[Any, Weights] = field(default_factory=dict)
    _states: dict[str, State] = field(default_factory=dict)
    _started: State = field(default_factory=lambda: State("pumice.started", (), BOOL))

    def convert(self, inputs: Mapping[str, Value]) -> dict[str, Value]:
        axes = axes_of(inputs)
        program = self._traces.find(axes)
        given = {node: inputs[name] for name, node in program.inputs.items()}
        outputs = choose_outputs(program, self._outputs)
        for name, node in program.inputs.items():
            if node in program.changes:
                outputs[f"{name}_written"] = program.changes[node]
                self.written[f"{name}_written"] = name
        changes, updates = {}, dict[State, Value]()
        for node in (node for node in program.weights if node in program.changes):
            state, given[node] = self._read_buffer(node, *program.weights[node])
            changes[state] = program.changes[node]
            if given[node] is not state:
                updates[self._started] = Constant(True, BOOL)

        sizes, weights = bind_symbols(program, axes), self._weights_of(program)
        context = Context(self._measurers.add(inputs.values()), self._seed)
        translator = Translator(
            {**given, **program.literals}, weights, sizes, self._operators, context
        )
        translator.translate([*outputs.values(), *changes.values()])
        for state, node in changes.items():
            updates[state] = as_data(ew.cast(translator.results[node], state.dtype))
        self.updates.append(updates)
        return {name: as_data(translator.results[node]) for name, node in outputs.items()}

    def _weights_of(self, program: Program) -> Weights:
        if (graph := program.graph_module.graph) not in self._weights:
            tensors = {
                node: (name, self._recall(name, tensor))
                for node, (name, tensor) in program.weights.items()
                if node not in program.changes
            }
            self._weights[graph] = Weights(graph, tensors, self._operators)
        return self._weights[graph]

    def _read_buffer(self, node: Any, name: str, tensor: Any) -> tuple[State, Value]:
        """A buffer's state and its value. States start as zeros, so a first run reads a weight."""
        state = State(name.removeprefix("model."), tensor.shape, type_of(name, node))
        state = self._states.setdefault(name, state)
        if not tensor.any():
            return state, state
        value = ew.select(self._started, state, known(name, as_array(tensor)))
        locate([value], state.name)
        return state, value


def type_of(name: str, node: Any) -> Any:
    with concerning(repr(name), UnsupportedError):
        return element_type(node.meta["val"])


def choose_outputs(program: Program, requests: Iterable[str]) -> dict[str, Any]:
    """Each request names an output or a node, or several between commas."""
    nodes = (x for x in program.graph_module.graph.nodes if torch.is_tensor(x.meta.get("val")))
    choices = {node.name: node for node in nodes} | dict(program.outputs)
    names = [name for x in requests for name in ([x] if x in choices else x.split(","))]
    for name in set(names).difference(choices):
        raise ArgumentError(f"--outputs: the model has no tensor {name!r}")
    return {name: choices[name] for name in names or program.outputs}
