"""Converts the nodes of one graph: the model's, a function's body, or a branch."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import onnx

from pumice._errors import Error, ModelError, UnsupportedError
from pumice._ir.measuring import Measurer
from pumice._ir.values import Known, Operation, Value, locate
from pumice._onnx import functions, registry
from pumice._onnx.files import ExternalData
from pumice._onnx.graph import Graph, captured_by, node_name, reads, subgraphs
from pumice._onnx.node import Node
from pumice._onnx.refusals import Refusals
from pumice._onnx.sequences import refuse_sequence
from pumice._onnx.tensors import read_tensor
from pumice._onnx.user_operators import Definition, apply_definition

MAX_INLINED = 16384


@dataclass(frozen=True)
class Context:
    """`prefix` goes before the names of nodes. With None, they take their caller's name."""

    opsets: Mapping[str, int]
    external: ExternalData
    local_functions: functions.LocalFunctions
    refusals: Refusals
    operators: Mapping[str, Definition]
    attributes: functions.Attributes = field(default_factory=dict)
    prefix: str | None = ""
    measurer: Measurer | None = None
    inlined: Iterator[int] = field(default_factory=itertools.count)
    """Counts the subgraphs that have been converted."""
    draws: Iterator[int] = field(default_factory=itertools.count)
    """Gives a new number to each random operator in the model."""


class _FollowsRefusalError(Exception):
    """A tensor has no value, because a node before it was refused."""


