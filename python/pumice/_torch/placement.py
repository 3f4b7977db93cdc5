"""Decides who computes each node of a graph from `torch.compile`: Pumice or PyTorch."""

import contextlib
import operator
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import torch

from pumice._errors import ModelError, UnsupportedError
from pumice._torch import symbols
from pumice._torch.host import Host
from pumice._torch.nodes import ancestors
from pumice._torch.registry import name_of
from pumice._torch.translator import Translator, stand_in
from pumice._torch.user_operators import UserOperators
from pumice._torch.weights import Weights

_aten = torch.ops.aten
# These raise an error or change an input, and nothing else waits for them.
_ENDINGS = ("aten._assert_async", "aten._assert_scalar", "aten.copy_")
_HINTS = (
    "aten._assert_tensor_metadata",
    "aten.sym_constrain_range",
    "aten.sym_constrain_range_for_size",
)


class Placement:
    """Who computes each node, found by a trial translation at the sizes of one call.

    Views, and what depends only on weights, are `shared`: whoever needs one computes it. So
    PyTorch makes the views that a graph returns, with the strides that its callers expect.
    PyTorch also computes numbers, when it or a segment needs them.
    """

    def __init__(self, host: Host, fixed: Collection[Any], operators: UserOperators) -> None:
        self.steps: list[Any] = []
        """In order: lists of nodes for Pumice, which are segments, and nodes for PyTorch."""
        self.endings: list[Any] = []
        self.shared: set[Any] = set()
        self.segment_of: dict[Any, list[Any]] = {}
        self.refusals: dict[str, Exception] = {}
        """Why PyTorch runs each of its operators."""
        self._weights = Weights(
            host.graph, {node: (node.name, host[node]) for node in fixed}, operators
        )
        # In the trial, a symbol whose value depends on data counts as 2.
        sizes = defaultdict(lambda: 2, host.sizes)
        self._translator = Translator({}, self._weights, sizes, operators)
        for node in host.graph.nodes:
            if node.op != "output" and name_of(node.target) not in _HINTS and not self._place(node):
                with contextlib.suppress(UnsupportedError):
                    self._translator.results[node] = stand_in(node, self._translator)

    def _place(self, node: Any) -> bool:
        """Gives whether Pumice can compute the node."""
        source = node.args[0] if node.target is operator.getitem else None
        if node in self._weights or node.op == "get_attr":
            self._translator.convert(node)
            self.shared.add(node)
            return True
        if name_of(node.target) in _ENDINGS:
            self.endings.append(node)
            return False
        if node.op == "placeholder" or _is_number(node):
            return False
        is_pytorchs = source and source not in self.shared and source not in self.segment_of
        if is_pytorchs or node.target is _aten._local_scalar_dense.default or not self._try(node):
            self.steps.append(node)
            return False
        if getattr(node.target, "is_view", False) or source in self.shared:
            self.shared.add(node)
            return True
        if not source and not (self.steps and isinstance(self.steps[-1], list)):
            self.steps.append([])
        self.segment_of[node] = self.segment_of[source] if source else self.steps[-1]
        self.segment_of[node].append(node)
        return True

    def _try(self, node: Any) -> bool:
        try:
            for step in (node, *(user for user in node.users if user.target is operator.getitem)):
                self._translator.convert(step)
        except (ModelError, UnsupportedError) as error:
            self.refusals.setdefault(name_of(node.target), error)
            self._translator.results.pop(node, None)
            return False
        return True

    def reach(self, segment: list[Any]) -> tuple[list[Any], list[Any]]:
        """The nodes that a segment computes, shared ones included, and those that it takes."""
        inside = self.shared.union(segment)
        nodes = ancestors(segment, inside.__contains__)
        return [x for x in nodes if x in inside], [x for x in nodes if x not in inside]


def _is_number(node: Any) -> bool:
    """Dynamo passes a float that changes as a scalar of f64, and AOTAutograd computes with that."""

    def is_wide(traced: Any) -> bool:
        return bool(not traced.dim() and traced.dtype == torch.float64)

    result = node.meta.get("val")
    tensors = [x.meta["val"] for x in node.all_input_nodes if torch.is_tensor(x.meta.get("val"))]
    if torch.is_tensor(result):
        return not result.dim() and all(map(is_wide, tensors or [result]))
    is_read = node.target is _aten._local_scalar_dense.default and not is_wide(tensors[0])
    return isinstance(result, (*symbols.SYMBOLIC_TYPES, int, float)) and not is_read
