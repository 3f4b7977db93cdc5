"""Divides a graph into segments that Pumice runs, and operators between them that PyTorch runs.

Some nodes belong to neither: views, numbers, and what depends only on weights. Whoever needs one
computes it, so PyTorch makes the views that a graph returns, with the strides that callers expect.
"""

import contextlib
import operator
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import torch

from pumice._errors import ModelError, UnsupportedError
from pumice._torch import symbols
from pumice._torch.host import Host
from pumice._torch.registry import name_of
from pumice._torch.segment import IN_PLACE, Segment, stand_in
from pumice._torch.translator import Translator, Weights, ancestors
from pumice._torch.user_operators import UserOperators

_aten = torch.ops.aten
_CHECKS = (_aten._assert_async.msg, _aten._assert_async.default, _aten._assert_scalar.default)


class Partition:
    def __init__(
        self,
        host: Host,
        fixed: Collection[Any],
        options: Mapping[str, Any],
        operators: UserOperators,
        warned: set[str],
    ) -> None:
        """`fixed` are the placeholders to compile in, unless the graph changes them."""
        graph = host.graph
        copies = graph.find_nodes(op="call_function", target=_aten.copy_.default)
        self.fixed = [node for node in fixed if all(node is not x.args[0] for x in copies)]
        self._warned = warned
        self._results = graph.output_node().args[0]
        constants = [x for x in graph.nodes if x.op == "get_attr" and torch.is_tensor(host[x])]
        self._weights = [*self.fixed, *constants]
        self._shared: set[Any] = set()
        """The nodes that belong to neither side, and that Pumice can compute."""
        checks = [node for node in graph.nodes if node.target in _CHECKS]
        groups = self._group(host, [*checks, *copies], operators)
        self._endings = [*checks, *copies]

        members = {
            node: index
            for index, group in enumerate(groups)
            if isinstance(group, list)
            for node in group
        }
        self._resident = {
            copy: copy.args[1] for copy in copies if self._can_stay(copy, members, host)
        }
        # What PyTorch needs, and what each segment takes from outside itself.
        wanted = [
            x for x in groups if not isinstance(x, list)
        ] + graph.output_node().all_input_nodes
        for ending in self._endings:
            source = self._resident.get(ending)
            wanted += source.all_input_nodes[1:] if source else ending.all_input_nodes
        taken = {
            i: self._find_inputs(group) for i, group in enumerate(groups) if isinstance(group, list)
        }
        wanted += (node for inputs in taken.values() for node in inputs)
        needed = set(ancestors(wanted, lambda x: x not in members and not _is_whole_size(x)))
        self._steps: list[Any] = []
        for index, group in enumerate(groups):
            if not isinstance(group, list):
                self._steps.append(group)
                continue
            outputs = [node for node in group if node in needed]
            states = {x.args[0]: x for x in self._resident.values() if members[x] == index}
            if outputs or states:
                inside = ancestors(group, self._shared.union(group).__contains__)
                weights = [x for x in inside if x in self._weights]
                self._steps.append(
                    Segment(taken[index], weights, outputs, states, options, operators)
                )

    def _group(self, host: Host, endings: Collection[Any], operators: UserOperators) -> list[Any]:
        """Lists of nodes for Pumice, and single nodes for PyTorch, found by a trial translation."""
        weights = Weights(host.graph, {node: (node.name, host[node]) for node in self._weights})
        trial = _TrialSizes(host.sizes)
        translator = Translator({}, weights, trial, operators)
        groups: list[Any] = []
        for node in host.graph.nodes:
            if node in endings or node.op == "output" or (node.is_impure() and _is_ignored(node)):
                continue
            if node not in weights and (node.op != "call_function" or _is_number(node)):
                is_read = node.target is _aten._local_scalar_dense.default
                groups += [node] if is_read and not _is_number_tensor(node.args[0]) else []
            elif self._try(translator, node):
                source = node.args[0] if node.target is operator.getitem else None
                if node in weights or _is_view(node) or source in self._shared:
                    self._shared.add(node)
                elif source and source not in groups:
                    next(g for g in reversed(groups) if isinstance(g, list) and source in g).append(
                        node
                    )
                elif source:
                    groups.append(node)
                elif groups and isinstance(groups[-1], list):
                    groups[-1].append(node)
                else:
                    groups.append([node])
                continue
            elif node in weights:
                self._shared.add(node)
                continue
            else:
                groups.append(node)
            with contextlib.suppress(UnsupportedError):
                translator.results[node] = stand_in(node, translator)
        return groups

    def _try(self, translator: Translator, node: Any) -> bool:
        try:
            translator.convert(node)
        except (ModelError, UnsupportedError) as error:
            if node.target is not operator.getitem or node.args[0] in translator.results:
                self.warn(name_of(node.target), error)
            return False
        return True

    def warn(self, name: str, reason: Exception) -> None:
        if name not in self._warned:
            self._warned.add(name)
            warnings.warn(f"Pumice leaves {name} to PyTorch: {reason}", stacklevel=2)

    def _find_inputs(self, group: list[Any]) -> list[Any]:
        inside = self._shared.union(group)
        return [x for x in ancestors(group, inside.__contains__) if x not in inside]

    def _can_stay(self, copy: Any, members: Mapping[Any, int], host: Host) -> bool:
        """Whether a tensor can live on the device: its next value replaces only a part of it."""
        target, source = copy.args[:2]
        if source not in members or source.target not in IN_PLACE or source.args[0] is not target:
            return False
        if not all(isinstance(size, int) for size in target.meta["val"].shape):
            return False
        readers, pending = set(), [user for user in source.users if user is not copy]
        while pending:
            node = pending.pop()
            pending += node.users if node in self._shared else []
            readers.add(None if node in self._shared else members.get(node, -1))
        return readers <= {None, members[source]}

    def run(self, host: Host) -> Any:
        for step in self._steps:
            if not isinstance(step, Segment):
                host[step]
            elif error := step.run(host):
                self.warn("a part of the graph", error)
        for ending in self._endings:
            if source := self._resident.get(ending):
                segment = next(
                    x for x in self._steps if isinstance(x, Segment) and source.args[0] in x.states
                )
                segment.write_through(host, source)
                host.store(ending, host[source.args[0]])
            else:
                host[ending]
        return host.fetch(self._results)


