"""Consecutive operators of a graph from `torch.compile`, which Pumice compiles and runs."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import torch

from pumice._compile.entry import compile
from pumice._compile.specializer import MAX_BUILDS
from pumice._errors import CompileError, CompilerCrashError, Error, ModelError, UnsupportedError
from pumice._ir import module as ir
from pumice._ir.linear import find_matrix
from pumice._ir.sizes import MAX_DIMS, Dim, Size
from pumice._ir.text import BOOL
from pumice._ir.values import Input, Weight, as_data
from pumice._run.module import Module
from pumice._support.options import as_strings
from pumice._torch import symbols
from pumice._torch.host import Host
from pumice._torch.stamps import restamp, stamp_of
from pumice._torch.tensors import to_torch
from pumice._torch.translator import Translator, stand_in
from pumice._torch.user_operators import UserOperators
from pumice._torch.weights import Weights

_aten = torch.ops.aten
IN_PLACE: dict[Any, Callable[..., object]] = {
    _aten.index_copy.default: _aten.index_copy_,
    _aten.index_put.default: _aten.index_put_,
    _aten.select_scatter.default: lambda x, new, *place: _aten.select(x, *place).copy_(new),
    _aten.slice_scatter.default: lambda x, new, *place: _aten.slice(x, *place).copy_(new),
}
"""Operators that replace part of a tensor, and how to do that without copying the rest."""

# A number reaches the device as the length of an input, so one above this is compiled in.
_MAX_NUMBER = 2**20


@dataclass
class _Build:
    module: Module
    weights: Hashable
    bounds: Mapping[Any, range]
    stamps: dict[Any, Hashable] = field(default_factory=dict)
    """What each state holds."""


@dataclass(eq=False)
class Segment:
    _taken: Sequence[Any]
    _weights: Sequence[Any]
    _outputs: Sequence[Any]
    _updates: Sequence[Any]
    """Each replaces a part of an input, which stays on the device as a state."""
    _options: Mapping[str, Any]
    _operators: UserOperators

    def __post_init__(self) -> None:
        self._states = {update.args[0]: update for update in self._updates}
        self._inputs = [node for node in self._taken if node not in self._states]
        self._allowed = _find_symbols(self._inputs)
        self._seen: dict[Any, range] = {}
        self._refused: set[tuple[range, ...]] = set()
        self._builds: list[_Build] = []  # The most recently used is last.
        self._failure: Error | None = None

    def run(self, host: Host) -> Error | None:
        """If it cannot be compiled, gives the reason, and leaves its nodes to `host`."""
        arguments = {node.name: host[node] for node in self._inputs}
        if self._failure is None:
            try:
                chosen = self._select(host)
            except CompilerCrashError:
                raise
            except (CompileError, ModelError, UnsupportedError) as error:
                self._failure = error
        if self._failure:
            return self._failure
        stamps = {node: stamp_of(host[node]) for node in self._states}
        if stamps != chosen.stamps:
            chosen.module.run([host[node] for node in self._states], "load")
        # A run that fails may have changed the states.
        chosen.stamps = {}
        arguments |= {
            str(symbol): np.zeros(host.sizes[symbol], BOOL)
            for symbol in self._allowed
            if len(chosen.bounds[symbol]) > 1
        }
        declared = chosen.module.entry_points["main"].inputs
        results = chosen.module.run([arguments[x.name] for x in declared], "main")
        for node, array in zip(self._outputs, results.values(), strict=True):
            traced = node.meta["val"]
            strides = [host.evaluate(stride) for stride in traced.stride()]
            tensor = torch.empty_strided(
                array.shape, strides, dtype=traced.dtype, device=traced.device
            )
            host.store(node, tensor.copy_(to_torch(array)))
        return None

    def write_through(self, host: Host, update: Any) -> None:
        """Makes the same change in PyTorch's tensor as the last run made in its state."""
        IN_PLACE[update.target](*host.fetch(update.args), **host.fetch(update.kwargs))
        if not self._failure:
            self._builds[-1].stamps[update.args[0]] = restamp(host[update.args[0]])

    def _select(self, host: Host) -> _Build:
        weights = tuple(stamp_of(host[node]) for node in self._weights)
        sizes = {symbol: host.sizes[symbol] for symbol in self._allowed}
        for chosen in reversed(self._builds):
            if chosen.weights == weights and all(n in chosen.bounds[s] for s, n in sizes.items()):
                break
        else:
            chosen = self._compile_for(host, sizes, weights)
        self._builds = [x for x in self._builds if x is not chosen][1 - MAX_BUILDS :]
        self._builds.append(chosen)
        return chosen

    def _compile_for(self, host: Host, sizes: Mapping[Any, int], weights: Hashable) -> _Build:
        """Compiles for sizes up to the next powers of two if the graph allows, or else exactly."""
        exact = {symbol: range(size, size + 1) for symbol, size in sizes.items()}
        wide = dict(exact)
        for symbol, size in list(sizes.items())[:MAX_DIMS]:
            if 0 <= size <= _MAX_NUMBER:
                allowed, seen = self._allowed[symbol], self._seen.get(symbol, exact[symbol])
                stop = max(min((1 << max(size - 1, 0).bit_length()) + 1, allowed.stop), seen.stop)
                wide[symbol] = range(min(max(allowed.start, 1), size, seen.start), stop)
                self._seen[symbol] = wide[symbol]
        if wide != exact and tuple(wide.values()) not in self._refused:
            try:
                return _Build(self._compile(host, wide), weights, wide)
            except CompilerCrashError:
                raise
            except (CompileError, ModelError, UnsupportedError):
                self._refused.add(tuple(wide.values()))
        return _Build(self._compile(host, exact), weights, exact)

    def _compile(self, host: Host, bounds: Mapping[Any, range]) -> Module:
        varying = [symbol for symbol, allowed in bounds.items() if len(allowed) > 1]
        dims = [Dim(str(symbol), bounds[symbol][0], bounds[symbol][-1]) for symbol in varying]
        sizes: dict[Any, Size] = {symbol: allowed[0] for symbol, allowed in bounds.items()}
        sizes |= {symbol: dims[i].as_size(i) for i, symbol in enumerate(varying)}
        weights = Weights(
            host.graph, {node: (node.name, host[node]) for node in self._weights}, self._operators
        )
        translator = Translator({}, weights, sizes, self._operators)
        given = {node: stand_in(node, translator) for node in self._inputs}
        loaded = [stand_in(node, translator) for node in self._states]
        states = [ir.State(x.name, x.shape, x.dtype) for x in loaded]
        translator.results |= given | dict(zip(self._states, states, strict=True))
        results = map(as_data, translator.translate([*self._outputs, *self._states.values()]))
        outputs = {
            f"{node.name}_output": x for node, x in zip(self._outputs, results, strict=False)
        }

        inputs = [x for x in given.values() if isinstance(x, Input)]
        told = {size for x in inputs for size in x.shape}
        inputs += [Input(str(s), [sizes[s]], BOOL) for s in varying if sizes[s] not in told]
        functions = [ir.Function("main", inputs, outputs, dict(zip(states, results, strict=True)))]
        if states:
            functions.append(
                ir.Function("load", loaded, {}, dict(zip(states, loaded, strict=True)))
            )
        return compile(ir.Module(functions, dims), **_options_for(functions[0], self._options))


def _find_symbols(nodes: Sequence[Any]) -> dict[Any, range]:
    """The symbols in the nodes' shapes and values, with the sizes that PyTorch allows them."""
    found = {}
    for traced in (node.meta.get("val") for node in nodes):
        for number in traced.shape if torch.is_tensor(traced) else [traced]:
            if isinstance(number, symbols.SYMBOLIC_TYPES) and symbols.follows_sizes(number):
                for symbol in sorted(symbols.expression_of(number).free_symbols, key=str):
                    found[symbol] = symbols.range_of(symbol, number.node.shape_env)
    return found


def _options_for(function: ir.Function, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options without globs that match no node here, as they may suit another segment."""
    operations = function.operations()
    matrices = {op: matrix.source for op in operations if (matrix := find_matrix(op))}
    layers = {op: x.name for op, x in matrices.items() if isinstance(x, Weight)}
    names = {
        "keep_f32": [op.location or "" for op in operations],
        "keep_float": [*layers.values(), *(op.location or "" for op in layers)],
    }
    return dict(options) | {
        key: [
            x for x in as_strings(key, options[key]) if any(fnmatchcase(n, x) for n in names[key])
        ]
        for key in names.keys() & options.keys()
    }
