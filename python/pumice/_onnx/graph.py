"""Finds the part of an ONNX graph that the chosen outputs need."""

import graphlib
import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

import onnx

from pumice._errors import ArgumentError, ModelError, UnsupportedError
from pumice._support.graphs import reachable

MAX_NESTING = 32


def node_name(node: onnx.NodeProto) -> str:
    """A node's name is optional, so its first output may stand in."""
    return node.name or next((name for name in node.output if name), node.op_type)


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise UnsupportedError(
            f"functions and subgraphs are recursive, or nested beyond the limit of {MAX_NESTING}"
        )


def reads(node: onnx.NodeProto, depth: int = 0) -> Iterator[str]:
    """The names that a node reads: its inputs, and the outer tensors that its subgraphs use."""
    yield from filter(None, node.input)
    for subgraph in subgraphs(node):
        yield from captured_by(subgraph, depth + 1)


def captured_by(graph: onnx.GraphProto, depth: int = 0) -> list[str]:
    check_nesting(depth)
    own = {item.name for item in (*graph.input, *graph.initializer)}
    own.update(tensor.values.name for tensor in graph.sparse_initializer)
    own.update(name for node in graph.node for name in node.output)
    names = [name for node in graph.node for name in reads(node, depth)]
    names += [info.name for info in graph.output]
    return [name for name in dict.fromkeys(names) if name not in own]


class Graph:
    def __init__(self, proto: onnx.GraphProto, captured: Iterable[str] = ()) -> None:
        self.initializers = {tensor.name: tensor for tensor in proto.initializer}
        self.sparse = {tensor.values.name for tensor in proto.sparse_initializer}
        stored = self.initializers.keys() | self.sparse
        # Older files list their weights among the inputs too.
        self.inputs = [info for info in proto.input if info.name not in stored]
        self._outputs = [info.name for info in proto.output]
        self._nodes = list(proto.node)
        self._producers: dict[str, int | None] = dict.fromkeys([*stored, *captured])
        made = [(name, i) for i, node in enumerate(self._nodes) for name in node.output if name]
        for name, producer in [*((info.name, None) for info in self.inputs), *made]:
            if name in self._producers:
                raise ModelError(f"tensor {name!r} is defined twice")
            self._producers[name] = producer

    def choose_outputs(self, requests: Sequence[str]) -> list[str]:
        """Each request is a tensor's name or, failing that, names between commas."""
        names = [name for x in requests for name in ([x] if x in self._producers else x.split(","))]
        for name in names:
            if name not in self._producers:
                raise ArgumentError(f"--outputs: the model has no tensor {name!r}")
        if not names and not self._outputs:
            raise ModelError("the model has no outputs")
        return list(dict.fromkeys(names or self._outputs))

    def nodes_for(self, outputs: Iterable[str]) -> list[onnx.NodeProto]:
        """The nodes that `outputs` need, producers first, and otherwise in the file's order."""
        waits_for: dict[int, set[int]] = {}
        last = self._find_producers(outputs, "an output of the model")
        for index in reachable(last, waits_for.__getitem__):
            node = self._nodes[index]
            reader = f"an input of node {node_name(node)!r}"
            waits_for[index] = self._find_producers(reads(node), reader)
        return [self._nodes[index] for index in self._sort(waits_for)]

    def inputs_for(self, outputs: Sequence[str]) -> list[onnx.ValueInfoProto]:
        """The inputs that `outputs` depend on."""
        used = {name for node in self.nodes_for(outputs) for name in reads(node)}.union(outputs)
        return [info for info in self.inputs if info.name in used]

    def _find_producers(self, names: Iterable[str], role: str) -> set[int]:
        producers = set()
        for name in names:
            if name not in self._producers:
                raise ModelError(f"nothing defines tensor {name!r}, {role}")
            if (index := self._producers[name]) is not None:
                producers.add(index)
        return producers

    def _sort(self, waits_for: dict[int, set[int]]) -> Collection[int]:
        sorter, ready, order = graphlib.TopologicalSorter(waits_for), list[int](), []
        # It still sorts what does not depend on a cycle, which leaves the nodes to blame.
        with suppress(graphlib.CycleError):
            sorter.prepare()
        while sorter.is_active():
            for index in sorter.get_ready():
                heapq.heappush(ready, index)
            order.append(heapq.heappop(ready))
            sorter.done(order[-1])
        if stuck := waits_for.keys() - set(order):
            raise ModelError(f"node {node_name(self._nodes[min(stuck)])!r} depends on a cycle")
        return order
