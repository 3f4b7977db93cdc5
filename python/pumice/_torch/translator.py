"""Turns the nodes of an ATen graph into values, one after another."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.fx.node import map_arg

import pumice._torch.ops  # noqa: F401 (fills the registry)
from pumice._errors import Error, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import views
from pumice._ir.sizes import Size, describe
from pumice._ir.values import Value, known, locate
from pumice._onnx.refusals import Refusals
from pumice._onnx.registry import NO_SUCH_OPERATOR
from pumice._support.dlpack import as_array
from pumice._torch import symbols
from pumice._torch.ops.arguments import filled
from pumice._torch.registry import CONVERTERS, name_of
from pumice._torch.tensors import element_type
from pumice._torch.user_operators import UserOperators, spell_operator


def node_name(node: Any) -> str:
    """The path of the layer that made the node, and then the node's own name: "head/linear_2"."""
    owners = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    owner = owners[-1].removeprefix("L['self'].") if owners else ""
    owner = "" if owner == "model" else owner.removeprefix("model.")
    return "/".join(filter(None, [owner, node.name]))


def ancestors(nodes: Iterable[Any], follows: Callable[[Any], bool] = lambda _: True) -> list[Any]:
    """`nodes` and what they are made from, in the graph's order, but only through `follows`."""
    found, pending = set(), list(nodes)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += node.all_input_nodes if follows(node) else []
    return sorted(found)


class Weights:
    """The tensors that are fixed at compile time, and the nodes that depend on nothing else."""

    def __init__(self, graph: Any, tensors: Mapping[Any, tuple[str, Any]]) -> None:
        """`tensors` has a name and a tensor for some placeholders."""
        self._names = {node: name for node, (name, _) in tensors.items()}
        self._tensors = {node: tensor for node, (_, tensor) in tensors.items()}
        self._values: dict[object, Value] = {}
        self._fixed = set(tensors)
        for node in graph.nodes:
            if _is_repeatable(node) and self._fixed.issuperset(node.all_input_nodes):
                self._fixed.add(node)

    def __contains__(self, node: Any) -> bool:
        return node in self._fixed

    def compute(self, node: Any) -> Any:
        """Runs a node in PyTorch, and gives its result as constants or weights."""
        results = dict(self._tensors)
        with torch.no_grad():
            for step in ancestors([node]):
                if step not in results:
                    arguments, keywords = map_arg((step.args, step.kwargs), results.__getitem__)
                    results[step] = step.target(*arguments, **keywords)
        name = self._names.get(node) or node_name(node)
        return torch.utils._pytree.tree_map_only(
            torch.Tensor, lambda tensor: self._as_value(name, tensor, node), results[node]
        )

    def _as_value(self, name: str, tensor: Any, node: Any) -> Value:
        element_type(tensor)
        if tensor.is_meta:
            raise UnsupportedError(f"{name!r} is on the meta device, and so has no elements")
        if node not in self._tensors:
            return known(name, as_array(tensor))
        # Tied weights are one tensor under several names.
        key = tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
        if key not in self._values:
            self._values[key] = known(name, as_array(tensor))
        return self._values[key]


def _is_repeatable(node: Any) -> bool:
    if node.op != "call_function" or node.is_impure():
        return False
    if isinstance(node.target, torch._ops.OpOverload):
        is_random = torch.Tag.nondeterministic_seeded in node.target.tags
        return node.target.namespace in ("aten", "prims") and not is_random
    return not isinstance(node.target, torch._ops.HigherOrderOperator)


