"""Turns the nodes of an ATen graph into values, one after another."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.fx.node import map_arg
from torch.utils import _pytree

import pumice._torch.ops  # noqa: F401 (fills the registry)
from pumice._errors import Error, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import views
from pumice._ir.sizes import Size, describe
from pumice._ir.text import F32
from pumice._ir.values import Input, Value, known, locate
from pumice._onnx.refusals import Refusals
from pumice._onnx.registry import NO_SUCH_OPERATOR
from pumice._support.dlpack import as_array
from pumice._torch import symbols
from pumice._torch.copies import joins_copies
from pumice._torch.ops.arguments import filled
from pumice._torch.registry import COMPLEX_CONVERTERS, CONVERTERS, name_of
from pumice._torch.tensors import Complex, element_type, part_type
from pumice._torch.user_operators import UserOperators, spell_operator

# In elements. Work on larger weights is left to the device, when the module loads.
_MAX_FOLDED_OPERAND, _MAX_FOLDED_RESULT = 2**13, 2**18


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
        self._computed = dict(self._tensors)
        self._values: dict[object, Value] = {}
        self._fixed = set(tensors)
        for node in graph.nodes:
            if _is_repeatable(node) and self._fixed.issuperset(node.all_input_nodes):
                self._fixed.add(node)

    def __contains__(self, node: Any) -> bool:
        return node in self._fixed

    def compute(self, node: Any) -> Any:
        """Runs a node in PyTorch, and gives its result as constants or weights."""
        results = self._computed
        with torch.no_grad():
            for step in ancestors([node], lambda x: x not in results):
                if step not in results:
                    arguments, keywords = map_arg((step.args, step.kwargs), results.__getitem__)
                    results[step] = step.target(*arguments, **keywords)
        name = self._names.get(node) or node_name(node)
        return _pytree.tree_map_only(
            torch.Tensor, lambda tensor: self._as_value(name, tensor, node), results[node]
        )

    def _as_value(self, name: str, tensor: Any, node: Any) -> Any:
        if tensor.is_complex():
            parts = {"real": tensor.real, "imag": tensor.imag}
            return Complex(*(known(f"{name}.{key}", as_array(x)) for key, x in parts.items()))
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
        for node in (node for node in wanted if isinstance(self.results[node], Complex)):
            raise UnsupportedError(
                f"{spell_operator(node)} (node {node_name(node)!r}) gives complex numbers, which "
                "cannot leave the model; return them through torch.view_as_real"
            )
        return [self.results[node] for node in wanted]

    def _weights_hide(self, node: Any, wanted: Sequence[Any]) -> bool:
        """A fixed node needs no translation if PyTorch can compute all that is made from it."""
        return node not in wanted and all(user in self._weights for user in node.users)

    def convert(self, node: Any) -> None:
        if node in self.results:
            return
        if node.op == "get_attr" and node not in self._weights:
            self.results[node] = operator.attrgetter(node.target)(node.graph.owning_module)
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
        traced = node.meta.get("val")
        convert = self._find_converter(node)
        if any(x not in self.results for x in node.all_input_nodes):
            raise UnsupportedError("it takes a tensor of a type that is not supported")
        if not self._is_users(node) and (empty := self._as_empty(traced)) is not None:
            return empty
        result = convert(node, *map_arg((node.args, node.kwargs), self.results.__getitem__))
        if isinstance(traced, list | tuple):
            return [_conform(x, like) for x, like in zip(result, traced, strict=False)]
        return _conform(result, traced) if torch.is_tensor(traced) else result

    def _find_converter(self, node: Any) -> Callable[..., Any]:
        if node.target is operator.getitem:
            return _pick_result
        if self._is_users(node):
            return self._operators.apply
        is_complex = any(x.is_complex() for x in _tensors_around(node))
        if is_complex and node.target in COMPLEX_CONVERTERS:
            return COMPLEX_CONVERTERS[node.target]
        converter = CONVERTERS.get(node.target) or CONVERTERS.get(name_of(node.target))
        if converter is None:
            raise UnsupportedError(NO_SUCH_OPERATOR)
        if is_complex:
            raise UnsupportedError("it does not take complex numbers")
        return converter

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
        zeros = filled(self.shape_of(traced), 0, part_type(traced))
        return Complex(zeros, zeros) if traced.is_complex() else zeros


def stand_in(node: Any, translator: Translator) -> Any:
    """A size, or an input, for the result of a node that is computed elsewhere."""
    traced = node.meta.get("val")
    if torch.is_tensor(traced):
        return Input(node.name, translator.shape_of(traced), element_type(traced))
    if isinstance(traced, int | float):
        return traced
    if not isinstance(traced, symbols.SYMBOLIC_TYPES):
        raise UnsupportedError("it takes something that is neither a tensor nor a number")
    if symbols.follows_sizes(traced):
        return symbols.translate(symbols.expression_of(traced), translator.sizes)
    return Input(node.name, (), F32)


def _pick_result(node: Any, arguments: Sequence[Any], _: object) -> Any:
    results, index = arguments
    if index >= len(results):
        raise UnsupportedError(f"result {index} of {name_of(node.args[0].target)} is not supported")
    return results[index]


def _tensors_around(node: Any) -> list[Any]:
    """Stand-ins for the tensors that a node takes and gives."""
    traced = [x.meta.get("val") for x in (node, *node.all_input_nodes)]
    return list(filter(torch.is_tensor, _pytree.tree_leaves(traced)))


def _suits_host(node: Any) -> bool:
    """Whether a fixed node is better computed at once: a weight, a number, f64, or small work."""
    traced, tensors = node.meta.get("val"), _tensors_around(node)
    if node.op != "call_function" or not isinstance(traced, torch.Tensor | list | tuple):
        return True
    if any(x.dtype in (torch.float64, torch.complex128) for x in tensors):
        return True
    # Views and fills cost nothing, and the compiler may find the pattern in a large mask.
    is_free = getattr(node.target, "is_view", False) or name_of(node.target) == "aten.full_like"
    if is_free or joins_copies(node) or not torch.is_tensor(traced) or not node.all_input_nodes:
        return False
    result, *operands = tensors
    limit = _MAX_FOLDED_OPERAND if result.dtype == torch.bool else _MAX_FOLDED_RESULT
    return result.numel() <= limit and all(x.numel() <= _MAX_FOLDED_OPERAND for x in operands)


def _conform(result: Value | Complex, traced: Any) -> Any:
    """Gives a result PyTorch's element type, and checks its shape."""
    if isinstance(result, Complex):
        return Complex(_conform(result.real, traced), _conform(result.imag, traced))
    if not traced.dim():
        result = views.reshape(result, ())
    pairs = zip(result.shape, traced.shape, strict=False)
    if result.rank != traced.dim() or any(type(a) is type(b) is int and a != b for a, b in pairs):
        raise UnsupportedError(
            f"its result would have the shape {describe(result.shape)}, "
            f"and not {describe(traced.shape)}"
        )
    return ew.cast(result, part_type(traced))


def _values_in(result: Any) -> list[Value]:
    parts = (
        [x.real, x.imag] if isinstance(x, Complex) else [x] for x in _pytree.tree_leaves(result)
    )
    return [x for group in parts for x in group if isinstance(x, Value)]
