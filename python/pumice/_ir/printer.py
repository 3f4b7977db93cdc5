"""Writes functions and ops as MLIR text."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from string import Template
from typing import Any

from pumice._ir import text
from pumice._ir.values import Group, Known, Member, Operation, Region, Value, Weight

# An op's syntax after its name. `$kind` stands for the attribute of that name, and `$attributes`
# for a dictionary of those that are not named. Most ops need no entry in `_SYNTAX`.
_PLAIN = "$operands $attributes : $signature"
_ONE_TYPE = "$operands $attributes : $operand_type"
_CONVERSIONS = "bitcast extf extsi extui fptosi fptoui sitofp truncf trunci uitofp"
_SYNTAX = {
    "arith": _ONE_TYPE,
    "math": _ONE_TYPE,
    **{f"arith.{name}": f"{_ONE_TYPE} to $result_type" for name in _CONVERSIONS.split()},
    "arith.cmpf": f"$predicate, {_ONE_TYPE}",
    "arith.cmpi": f"$predicate, {_ONE_TYPE}",
    "arith.select": f"{_ONE_TYPE}, $result_type",
    "pumice.activation": f"$kind {_ONE_TYPE}",
    "pumice.weight": "$name $attributes : $result_type",
    "pumice.softmax": _ONE_TYPE,
    "pumice.dense": f"$activation {_PLAIN}",
    "pumice.pool": f"$kind {_PLAIN}",
    "pumice.scatter": f"$kind {_PLAIN}",
    "pumice.norm": "$kind $operands $axes $attributes : $signature",
    "pumice.reduce": "$kind $operands $axes $attributes : $signature",
    "pumice.pad": "$operands low $low high $high $attributes : $signature",
    "pumice.slice": "$operands starts $starts steps $steps $attributes : $signature",
    "pumice.transpose": "$operands $permutation $attributes : $signature",
}


class Printer:
    """Writes the body of one function or region. `name_weight` gives names in the weights file."""

    def __init__(
        self, arguments: Iterable[Value], name_weight: Callable[[Weight], str], depth: int = 0
    ) -> None:
        self._name_weight = name_weight
        self._depth = depth
        # A region may not reuse the names around it.
        self._prefix = f"%r{depth}." if depth else "%"
        self._names = {value: f"{self._prefix}arg{i}" for i, value in enumerate(arguments)}
        self._lines: list[str] = []

    def write(
        self, operations: Iterable[Operation], end: str, results: Sequence[tuple[Value, str | None]]
    ) -> str:
        """`end` is the terminator. A result comes with a location, in case it is a constant."""
        for op in operations:
            self._write_operation(op)
        names = ", ".join(self._use(x, location) for x, location in results)
        self._lines.append(f"{end} {names} : {', '.join(x.type for x, _ in results)}")
        return "  " + "\n".join(self._lines).replace("\n", "\n  ")

    def _write_operation(self, op: Operation) -> None:
        if isinstance(op, Member):
            self._names[op] = f"{self._names[op.operands[0]]}#{op.index}"
            return
        names = [self._use(x, op.location) for x in op.operands]
        required = len(names) - len(op.optional)
        optional = (f" {key} {x}" for key, x in zip(op.optional, names[required:], strict=True))
        takes = ", ".join(x.type for x in op.operands)
        gives = f"({', '.join(x.type for x in op.types)})" if isinstance(op, Group) else op.type
        fields = {
            "operands": ", ".join(names[:required]) + "".join(optional),
            "signature": f"({takes}) -> {gives}",
            "operand_type": op.operands[0].type if op.operands else "",
            "result_type": gives,
        }
        syntax = _SYNTAX.get(op.name) or _SYNTAX.get(op.name.partition(".")[0], _PLAIN)
        regions = map(self._write_region, op.regions)
        parts = [op.name, *_fill(syntax, fields, op.attributes), " else ".join(regions)]
        self._define(op, " ".join(filter(None, parts)), op.location)

    def _write_region(self, region: Region) -> str:
        results = [(x, None) for x in region.results]
        inner = Printer(region.arguments, self._name_weight, self._depth + 1)
        arguments = ", ".join(f"{inner._names[x]}: {x.type}" for x in region.arguments)
        body = inner.write(region.operations(), "pumice.yield", results)
        return f"{{\n^bb0({arguments}):\n{body}\n}}"

    def _use(self, value: Value, location: str | None) -> str:
        """Constants and weights are written just before their first use."""
        if name := self._names.get(value):
            return name
        assert isinstance(value, Known), "an input is not among the function's"
        if isinstance(value, Weight):
            source = f"pumice.weight {text.quote(self._name_weight(value))}"
        else:
            source = f"arith.constant {text.dense(value.array)}"
        return self._define(value, f"{source} : {value.type}", location)

    def _define(self, value: Value, source: str, location: str | None) -> str:
        name = self._names[value] = f"{self._prefix}{len(self._lines)}"
        suffix = f" loc({text.quote(location)})" if location else ""
        count = f":{len(value.types)}" if isinstance(value, Group) else ""
        self._lines.append(f"{name}{count} = {source}{suffix}")
        return name


def _fill(syntax: str, fields: dict[str, str], attributes: text.Attributes) -> list[str]:
    words, named = _parse(syntax)
    for name in named - fields.keys():
        value: Any = attributes.get(name)
        is_list = isinstance(value, list | tuple | range)
        fields[name] = f"[{', '.join(map(str, value))}]" if is_list else str(value or "")
    fields["attributes"] = text.dictionary({k: v for k, v in attributes.items() if k not in named})
    return [word.substitute(fields) for word in words]


@cache
def _parse(syntax: str) -> tuple[list[Template], set[str]]:
    return list(map(Template, syntax.split())), set(Template(syntax).get_identifiers())
