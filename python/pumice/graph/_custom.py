"""Users' own compute shaders."""

import inspect
import linecache
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from numpy.typing import DTypeLike

from pumice._errors import ArgumentError, reading
from pumice._ir import sizes, text
from pumice._ir.sizes import Size
from pumice._ir.values import Group, Value
from pumice.graph._arguments import as_int, as_pairs, as_shape, element_type, expect
from pumice.graph._tensor import Tensor, unwrap


@dataclass(frozen=True)
class Shader:
    """GLSL that starts at `line` of `file`. `custom` makes one."""

    source: str
    invocations: int
    file: str | None = None
    line: int = 1

    def __call__(
        self,
        first: Tensor,
        /,
        *others: Tensor,
        shape: Sequence[Size] | None = None,
        dtype: DTypeLike | None = None,
        grid: Sequence[Size] | None = None,
    ) -> Tensor:
        """For one output, by default of the first input's shape and type."""
        like = unwrap(first)
        output = (like.shape if shape is None else shape, like.dtype if dtype is None else dtype)
        return self.dispatch([first, *others], [output], grid)[0]

    def dispatch(
        self,
        inputs: Sequence[Tensor],
        outputs: Sequence[tuple[Sequence[Size], DTypeLike]],
        grid: Sequence[Size] | None = None,
    ) -> list[Tensor]:
        """`grid` counts workgroups; by default, an invocation for each element of `outputs[0]`."""
        outputs = as_pairs(outputs, "(shape, dtype)")
        types = [Value(as_shape(shape), element_type(dtype)) for shape, dtype in outputs]
        if not types:
            raise ArgumentError("a shader needs an output")
        if grid is None:
            grid = [(sizes.product(types[0].shape) + self.invocations - 1) // self.invocations]
        grid = as_shape(grid)
        if not 1 <= len(grid) <= 3:
            raise ArgumentError(f"expected a grid of one to three sizes, found {len(grid)}")
        attributes: text.Attributes = {
            "source": self.source,
            "invocations": self.invocations,
            "grid": text.Sizes((*grid, 1, 1)[:3]),
            "file": self.file,
            "line": self.line,
        }
        group = Group("pumice.custom", list(map(unwrap, inputs)), types, attributes)
        return list(map(Tensor, group.results()))


def custom(source: str | PathLike[str], *, invocations: int = 64) -> Shader:
    """A GLSL compute shader, as text or a `Path`, with `invocations` in each workgroup."""
    if (invocations := as_int(invocations, "invocations")) < 1:
        raise ArgumentError(f"expected a positive number of invocations, found {invocations!r}")
    # A string with no function in it is a path, given by mistake.
    if isinstance(source, str) and "(" in source:
        return Shader(source, invocations, *_find_in_caller(source))
    expect(source, PathLike, "GLSL with a main(), or a pathlib.Path")
    with reading(source):
        return Shader(Path(source).read_text("utf-8-sig", "replace"), invocations, str(source))


def _find_in_caller(source: str) -> tuple[str | None, int]:
    """Where the text stands in the file that called `custom`, if it does."""
    file = inspect.stack(context=0)[2].filename
    before, found, _ = "".join(linecache.getlines(file)).partition(source)
    return (file, before.count("\n") + 1) if found else (None, 1)
