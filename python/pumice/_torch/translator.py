"""Turns the nodes of an ATen graph into values, one after another."""

import contextlib
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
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
from pumice._ir.values import Input, Value, locate
from pumice._onnx.refusals import Refusals
from pumice._onnx.registry import NO_SUCH_OPERATOR
from pumice._torch import symbols
from pumice._torch.context import Context
from pumice._torch.nodes import ancestors, node_name, tensors_around
from pumice._torch.ops.arguments import filled
from pumice._torch.registry import COMPLEX_CONVERTERS, find_converter, name_of
from pumice._torch.tensors import Complex, element_type, part_type
from pumice._torch.user_operators import UserOperators, spell_operator
from pumice._torch.weights import Weights, is_worth_folding


@dataclass(eq=False)
class Translator:
    results: dict[Any, Any]
    """The values of nodes, starting with some that are given."""
    _weights: Weights
    sizes: Mapping[Any, Size]
    """The values of PyTorch's symbols."""
    _operators: UserOperators
    _context: Context = field(default_factory=Context)
    _measured: dict[Any, Size] = field(default_factory=dict)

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
                self._survey(node, refusals)
        if refusals:
            raise refusals.to_error([])
        for node in (node for node in wanted if isinstance(self.results[node], Complex)):
            raise UnsupportedError(
                f"{spell_operator(node)} (node {node_name(node)!r}) gives complex numbers, which "
                "cannot leave the model; return them through torch.view_as_real"
            )
        return [self.results[node] for node in wanted]

    def _survey(self, node: Any, refusals: Refusals) -> None:
        """Records an unsupported operator, even if an earlier refusal took its inputs."""
        if node.op == "call_function" and node not in self._weights:
            try:
                self._find_converter(node)
            except UnsupportedError as error:
                refusals.add_once(spell_operator(node), node_name(node), str(error))
            for body in map(self.results.get, node.all_input_nodes):
                if isinstance(body, functools.partial):
                    weights = Weights(graph := body.args[0], {}, self._operators)
                    inner = Translator({}, weights, self.sizes, self._operators)
                    for x in graph.find_nodes(op="get_attr"):
                        inner.convert(x)
                    for x in graph.nodes:
                        inner._survey(x, refusals)

    def _weights_hide(self, node: Any, wanted: Sequence[Any]) -> bool:
        """A fixed node needs no translation if PyTorch can compute all that is made from it."""
        return node not in wanted and all(user in self._weights for user in node.users)

    def convert(self, node: Any) -> None:
        if node in self.results:
            return
        if node.op == "get_attr" and node not in self._weights:
            subgraph = operator.attrgetter(node.target)(node.graph.owning_module).graph
            self.results[node] = functools.partial(self._inline, subgraph)
            return
        is_fixed = node in self._weights
        if is_fixed and (
            is_worth_folding(node) or any(x not in self.results for x in node.all_input_nodes)
        ):
            self.results[node] = self._name_sizes(self._weights.compute(node), node)
            return
        try:
            result = self._apply(node)
        except UnsupportedError:
            if not is_fixed:
                raise
            result = self._weights.compute(node)
        result = self._name_sizes(result, node)
        locate(_values_in(result), node_name(node))
        self.results[node] = result

    def _name_sizes(self, result: Any, node: Any) -> Any:
        """Gives PyTorch's symbols for sizes that depend on data their values.

        A symbol that has one already shows that the model takes the two sizes to be equal.
        """

        def visit(x: Any, traced: Any) -> Any:
            if isinstance(x, list) and isinstance(traced, list | tuple):
                return [visit(*pair) for pair in zip(x, traced, strict=False)]
            if not isinstance(x, Value) or not torch.is_tensor(traced):
                return x
            shape = list(x.shape)
            for axis, size in enumerate(traced.shape):
                if isinstance(size, torch.SymInt) and (symbol := size.node.expr).is_Symbol:
                    shape[axis] = self._measured.setdefault(symbol, shape[axis])
            return views.conform(x, shape)

        return visit(result, node.meta.get("val")) if self._context.measurer else result

    def _inline(self, graph: Any, *arguments: Any) -> list[Any]:
        """The results of a branch or of a loop's body."""
        given = dict(zip(graph.find_nodes(op="placeholder"), arguments, strict=True))
        weights, measurer = Weights(graph, {}, self._operators), self._context.measurer
        inner = Translator(given, weights, self.sizes, self._operators, self._context)
        returned = _pytree.tree_leaves(graph.output_node().args)
        with measurer.within_body() if measurer else contextlib.nullcontext():
            inner.translate([x for x in returned if isinstance(x, torch.fx.Node)])
        return list(map_arg(returned, inner.results.__getitem__))

    def _apply(self, node: Any) -> Any:
        traced = node.meta.get("val")
        convert = self._find_converter(node)
        if any(x not in self.results for x in node.all_input_nodes):
            raise UnsupportedError("it takes a tensor of a type that is not supported")
        if not self._operators.has(node) and (empty := self._as_empty(traced)) is not None:
            return empty
        result = convert(node, *map_arg((node.args, node.kwargs), self.results.__getitem__))
        if isinstance(traced, list | tuple):
            return [_conform(x, like) for x, like in zip(result, traced, strict=False)]
        return _conform(result, traced) if torch.is_tensor(traced) else result

    def _find_converter(self, node: Any) -> Callable[..., Any]:
        if node.target is operator.getitem:
            return _pick_result
        if self._operators.has(node):
            return self._operators.apply
        is_complex = any(x.is_complex() for x in tensors_around(node))
        if is_complex and node.target in COMPLEX_CONVERTERS:
            return functools.partial(COMPLEX_CONVERTERS[node.target], context=self._context)
        if (converter := find_converter(node.target)) is None:
            raise UnsupportedError(NO_SUCH_OPERATOR)
        if is_complex:
            raise UnsupportedError("it does not take complex numbers")
        return functools.partial(converter, context=self._context)

    def shape_of(self, traced: Any) -> list[Size]:
        known = {**self._measured, **self.sizes} if self._measured else self.sizes
        shape = [symbols.translate(symbols.expression_of(n), known) for n in traced.shape]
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
