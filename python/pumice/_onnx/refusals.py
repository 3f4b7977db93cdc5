"""Collects the nodes that cannot be compiled, so that one error can list them all."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pumice._errors import NeedsValuesError, UnsupportedError
from pumice._ir import sizes
from pumice._ir.values import MAX_INLINE_ELEMENTS, Input, Operation, Value
from pumice._onnx.node import NotKnownError
from pumice._onnx.registry import NO_SUCH_OPERATOR
from pumice._support.graphs import reachable

_MAX_SUGGESTED = 12


class Refusals:
    def __init__(self) -> None:
        self._nodes: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._errors: list[UnsupportedError] = []

    def __bool__(self) -> bool:
        return bool(self._errors)

    def add(self, op: str, node: str, error: UnsupportedError) -> None:
        self._nodes[op, str(error)].append(node)
        self._errors.append(error)

    def add_once(self, op: str, node: str, reason: str) -> None:
        """Adds a refusal, unless the node has been refused for that reason already."""
        is_held = any(f"{op} (node {node!r}" in outer for _, outer in self._nodes)
        if not is_held and not any(x.endswith(node) for x in self._nodes.get((op, reason), [])):
            self.add(op, node, UnsupportedError(reason))

    def blame_definition(self) -> UnsupportedError:
        """The first refusal, reported against the operator that ONNX defines with these nodes."""
        op, reason = next(iter(self._nodes))
        return self._like_first(f"its definition uses {op}: {reason}")

    def blame_subgraph(self) -> UnsupportedError:
        """All the refusals, reported against the loop or branch that holds these nodes."""
        return self._like_first(f"it holds {'; '.join(self._list())}")

    def _like_first(self, message: str) -> UnsupportedError:
        if isinstance(error := self._errors[0], NotKnownError):
            return NotKnownError(message, error.value)
        return UnsupportedError(message)

    def _list(self) -> Iterator[str]:
        for (op, reason), nodes in self._nodes.items():
            others = f" and {len(nodes) - 1} more" if len(nodes) > 1 else ""
            yield f"{op} (node {nodes[0]!r}{others}): {reason}"

    def to_error(self, cut: Sequence[str]) -> UnsupportedError:
        """`cut` names the last tensors that can be computed."""
        lines = ["the model has operators that Pumice cannot compile:"]
        lines += [f"  {line}" for line in self._list()]
        unknown = [error.value for error in self._errors if isinstance(error, NotKnownError)]
        if len(unknown) == len(self._errors) and (inputs := _find_small_sources(unknown)):
            flags = " ".join(f"--value {shlex.quote(f'{name}=...')}" for name in inputs)
            lines.append(f"To compile it for one value of these inputs, give {flags}")
            return NeedsValuesError("\n".join(lines), inputs)
        if any(NO_SUCH_OPERATOR in reason for _, reason in self._nodes):
            lines.append("From Python, operators= defines one with other ops or a GLSL shader.")
        if cut:
            lines.append(f"To compile the part before them, give {_spell_outputs(cut)}")
        return UnsupportedError("\n".join(lines))


def _spell_outputs(names: Sequence[str]) -> str:
    shown = names[:_MAX_SUGGESTED]
    requests = shown if any("," in name for name in shown) else [",".join(shown)]
    flags = " ".join(f"--outputs={shlex.quote(request)}" for request in requests)
    return flags if len(shown) == len(names) else f"{flags} (of {len(names)} such tensors)"


def _find_small_sources(values: Iterable[Value]) -> tuple[str, ...]:
    """The inputs that `values` come from, unless one is too large to be a shape."""
    sources = reachable(values, lambda x: x.operands if isinstance(x, Operation) else ())
    inputs = [x for x in sources if isinstance(x, Input)]
    if any(sizes.bounds(sizes.product(x.shape))[1] > MAX_INLINE_ELEMENTS for x in inputs):
        return ()
    return tuple(sorted({x.name for x in inputs}))
