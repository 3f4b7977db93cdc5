"""Runs a module's entry points."""

import threading
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import _pumice
from pumice._arrays import Inputs, copy_result, name_arguments, read_inputs
from pumice._description import Benchmark, Dispatch, EntryPoint
from pumice._device import claim_vulkan
from pumice._errors import ArgumentError
from pumice._executable import Executable, Source
from pumice._ir.text import Array


class Session:
    """An arena and state of its own, over a module's weights. Threads that share one take turns."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._runners: WeakKeyDictionary[Executable, _pumice.Session] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def run(self, inputs: Inputs = (), entry: str | None = None) -> dict[str, Array]:
        """Takes inputs by name or in order. Gives outputs by name, in the model's order."""
        executable, name, arrays = self._prepare(inputs, entry)
        declared = executable.entry_points[name].outputs
        with self._lock:
            results = self._runner(executable).run(executable.entry_indices[name], arrays)
            return {
                output.name: copy_result(data, shape, output.dtype)
                for output, (shape, data) in zip(declared, results, strict=True)
            }

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """The default entry point's one output, or a tuple of them."""
        names = [x.name for x in find_entry(self._source.entry_points, None).inputs]
        outputs = tuple(self.run(name_arguments(names, inputs, named)).values())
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
        executable, name, arrays = self._prepare(inputs, entry)
        index = executable.entry_indices[name]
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
        executable, name, arrays = self._prepare(inputs, entry)
        index = executable.entry_indices[name]
        with self._lock:
            seconds = self._runner(executable).profile(index, arrays, warmup, limit)
        return list(zip(executable.program.dispatches[name], seconds, strict=True))

    def _prepare(self, inputs: Inputs, entry: str | None) -> tuple[Executable, str, list[Any]]:
        chosen = find_entry(self._source.entry_points, entry)
        executable, arrays = self._source.select(read_inputs(chosen.inputs, inputs))
        return executable, chosen.name, arrays

    def _runner(self, executable: Executable) -> _pumice.Session:
        loaded = executable.load()
        if executable not in self._runners:
            self._runners[executable] = _pumice.Session.create(loaded)
        return self._runners[executable]

    def __reduce__(self) -> tuple[Any, ...]:
        raise ArgumentError("a session's state stays on its device; pickle the module instead")


def find_entry(entries: Mapping[str, EntryPoint], name: str | None) -> EntryPoint:
    """By default the only one, or `main`."""
    if name is None:
        name = next(iter(entries)) if len(entries) == 1 else "main"
    if name not in entries:
        raise ArgumentError(f"the module has no entry point {name!r}; it has {list(entries)}")
    return entries[name]
