"""ONNX's sequences. They exist only at import, as lists of the tensors that they hold."""

from collections.abc import Iterable
from dataclasses import dataclass

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import sizes, views
from pumice._ir.sizes import Size
from pumice._ir.text import DType
from pumice._ir.values import Value

MAX_ITEMS = 4096


@dataclass(frozen=True, eq=False)
class Stack:
    """Items of one shape along axis 0, whose number may be known only at run time.

    Without a tensor, it stands for what earlier trips of a loop left in the sequence.
    """

    tensor: Value | None = None

    def get(self) -> Value:
        if self.tensor is None:
            raise UnsupportedError("a loop can only append to a sequence that it carries")
        return self.tensor


class TensorSequence(Value):
    def __init__(self, parts: Iterable[Value | Stack], dtype: DType) -> None:
        super().__init__((), dtype)
        self.parts = tuple(parts)

    def count(self) -> Size:
        return sum(x.get().shape[0] if isinstance(x, Stack) else 1 for x in self.parts)

    def items(self) -> list[Value]:
        if not isinstance(count := self.count(), int) or count > MAX_ITEMS:
            raise UnsupportedError(
                f"the sequence must have a fixed length of at most {MAX_ITEMS}, but has {count}"
            )
        lists = (views.unstack(x.get(), 0) if isinstance(x, Stack) else [x] for x in self.parts)
        return [item for items in lists for item in items]

    def stacks(self) -> list[Value]:
        """Each part, with its items along axis 0."""
        if not self.parts:
            raise ModelError("the sequence is empty")
        return [x.get() if isinstance(x, Stack) else views.add_axis(x, 0) for x in self.parts]

    def stack(self) -> Value:
        stacks = self.stacks()
        if len(shapes := dict.fromkeys(x.shape[1:] for x in stacks)) > 1:
            found = " and ".join(map(sizes.describe, list(shapes)[:2]))
            raise UnsupportedError(f"the sequence's tensors must have one shape, but have {found}")
        return views.concat(stacks, 0)


def refuse_sequence(value: Value) -> Value:
    if isinstance(value, TensorSequence):
        raise UnsupportedError("a sequence is not supported here, only a tensor")
    return value
