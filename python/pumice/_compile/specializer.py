"""Compiles a model for the calls it sees, if its sizes have no bounds or inputs shape it."""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from pumice._compile import bounds
from pumice._compile.bounds import FreeAxis, Groups, History, Sizes
from pumice._compile.build import BuildOptions, build
from pumice._errors import (
    ArgumentError,
    CompileError,
    CompilerCrashError,
    Error,
    ModelError,
    NeedsBoundsError,
    NeedsValuesError,
    UnsupportedError,
)
from pumice._ir.module import Module
from pumice._ir.sizes import Dim
from pumice._ir.text import Array
from pumice._onnx.importer import ImportOptions
from pumice._onnx.model import UNKNOWN_RANK, UNKNOWN_SIZE
from pumice._run.arrays import Inputs, read_inputs
from pumice._run.description import EntryPoint
from pumice._run.device import as_device
from pumice._run.executable import Executable, Source
from pumice._support.progress import step

MAX_BUILDS = 8

_log = logging.getLogger("pumice")

type _Feeds = Mapping[str, Any]


class Model(Protocol):
    """An ONNX or PyTorch model, which can be imported for one set of sizes after another."""

    def copy(self) -> Self: ...

    def signature(self, options: ImportOptions) -> EntryPoint: ...

    def name_axis(self, input_name: str, axis: int, symbol: str) -> None: ...

    def to_ir(self, options: ImportOptions) -> Module: ...


def compile_model(
    model: Model,
    importing: ImportOptions,
    building: BuildOptions,
    example: Inputs | None,
    unbounded: Mapping[str, range],
) -> Source:
    """An example fixes the sizes that have no bounds, unless `unbounded` names some."""
    if importing.states:
        # Compiling again for a new size would lose the state.
        return build(_import(model, importing, building), building)
    entry = model.signature(importing)
    free = _find_free_axes(entry, importing, unbounded)
    unranked = [x.name for x in entry.inputs if x.shape == UNKNOWN_RANK]
    unranked = [name for name in unranked if name not in importing.shapes]
    if not free and not unranked:
        try:
            return build(_import(model, importing, building), building)
        except (NeedsBoundsError, NeedsValuesError) as error:
            _log.info("waiting for a call: %s", error)
    source = Specializer(model.copy(), entry, importing, building, free, unranked)
    if example is not None:
        source.start_with(read_inputs(entry.inputs, example), exact=not unbounded)
    elif free and not unranked:
        source.check_imports()
    return source


def _import(model: Model, importing: ImportOptions, building: BuildOptions) -> Module:
    with step("importing", building.progress):
        return model.to_ir(importing)


def _find_free_axes(
    entry: EntryPoint, options: ImportOptions, unbounded: Mapping[str, range]
) -> list[FreeAxis]:
    axes = [
        FreeAxis(x.name, index, "" if size == UNKNOWN_SIZE else size)
        for x in entry.inputs
        for index, size in enumerate(x.shape)
        if isinstance(size, str) and x.shape != UNKNOWN_RANK
    ]
    known = [*dict.fromkeys(x.symbol for x in axes if x.symbol), *(axis.key for axis in axes)]
    # The importer could not name the symbols, which give way to those of the calls.
    for name in {*unbounded, *(key for key in options.dims if ":" not in key)}.difference(known):
        raise ArgumentError(f"dims: the model has no dimension {name!r}; it has {known}")
    given = {axis for axis in axes if axis.input in options.shapes or axis.key in options.dims}
    bound = {axis.symbol for axis in given if axis.symbol}.union(options.dims)
    return [
        replace(axis, allowed=unbounded.get(axis.symbol, axis.allowed))
        for axis in axes
        if axis not in given and axis.symbol not in bound
    ]


@dataclass(frozen=True, eq=False)
class _Build:
    executable: Executable
    groups: Groups
    shapes: Mapping[str, tuple[int, ...]]
    values: Mapping[str, Array]

    def serves(self, feeds: _Feeds, sizes: Sizes) -> bool:
        return (
            bounds.admits(self.groups, sizes)
            and all(feeds[name].shape == shape for name, shape in self.shapes.items())
            and all(_is_same(np.asarray(feeds[name]), x) for name, x in self.values.items())
        )


def _is_same(left: Array, right: Array) -> bool:
    return left.shape == right.shape and left.tobytes() == right.tobytes()