class Translator:
    def __init__(
        self,
        given: Mapping[Any, Any],
        weights: Weights,
        sizes: Mapping[Any, Size],
        operators: UserOperators,
    ) -> None:
        """`given` has the values of some nodes, and `sizes` those of PyTorch's symbols."""
        self.results = dict(given)
        self._weights = weights
        self.sizes = sizes
        self._operators = operators

    def translate(self, wanted: Sequence[Any]) -> list[Any]:
        """Goes on past a node that is refused, so that one error can list them all."""
        refusals, lost = Refusals(), set[Any]()
        for node in ancestors(wanted, lambda node: node not in self.results):
            try:
                if lost.isdisjoint(node.all_input_nodes) or node in self._weights:
                    self.convert(node)
            except UnsupportedError as error:
                if node not in self._weights or not self._weights_hide(node, wanted):
                    operator_name = "input" if node.op == "placeholder" else spell_operator(node)
                    refusals.add(operator_name, node_name(node), error)
            except Error as error:
                place = f"{spell_operator(node)} node {node_name(node)!r}"
                raise type(error)(f"{place}: {error}") from error
            if node not in self.results:
                lost.add(node)
        if refusals:
            raise refusals.to_error([])
        return [self.results[node] for node in wanted]

    def _weights_hide(self, node: Any, wanted: Sequence[Any]) -> bool:
        """A fixed node needs no translation if PyTorch can compute all that is made from it."""
        return node not in wanted and all(user in self._weights for user in node.users)

    def convert(self, node: Any) -> None:
        if node in self.results:
            return
        is_fixed = node in self._weights and not self._is_users(node)
        if is_fixed and (
            _suits_host(node) or any(x not in self.results for x in node.all_input_nodes)
        ):
            self.results[node] = self._weights.compute(node)
            return
        try:
            result = self._apply(node)
        except UnsupportedError:
            if not is_fixed:
                raise
            result = self._weights.compute(node)
        locate(_values_in(result), node_name(node))
        self.results[node] = result

    def _is_users(self, node: Any) -> bool:
        return node.op == "call_function" and self._operators.has(node)

    def _apply(self, node: Any) -> Any:
        if (
            node.target not in CONVERTERS
            and not self._is_users(node)
            and node.target is not operator.getitem
        ):
            raise UnsupportedError(NO_SUCH_OPERATOR)
        if any(x not in self.results for x in node.all_input_nodes):
            raise UnsupportedError("it takes a tensor of a type that is not supported")
        arguments, keywords = map_arg((node.args, node.kwargs), self.results.__getitem__)
        if node.target is operator.getitem:
            if arguments[1] >= len(arguments[0]):
                source = name_of(node.args[0].target)
                raise UnsupportedError(f"result {arguments[1]} of {source} is not supported")
            return arguments[0][arguments[1]]
        traced = node.meta.get("val")
        if self._is_users(node):
            result = self._operators.apply(node, arguments, keywords)
        elif (empty := self._as_empty(traced)) is not None:
            return empty
        else:
            result = CONVERTERS[node.target](node, arguments, keywords)
        if isinstance(traced, list | tuple):
            return [_conform(x, like) for x, like in zip(result, traced, strict=False)]
        return _conform(result, traced) if torch.is_tensor(traced) else result

    def shape_of(self, traced: Any) -> list[Size]:
        shape = [symbols.translate(symbols.expression_of(n), self.sizes) for n in traced.shape]
        if any(isinstance(size, Value) for size in shape):
            raise UnsupportedError(f"cannot compute the shape {list(traced.shape)}")
        return shape

    def _as_empty(self, traced: Any) -> Any:
        """The result, if it has no elements. That spares the converters their corner cases."""
        if isinstance(traced, list | tuple):
            results = [self._as_empty(item) for item in traced]
            return results if all(results) else None
        if not torch.is_tensor(traced):
            return None
        axes = map(symbols.expression_of, traced.shape)
        if not any(axis == 0 or self.sizes.get(axis) == 0 for axis in axes):
            return None
        return filled(self.shape_of(traced), 0, element_type(traced))


def _suits_host(node: Any) -> bool:
    """Whether a fixed node is better computed at once: a weight, a number, or work in f64."""
    traced = [x.meta.get("val") for x in (node, *node.all_input_nodes)]
    is_wide = any(torch.is_tensor(x) and x.dtype == torch.float64 for x in traced)
    return (
        node.op != "call_function"
        or is_wide
        or not isinstance(traced[0], torch.Tensor | list | tuple)
    )


def _conform(result: Value, traced: Any) -> Value:
    """Gives a result PyTorch's element type, and checks its shape."""
    if not traced.dim():
        result = views.reshape(result, ())
    pairs = zip(result.shape, traced.shape, strict=False)
    if result.rank != traced.dim() or any(type(a) is type(b) is int and a != b for a, b in pairs):
        raise UnsupportedError(
            f"its result would have the shape {describe(result.shape)}, "
            f"and not {describe(traced.shape)}"
        )
    return ew.cast(result, element_type(traced))


def _values_in(result: Any) -> list[Value]:
    return [x for x in torch.utils._pytree.tree_leaves(result) if isinstance(x, Value)]
