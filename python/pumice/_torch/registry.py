"""The operators that the importer translates, and how PyTorch spells the others with them."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from pumice._errors import UnsupportedError
from pumice._ir.values import Value
from pumice._torch.context import Context, find_promised_bound
from pumice._torch.tensors import part_type

# These say where and how PyTorch stores a result, and not what it is.
_STORAGE = {"device", "dtype", "layout", "memory_format", "non_blocking", "pin_memory"}


@dataclass(frozen=True)
class Converter:
    """`function` gets the operator's positional arguments, with their defaults filled in.

    It also gets the keywords that it declares: the operator's own, `dtype` for the type of the
    first result, `node` and `context`. A tensor is a `Value`, as is a number that only the device
    knows.
    """

    function: Callable[..., Any]
    reads_integers: bool = False
    """Whether an integer argument may be one that only the device knows."""

    def __call__(
        self, node: Any, arguments: Sequence[Any], keywords: Mapping[str, Any], context: Context
    ) -> Any:
        arguments, keywords = bind_arguments(node.target, arguments, keywords)
        if hasattr(node.target, "_schema") and not self.reads_integers:
            found = _measure_integers(node, [*arguments, *keywords.values()], context)
            keywords = dict(zip(keywords, found[len(arguments) :], strict=True))
            arguments = found[: len(arguments)]
        wanted = _keywords_of(self.function)
        given = {name for name, x in node.kwargs.items() if x is not None}
        for name in given & keywords.keys() - wanted - _STORAGE:
            raise UnsupportedError(f"the argument {name!r} is not supported")
        keywords |= {"node": node, "context": context}
        if "dtype" in wanted:
            result = node.meta["val"]
            keywords["dtype"] = part_type(result if torch.is_tensor(result) else result[0])
        return self.function(*arguments, **{k: x for k, x in keywords.items() if k in wanted})


CONVERTERS: dict[Any, Converter] = {}
"""By overload, by Python function for arithmetic on numbers, or by what `name_of` gives."""
COMPLEX_CONVERTERS: dict[Any, Callable[..., Any]] = {}
"""For nodes that take or give a complex tensor. Their `dtype` is that of its parts."""
DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {}
"""These add to PyTorch's default decompositions, or replace them."""


def overloads(names: str) -> list[Any]:
    """Takes ATen's names, such as "relu add.Tensor"."""
    pairs = (name.partition(".") for name in names.split())
    return [
        getattr(getattr(torch.ops.aten, op), overload or "default") for op, _, overload in pairs
    ]


def operator[F: Callable[..., Any]](
    names: str, *, reads_integers: bool = False
) -> Callable[[F], F]:
    return _register(CONVERTERS, overloads(names), reads_integers)


def complex_operator[F: Callable[..., Any]](names: str) -> Callable[[F], F]:
    return _register(COMPLEX_CONVERTERS, overloads(names))


def operator_named[F: Callable[..., Any]](name: str) -> Callable[[F], F]:
    """For every overload of one outside ATen, whose library need not have been imported."""
    return _register(CONVERTERS, [name])


def _register[F: Callable[..., Any]](
    table: dict[Any, Any], keys: Sequence[Any], reads_integers: bool = False
) -> Callable[[F], F]:
    def register(function: F) -> F:
        table.update(dict.fromkeys(keys, Converter(function, reads_integers)))
        return function

    return register


def decompose(names: str) -> None:
    """Takes decompositions that PyTorch has, but does not apply by default."""
    DECOMPOSITIONS.update(torch._decomp.get_decompositions(overloads(names)))


def find_converter(target: Any) -> Converter | None:
    return CONVERTERS.get(target) or CONVERTERS.get(name_of(target))


def decompositions(kept: Callable[[Any], bool]) -> dict[Any, Callable[..., Any]]:
    """For every operator that has no converter, and that is not to be `kept` for another reason."""
    table = torch.export.default_decompositions().materialize()
    table |= torch.onnx.ops.aten_decompositions()
    table = {op: function for op, function in table.items() if not find_converter(op)}
    return {op: function for op, function in (table | DECOMPOSITIONS).items() if not kept(op)}


def name_of(target: Any) -> str:
    """As errors show it, and as `operators=` takes it: "aten.relu"."""
    if isinstance(target, torch._ops.OpOverload):
        return str(target.overloadpacket)
    return str(getattr(target, "__name__", target))


def bind_arguments(
    target: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Every positional and every keyword-only argument of an operator, in its schema's order."""
    if not hasattr(target, "_schema"):
        return list(arguments), dict(keywords)
    rest = target._schema.arguments[len(arguments) :]
    given = {x.name: keywords.get(x.name, x.default_value) for x in rest}
    positional = [given.pop(x.name) for x in rest if not x.kwarg_only]
    return [*arguments, *positional], given


def _measure_integers(node: Any, arguments: Sequence[Any], context: Context) -> list[Any]:
    """All of the arguments, with sizes in place of the integers that only the device knows."""

    def as_size(name: str, given: Any, traced: Any) -> Any:
        if isinstance(given, list | tuple) and any(isinstance(x, Value) for x in given):
            return [as_size(name, *pair) for pair in zip(given, traced, strict=True)]
        if isinstance(given, Value):
            return context.measure(node, name, given, find_promised_bound(traced))
        return given

    positional, named = bind_arguments(node.target, node.args, node.kwargs)
    rows = zip(
        node.target._schema.arguments, arguments, [*positional, *named.values()], strict=True
    )
    return [
        as_size(x.name, given, traced) if "int" in str(x.type) else given
        for x, given, traced in rows
    ]


@functools.cache
def _keywords_of(function: Callable[..., Any]) -> set[str]:
    parameters = inspect.signature(function).parameters.values()
    return {x.name for x in parameters if x.kind == x.KEYWORD_ONLY}