@dataclass(eq=False)
class Specializer:
    _model: Model
    _entry: EntryPoint
    _importing: ImportOptions
    _building: BuildOptions
    _free: Collection[FreeAxis]
    _unranked: Collection[str]

    def __post_init__(self) -> None:
        self.device = as_device(self._building.compiling.device)
        self.entry_points = {self._entry.name: self._entry}
        self._needed_values: set[str] = set()
        self._guesses: dict[str, Dim] = {}  # Bounds for the sizes that runs measure.
        self._history = History()
        self._refused: set[Groups] = set()
        self._builds: list[_Build] = []  # The most recently used is last.
        self._example: _Build | None = None
        self._lock = threading.Lock()

    def check_imports(self) -> None:
        """Raises an import error early if it is the same at several sizes, unless a ModelError."""
        messages = set()
        for size in (1, 32, 64):
            try:
                self._import(bounds.exactly(dict.fromkeys(self._free, size)), {}, {})
                return
            except (NeedsBoundsError, NeedsValuesError):
                return
            except Error as error:
                if str(error) in messages and not isinstance(error, ModelError):
                    raise
                messages.add(str(error))

    def start_with(self, example: list[Any], exact: bool) -> None:
        if not exact:
            self.select(example)
            return
        feeds, sizes = self._measure(example)
        self._example = self._compile(bounds.exactly(sizes), feeds)
        self._builds.append(self._example)
        self._history = self._history.including(sizes)

    def select(self, inputs: list[Any]) -> tuple[Executable, list[Any]]:
        feeds, sizes = self._measure(inputs)
        with self._lock:
            chosen = next((x for x in reversed(self._builds) if x.serves(feeds, sizes)), None)
            chosen = chosen or self._add_build(feeds, sizes)
            self._builds.remove(chosen)
            self._builds.append(chosen)
        taken = chosen.executable.entry_points[self._entry.name].inputs
        return chosen.executable, [feeds[tensor.name] for tensor in taken]

    def widen(self, dim: Dim, value: int) -> bool:
        with self._lock:
            if (guess := self._guesses.get(dim.name)) is None or not 0 <= value < 2**30:
                return False
            # Another thread may have widened it already.
            if not guess.min <= value <= guess.max:
                most = max(guess.max, 1 << value.bit_length())
                self._guesses[dim.name] = Dim(dim.name, min(guess.min, value), most)
                self._builds, self._example = [], None
            return True

    def latest(self) -> Executable:
        with self._lock:
            if not self._builds:
                raise ArgumentError(f"nothing is compiled before the first call: {self._advise()}")
            return self._builds[-1].executable

    def only(self) -> Executable:
        if self._example is None or self._guesses:
            raise ArgumentError(f"the module cannot be saved, moved or pickled: {self._advise()}")
        return self._example.executable

    def _advise(self) -> str:
        free = [] if self._example else [axis.symbol or axis.key for axis in self._free]
        if names := dict.fromkeys([*free, *self._guesses]):
            dims = ", ".join(f"{name!r}: (MIN, MAX)" for name in names)
            return f"its sizes have no bounds; compile it with dims={{{dims}}}"
        return "it depends on the inputs' ranks or values; give shapes, values or example_inputs"

    def _measure(self, inputs: list[Any]) -> tuple[_Feeds, Sizes]:
        feeds = {tensor.name: x for tensor, x in zip(self._entry.inputs, inputs, strict=True)}
        for tensor, x in zip(self._entry.inputs, inputs, strict=True):
            if tensor.shape != UNKNOWN_RANK and len(x.shape) != len(tensor.shape):
                raise ArgumentError(f"expected the input {tensor}, found the shape {list(x.shape)}")
        return feeds, {axis: feeds[axis.input].shape[axis.index] for axis in self._free}

    def _add_build(self, feeds: _Feeds, sizes: Sizes) -> _Build:
        history = self._history.including(sizes)
        chosen = self._compile_bounded(history, feeds) if sizes else None
        if chosen:
            # The new bounds cover all earlier calls, so drop the old builds and their weights.
            self._builds = [old for old in self._builds if old.values or old.shapes]
        else:
            chosen = self._compile(bounds.exactly(sizes), feeds)
            # Only now is it clear that the bounds were at fault, and not the call.
            self._refused.update(history.proposals())
        if len(self._builds) == MAX_BUILDS:
            _log.warning("compiling for each new size or value is slow: %s", self._advise())
            del self._builds[0]
        self._builds.append(chosen)
        self._history, self._example = history, None
        return chosen

    def _compile_bounded(self, history: History, feeds: _Feeds) -> _Build | None:
        """A model may hold at only some sizes in a range, such as the multiples of 32."""
        for groups in dict.fromkeys(history.proposals()):
            if groups not in self._refused:
                try:
                    return self._compile(groups, feeds)
                except CompilerCrashError:
                    raise
                except (ArgumentError, CompileError, ModelError, UnsupportedError) as error:
                    _log.info("cannot compile for %s: %s", [group.dim for group in groups], error)
        return None

    def _compile(self, groups: Groups, feeds: _Feeds) -> _Build:
        shapes = {name: tuple(feeds[name].shape) for name in self._unranked}
        while True:
            values = {name: np.array(feeds[name]) for name in self._needed_values}
            try:
                module = self._import(groups, shapes, values)
                return _Build(build(module, self._building), groups, shapes, values)
            except NeedsValuesError as error:
                if self._needed_values.issuperset(error.inputs):
                    raise
                self._needed_values.update(error.inputs)
            except NeedsBoundsError as error:
                self._guesses |= {name: Dim(name, *ends) for name, ends in error.guesses.items()}

    def _import(
        self, groups: Groups, shapes: Mapping[str, Sequence[int]], values: Mapping[str, Array]
    ) -> Module:
        for group in groups:
            for axis in group.axes:
                self._model.name_axis(axis.input, axis.index, group.dim.name)
        given = self._importing
        dims = {**given.dims, **{group.dim.name: group.dim for group in groups}}
        shapes, values = {**given.shapes, **shapes}, {**given.values, **values}
        options = replace(given, shapes=shapes, dims=dims, values=values, guesses=self._guesses)
        return _import(self._model, options, self._building)
