"""The part of one call of a graph that PyTorch holds."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.fx.node import map_arg

from pumice._torch import symbols
from pumice._torch.nodes import ancestors


class Host:
    """Computes a node when its result is first asked for."""

    def __init__(self, graph_module: Any, arguments: Mapping[Any, Any]) -> None:
        self.graph = graph_module.graph
        self.sizes: dict[Any, int] = {}
        """The values of PyTorch's symbols."""
        self._interpreter = torch.fx.Interpreter(graph_module, garbage_collect_values=False)
        self._results = self._interpreter.env
        for node, argument in arguments.items():
            self.store(node, argument)

    def store(self, node: Any, result: Any) -> None:
        self._results[node] = result
        if "sizes" not in node.meta:
            node.meta["sizes"] = _find_symbols(node.meta.get("val"))
        for symbol, axis in node.meta["sizes"]:
            self.sizes[symbol] = result if axis is None else result.shape[axis]

    def __getitem__(self, node: Any) -> Any:
        if node not in self._results:
            for step in ancestors(
                [node], lambda x: x not in self._results and not self._is_size(x)
            ):
                if step not in self._results:
                    self.store(step, self._compute(step))
        return self._results[node]

    def _compute(self, node: Any) -> Any:
        if self._is_size(node):
            return self.evaluate(node.meta["val"])
        return self._interpreter.run_node(node)

    def evaluate(self, number: Any) -> Any:
        if not isinstance(number, symbols.SYMBOLIC_TYPES):
            return number
        return symbols.as_function(symbols.expression_of(number))(self.sizes)

    def fetch(self, arguments: Any) -> Any:
        return map_arg(arguments, self.__getitem__)

    def _is_size(self, node: Any) -> bool:
        """Whether a node is a number that follows from the sizes which are known."""
        traced = node.meta.get("val")
        if not isinstance(traced, symbols.SYMBOLIC_TYPES):
            return False
        return bool(symbols.expression_of(traced).free_symbols <= self.sizes.keys())


def _find_symbols(traced: Any) -> list[tuple[Any, int | None]]:
    """The symbols whose values a result reveals, each with its axis, or None for a number."""
    places = enumerate(traced.shape) if torch.is_tensor(traced) else [(None, traced)]
    found = ((axis, size.node.expr) for axis, size in places if isinstance(size, torch.SymInt))
    return [(symbol, axis) for axis, symbol in found if symbol.is_Symbol]
