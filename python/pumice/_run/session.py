"""Runs a module's entry points."""

import math
import os
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

import _pumice
from pumice._errors import ArgumentError, ExecutionError, OverflowWarning
from pumice._run.arrays import Inputs, name_arguments, name_inputs, read_inputs, write_back
from pumice._run.description import Benchmark, Dispatch, EntryPoint, TensorInfo
from pumice._run.device import claim_vulkan
from pumice._run.device_tensor import DeviceTensor, to_device
from pumice._run.executable import Executable, Source
from pumice._support.dlpack import new_array
from pumice._support.options import as_strings
from pumice._support.terminal import printable

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


class Session:
    """An arena and state of its own, over a module's weights. Threads that share one take turns."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._runners: WeakKeyDictionary[Executable, _pumice.Session] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._meanwhile: Callable[[], None] | None = None

    def run(
        self,
        inputs: Inputs = (),
        entry: str | None = None,
        *,
        on_device: bool | Collection[str] = False,
    ) -> dict[str, Any]:
        """Takes inputs by name or in order. Gives outputs by name, in the model's order.

        Each is a new array or, if `on_device` is true or names it, a `DeviceTensor`.
        An input that the model changes in place is changed here too.
        """
        outputs = None
        while outputs is None:
            executable, name, tensors = self._prepare(inputs, entry)
            declared = executable.entry_points[name].outputs
            staying = _choose_outputs(declared, on_device) if on_device else ()
            with self._lock:
                run = self._run_measuring if name in executable.measuring else self._run
                outputs = run(executable, name, _handles(tensors), staying)
        for output, target in executable.written.items():
            names = [x.name for x in find_entry(self._source.entry_points, entry).inputs]
            write_back(target, name_inputs(names, inputs).get(target), outputs.pop(output))
        return outputs

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """The default entry point's one output, or a tuple of them."""
        given: Inputs = named or inputs
        if inputs and named:
            names = [x.name for x in find_entry(self._source.entry_points, None).inputs]
            given = name_arguments(names, inputs, named)
        outputs = tuple(self.run(given).values())
        return outputs[0] if len(outputs) == 1 else outputs

    def reset(self) -> None:
        """Zeroes the state."""
        with self._lock:
            for runner in list(self._runners.values()):
                claim_vulkan()
                runner.reset()

    def benchmark(
        self,
        inputs: Inputs = (),
        entry: str | None = None,
        *,
        warmup: float = 0.5,
        limit: float | None = None,
    ) -> Benchmark:
        """Runs for `warmup` seconds, then times for at most about `limit`. Advances the state."""
        _check_seconds(warmup, limit)
        executable, name, tensors = self._prepare(inputs, entry)
        index, arrays = executable.entry_indices[name], [np.asarray(x) for x in tensors]
        with self._lock:
            return Benchmark(*self._runner(executable).benchmark(index, arrays, warmup, limit))

    def profile(
        self,
        inputs: Inputs = (),
        entry: str | None = None,
        *,
        warmup: float = 0.5,
        limit: float | None = None,
    ) -> list[tuple[Dispatch, float]]:
        """Like `benchmark`, for each dispatch's seconds with a barrier after every one."""
        _check_seconds(warmup, limit)
        executable, name, tensors = self._prepare(inputs, entry)
        index, arrays = executable.entry_indices[name], [np.asarray(x) for x in tensors]
        with self._lock:
            runner = self._runner(executable)
            dispatches = executable.dispatches(name, runner.variant_for(index, arrays))
            return list(zip(dispatches, runner.profile(index, arrays, warmup, limit), strict=True))

    def _report(self, overflow: OverflowWarning) -> None:
        warnings.warn(overflow, skip_file_prefixes=(_PACKAGE,))

    def _run(
        self, executable: Executable, entry: str, handles: list[Any], staying: Collection[str]
    ) -> dict[str, Any]:
        runner, index = self._runner(executable), executable.entry_indices[entry]
        declared = executable.entry_points[entry].outputs
        outputs = {
            x.name: DeviceTensor(shape, x.dtype, executable.device)
            if x.name in staying
            else new_array(shape, x.dtype)
            for x, shape in zip(declared, runner.output_shapes(index, handles), strict=True)
        }
        if self._execute(runner, index, handles, _handles(outputs.values())):
            message, nodes = runner.overflows()
            text = printable(message.decode(errors="replace"))
            self._report(OverflowWarning(text, tuple(map(os.fsdecode, nodes))))
        return outputs

    @contextmanager
    def _overlapping(self, work: Callable[[], None]) -> Iterator[None]:
        """Each run within it calls `work` while the device is busy, and cannot be interrupted."""
        self._meanwhile = work
        try:
            yield
        finally:
            self._meanwhile = None

    def _execute(
        self, runner: _pumice.Session, index: int, inputs: list[Any], outputs: list[Any]
    ) -> bool:
        """Gives whether the run overflowed f16."""
        if self._meanwhile is None:
            return runner.run(index, inputs, outputs)
        runner.start(index, inputs, outputs)
        try:
            self._meanwhile()
        finally:
            overflowed = runner.wait()
        return overflowed

    def _run_measuring(
        self, executable: Executable, entry: str, handles: list[Any], staying: Collection[str]
    ) -> dict[str, Any] | None:
        """None if a size was out of bounds, and the model is to be compiled for wider ones."""
        runner, index = self._runner(executable), executable.entry_indices[entry]
        try:
            rooms = self._run(executable, entry, handles, ())
        except ExecutionError:
            excess, dims = runner.excess(index), list(executable.dims.values())
            if excess and self._source.widen(dims[excess[0]], excess[1]):
                return None
            raise
        outputs: dict[str, Any] = {}
        for (name, room), shape in zip(rooms.items(), runner.result_shapes(index), strict=True):
            array = room.reshape(-1)[: math.prod(shape)].reshape(shape)
            outputs[name] = to_device(array, executable.device) if name in staying else array.copy()
        return outputs

    def _prepare(self, inputs: Inputs, entry: str | None) -> tuple[Executable, str, list[Any]]:
        chosen = find_entry(self._source.entry_points, entry)
        executable, arrays = self._source.select(read_inputs(chosen.inputs, inputs))
        return executable, chosen.name, arrays

    def _runner(self, executable: Executable) -> _pumice.Session:
        loaded = executable.load()
        if (runner := self._runners.get(executable)) is None:
            runner = self._runners[executable] = _pumice.Session.create(loaded)
        return runner

    def __reduce__(self) -> tuple[Any, ...]:
        raise ArgumentError("a session's state stays on its device; pickle the module instead")