class _TrialSizes(dict[Any, int]):
    """A size that a later operator decides has some value too."""

    def __contains__(self, symbol: object) -> bool:
        return True

    def __missing__(self, symbol: Any) -> int:
        return 2


def _is_ignored(node: Any) -> bool:
    return node.op == "call_function" and name_of(node.target) in (
        "aten._assert_tensor_metadata",
        "aten.sym_constrain_range",
        "aten.sym_constrain_range_for_size",
    )


def _is_view(node: Any) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target.is_view


def _is_whole_size(node: Any) -> bool:
    """Whether a node follows from the symbols, and needs none of its operands."""
    return node.target in (_aten.sym_size.int, _aten.sym_numel.default, _aten.sym_stride.int)


def _is_number(node: Any) -> bool:
    return isinstance(
        node.meta.get("val"), (*symbols.SYMBOLIC_TYPES, int, float)
    ) or _is_number_tensor(node)


def _is_number_tensor(node: Any) -> bool:
    """Dynamo passes a float that changes as a tensor of f64, and AOTAutograd computes with it."""

    def is_wide(x: Any) -> bool:
        traced = x.meta.get("val")
        return torch.is_tensor(traced) and not traced.dim() and traced.dtype == torch.float64

    tensors = [x for x in node.all_input_nodes if torch.is_tensor(x.meta.get("val"))]
    traced = node.meta.get("val")
    if not torch.is_tensor(traced) or traced.dim():
        return False
    return all(map(is_wide, tensors)) and (bool(tensors) or is_wide(node))
