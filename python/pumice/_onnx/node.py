"""What a converter sees of an ONNX node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import sizes
from pumice._ir.measuring import Measurer
from pumice._ir.sizes import Size
from pumice._ir.values import MAX_INLINE_ELEMENTS, Constant, Known, Value
from pumice._onnx.sequences import TensorSequence
from pumice._onnx.tensors import refuse_nibbles, type_name

if TYPE_CHECKING:
    from pumice._onnx.scope import Scope


class NotKnownError(UnsupportedError):
    """A converter needs the elements of `value`."""

    def __init__(self, message: str, value: Value) -> None:
        super().__init__(message)
        self.value = value


class Node:
    """Inputs and attributes go by the names in the operator's schema."""

    def __init__(
        self,
        proto: onnx.NodeProto,
        schema: onnx.defs.OpSchema,
        inputs: Sequence[Value | None],
        scope: Scope,
    ) -> None:
        self.version: int = schema.since_version
        self.outputs: Sequence[str] = proto.output
        self.slots = inputs
        self.inputs = [value for value in inputs if value]
        self.scope = scope
        self._proto = proto
        self._schema = schema
        self._attributes = {attribute.name: attribute for attribute in proto.attribute}
        self._by_name = {formal.name: x for formal, x in zip(schema.inputs, inputs, strict=False)}
        self._check_types(inputs)

    def _check_types(self, inputs: Sequence[Value | None]) -> None:
        bound: dict[str, str] = {}
        formals = self._schema.inputs
        for index, value in enumerate(inputs):
            formal = formals[min(index, len(formals) - 1)]
            if value is None:
                if formal.option != onnx.defs.OpSchema.FormalParameterOption.Optional:
                    raise ModelError(f"input {formal.name!r} is missing")
                continue
            if self._schema.name not in ("DequantizeLinear", "GatherBlockQuantized"):
                refuse_nibbles(value)
            found = type_name(value.dtype)
            found = f"seq({found})" if isinstance(value, TensorSequence) else found
            if found not in formal.types:
                raise ModelError(f"input {formal.name!r} cannot be a {found}")
            expected = bound.setdefault(formal.type_str, found)
            if expected != found and formal.is_homogeneous:
                raise ModelError(f"input {formal.name!r} is a {found}; expected a {expected}")

    def optional(self, name: str) -> Value | None:
        return self._by_name.get(name)

    def required(self, name: str) -> Value:
        if (value := self.optional(name)) is None:
            raise ModelError(f"input {name!r} is missing")
        return value

    def attribute(self, name: str, fallback: object = None) -> Any:
        """The node's value, or else the default of this version of the operator."""
        proto = self._attributes.get(name)
        if proto is None and name in self._schema.attributes:
            proto = self._schema.attributes[name].default_value
        if proto is None or proto.type == onnx.AttributeProto.UNDEFINED:
            return fallback
        value = onnx.helper.get_attribute_value(proto)
        if isinstance(value, onnx.TensorProto):
            return self.scope.read_tensor(value, self.outputs[0])
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def choice(self, name: str, choices: Sequence[object]) -> Any:
        value = self.attribute(name, choices[0])
        if value not in choices:
            supported = ", ".join(map(repr, choices))
            raise UnsupportedError(f"{name} = {value!r} is not supported, only {supported}")
        return value

    def known(self, name: str) -> Known | None:
        """An input that is needed before the model runs."""
        value = self.optional(name)
        if value is None or isinstance(value, Known):
            return value
        raise NotKnownError(
            f"input {name!r} must be known at import, but is computed at run time", value
        )

    def numbers(self, name: str) -> list[Any]:
        """The elements of a known input, as Python's numbers or as sizes."""
        value = self.known(name)
        items: list[Any] = value.array.ravel().tolist() if value else []
        return items

    def number(self, name: str) -> Any:
        """The one element of a known input, or None if the input is absent."""
        value = self.known(name)
        if value and value.array.size != 1:
            raise ModelError(f"input {name!r} has the shape {sizes.describe(value.shape)}, not []")
        return value and value.array.item()

    def sizes(self, name: str) -> list[Size] | None:
        """A list that is an input in some opsets and an attribute in others."""
        listed: list[Size] | None = self.attribute(name)
        return self.numbers(name) if self.optional(name) else listed

    def integers(self, name: str) -> list[int] | None:
        items = self.sizes(name)
        return None if items is None else [static(item, name) for item in items]

    @property
    def name(self) -> str:
        return self.scope.name_of(self._proto)

    def may_measure(self, *values: Value) -> bool:
        """Whether to read sizes from these at run time, rather than compile for their values."""
        measurer = self.scope.context.measurer
        return measurer is not None and measurer.may_measure(self.name, values)

    def measure(self, name: str, settle: Callable[[int, Value], Size | None] | None = None) -> None:
        """Turns an input of integers that come from data into one of sizes, if it can.

        `settle` takes the number of an element that is not a size yet, and that element. By
        default it measures it.
        """
        value, measurer = self.optional(name), self.scope.context.measurer
        if not value or not measurer or isinstance(value, Known) or value.dtype.kind != "i":
            return
        count = sizes.product(value.shape)
        if not isinstance(count, int) or count > MAX_INLINE_ELEMENTS:
            return
        elements = measurer.resolve(value)
        unknown = [x for x in elements if isinstance(x, Value)]
        if unknown and not self.may_measure(*unknown):
            return
        settle = settle or (lambda _, x: self.measure_count(x))
        found = [settle(i, x) if isinstance(x, Value) else x for i, x in enumerate(elements)]
        if None not in found:
            shape = [static(size, name) for size in value.shape]
            self._by_name[name] = Constant(np.array(found, object).reshape(shape), value.dtype)

    def measure_count(self, count: Value, most: int | None = None, **options: Any) -> Size:
        """See `Measurer.measure`."""
        return self.measurer.measure(self.name, count, most, **options)

    def find_true(self, mask: Value) -> Value:
        return self.measurer.find_true(self.name, mask)

    @property
    def measurer(self) -> Measurer:
        if (measurer := self.scope.context.measurer) is None:
            raise UnsupportedError("its size depends on data")
        return measurer


def static(size: Size, what: str) -> int:
    if not isinstance(size, int):
        raise UnsupportedError(f"{what} must be known at import, but is {size}")
    return size