def _check_seconds(warmup: float, limit: float | None) -> None:
    are_numbers = isinstance(warmup, Real) and isinstance(limit, Real | None)
    if not (are_numbers and 0 <= warmup < math.inf and (limit is None or 0 < limit < math.inf)):
        raise ArgumentError(f"expected seconds, not warmup={warmup!r} and limit={limit!r}")


def _handles(tensors: Iterable[Any]) -> list[Any]:
    return [x.handle if isinstance(x, DeviceTensor) else x for x in tensors]


def _choose_outputs(declared: Iterable[TensorInfo], wanted: bool | Collection[str]) -> list[str]:
    names = [tensor.name for tensor in declared]
    chosen = names if isinstance(wanted, bool) else as_strings("on_device", wanted)
    for name in set(chosen).difference(names):
        raise ArgumentError(f"on_device: the model has no output {name!r}; its outputs are {names}")
    return chosen


def find_entry(entries: Mapping[str, EntryPoint], name: str | None) -> EntryPoint:
    """By default the only one, or `main`."""
    if name is None:
        name = next(iter(entries)) if len(entries) == 1 else "main"
    if not isinstance(name, str) or name not in entries:
        raise ArgumentError(f"the module has no entry point {name!r}; it has {list(entries)}")
    return entries[name]