@dataclass(eq=False)
class Scope:
    context: Context
    _graph: Graph
    _values: dict[str, Value | None]
    """At first, its inputs."""
    _outer: Scope | None = None
    _used: set[str] = field(default_factory=set)
    _lost: set[str] = field(default_factory=set)

    def convert(self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> None:
        """Goes on past a node that is refused."""
        self._used = {name for node in nodes for name in reads(node)}.union(outputs)
        for node in nodes:
            try:
                self._convert(functions.resolve_attributes(node, self.context.attributes))
            except _FollowsRefusalError:
                self._lost.update(node.output)
                self._survey(node)
            except UnsupportedError as error:
                self._lost.update(node.output)
                self.context.refusals.add(registry.qualified_name(node), self.name_of(node), error)
            except Error as error:
                place = f"{registry.qualified_name(node)} node {node_name(node)!r}"
                raise type(error)(f"{place}: {error}") from error

    def _survey(self, node: onnx.NodeProto) -> None:
        """Records the unsupported operators within a node whose own inputs are missing."""
        context, pending, seen = self.context, [node], set[str]()
        while pending:
            inner = pending.pop()
            name = registry.qualified_name(inner)
            pending += (x for graph in subgraphs(inner) for x in graph.node)
            if function := context.local_functions.find(inner):
                pending += [] if name in seen else function.node
                seen.add(name)
            elif name not in context.operators and (
                reason := registry.find_lack(inner, context.opsets)
            ):
                context.refusals.add_once(name, f"{context.prefix or ''}{node_name(inner)}", reason)

    def find_cut(self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> list[str]:
        """The computed tensors that are outputs, or that nodes without a result wanted."""
        stuck = [node for node in nodes if self._lost.intersection(filter(None, node.output))]
        wanted = dict.fromkeys([*(name for node in stuck for name in reads(node)), *outputs])
        computed = (name for name in wanted if isinstance(self._values.get(name), Operation))
        return [name for name in computed if all(name != x.name for x in self._graph.inputs)]

    def get(self, name: str) -> Value | None:
        """None for an optional input that is left out."""
        if not name:
            return None
        if name in self._lost:
            raise _FollowsRefusalError
        if name in self._graph.sparse:
            raise UnsupportedError("sparse tensors are not supported")
        if name not in self._values:
            if self._outer and name not in self._graph.initializers:
                return self._outer.get(name)
            self._values[name] = self.read_tensor(self._graph.initializers[name], name)
        return self._values[name]

    def get_present(self, name: str) -> Value:
        if (value := self.get(name)) is None:
            raise ModelError(f"the result {name!r} is an input that was left out")
        return value

    def read_tensor(self, tensor: onnx.TensorProto, name: str) -> Known:
        return read_tensor(tensor, name, self.context.external)

    def inline(
        self,
        subgraph: onnx.GraphProto,
        inputs: Sequence[Value] = (),
        *,
        as_part: bool = False,
        measures: bool = True,
    ) -> list[Value]:
        """With `as_part`, nodes that are refused become one error, which the caller may survive.

        Without `measures`, a node whose size depends on data is refused.
        """
        graph = Graph(subgraph, captured_by(subgraph))
        if len(graph.inputs) != len(inputs):
            raise ModelError(
                f"expected a subgraph with {len(inputs) or 'no'} inputs, found {len(graph.inputs)}"
            )
        if next(self.context.inlined) > MAX_INLINED:
            raise UnsupportedError(f"loops unroll past the limit of {MAX_INLINED} subgraphs")
        context, measurer = self.context, self.context.measurer if measures else None
        context = replace(context, refusals=Refusals(), measurer=measurer) if as_part else context
        given = dict[str, Value | None](zip((x.name for x in graph.inputs), inputs, strict=True))
        try:
            with measurer.within_body() if as_part and measurer else contextlib.nullcontext():
                return Scope(context, graph, given, self)._evaluate(
                    [x.name for x in subgraph.output]
                )
        except _FollowsRefusalError:
            if as_part and context.refusals:
                raise context.refusals.blame_subgraph() from None
            raise

    def _evaluate(self, outputs: Sequence[str]) -> list[Value]:
        self.convert(self._graph.nodes_for(outputs), outputs)
        return [self.get_present(name) for name in outputs]

    def name_of(self, node: onnx.NodeProto) -> str:
        return f"{self.context.prefix or ''}{node_name(node)}"

    def _convert(self, node: onnx.NodeProto) -> None:
        context = self.context
        if define := context.operators.get(registry.qualified_name(node)):
            inputs = [x and refuse_sequence(x) for x in map(self.get, node.input)]
            results = apply_definition(define, node, inputs, self.read_tensor)
        elif function := context.local_functions.find(node):
            prefix = None if context.prefix is None else f"{self.name_of(node)}/"
            results = self._call(node, function, replace(context, prefix=prefix))
        else:
            results = self._apply(node)
        if context.prefix is not None:
            locate(results.values(), self.name_of(node))
        self._values.update(results)

    def _apply(self, node: onnx.NodeProto) -> dict[str, Value]:
        operator, schema = registry.look_up(node, self.context.opsets)
        inputs = [self.get(name) for name in node.input]
        checked = Node(node, schema, inputs, self)
        if operator is None:
            opset = self.context.opsets[""]
            return self._expand(node, functions.find_definition(node, schema, opset, inputs))
        converted = operator.convert(checked)
        results = [converted] if isinstance(converted, Value) else converted
        made = {name: value for name, value in zip(node.output, results, strict=False) if value}
        for index, name in enumerate(node.output):
            if name in self._used and name not in made:
                formal = schema.outputs[min(index, len(schema.outputs) - 1)]
                raise UnsupportedError(f"the output {formal.name!r} is not supported")
        return made

    def _expand(self, node: onnx.NodeProto, definition: onnx.FunctionProto) -> dict[str, Value]:
        """Inlines ONNX's definition of `node`. Errors name `node`, as the user wrote only that."""
        context = replace(self.context, refusals=Refusals(), prefix=None)
        try:
            return self._call(node, definition, context)
        except _FollowsRefusalError:
            raise context.refusals.blame_definition() from None

    def _call(
        self, node: onnx.NodeProto, function: onnx.FunctionProto, context: Context
    ) -> dict[str, Value]:
        context = replace(
            context,
            opsets={**context.opsets, **registry.read_opsets(function)},
            attributes=functions.bind_attributes(node, function),
        )
        arguments = itertools.chain(map(self.get, node.input), itertools.repeat(None))
        inputs = dict(zip(function.input, arguments, strict=False))
        pairs = zip(node.output, function.output, strict=False)
        wanted = {outer: inner for outer, inner in pairs if outer in self._used}
        scope = Scope(context, functions.body_of(function), inputs)
        return dict(zip(wanted, scope._evaluate(list(wanted.values())), strict=True))
