"""The back end of `torch.compile(model, backend="pumice")`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from pumice._compile.entry import compile
from pumice._compile.specializer import MAX_VARIANTS
from pumice._errors import ArgumentError, UnsupportedError
from pumice._run.module import Module
from pumice._torch.inputs import to_torch


def compile_graph(
    graph: Any, example_inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> "CompiledGraph":
    """`options` are those of `pumice.compile`."""
    return CompiledGraph(graph, example_inputs, options or {})


@dataclass(frozen=True)
class _Roles:
    """Dynamo passes all that a graph uses as arguments. These are their positions."""

    inputs: Sequence[int]
    sizes: Mapping[int, tuple[int, int]]
    """Numbers that equal an axis: the input's position, and the axis."""
    fixed: Sequence[int]
    """Parameters, buffers and other numbers, which are compiled in."""
    varying: Sequence[str]
    """The inputs' axes that may change, as `dims` spells them."""


def _find_roles(graph: Any, arguments: Sequence[Any]) -> _Roles:
    traced = [node.meta["example_value"] for node in graph.graph.find_nodes(op="placeholder")]
    inputs = [i for i, x in enumerate(arguments) if torch.is_tensor(x) and not _is_weight(x)]
    axes, varying = {}, []
    for number, i in enumerate(inputs):
        for axis, size in enumerate(traced[i].shape):
            if isinstance(size, torch.SymInt):
                axes[str(size)] = (i, axis)
                varying.append(f"inputs.{number}:{axis}")
    sizes = {
        i: axes[str(x)]
        for i, x in enumerate(traced)
        if isinstance(x, torch.SymInt) and str(x) in axes
    }
    fixed = [i for i in range(len(arguments)) if i not in inputs and i not in sizes]
    return _Roles(inputs, sizes, fixed, varying)


def _is_weight(tensor: Any) -> bool:
    return isinstance(tensor, torch.nn.Parameter) or hasattr(tensor, "_dynamo_static_input_type")


class _Frozen(torch.nn.Module):  # type: ignore[misc]
    """The graph as a function of its inputs alone."""

    def __init__(self, graph: Any, roles: _Roles, arguments: Sequence[Any]) -> None:
        super().__init__()
        self.graph = graph
        self.roles = roles
        for i in roles.fixed:
            if torch.is_tensor(arguments[i]):
                self.register_buffer(f"fixed{i}", arguments[i].detach())
            else:
                setattr(self, f"fixed{i}", arguments[i])

    def forward(self, *inputs: Any) -> list[Any]:
        given = dict(zip(self.roles.inputs, inputs, strict=True))
        given |= {i: given[source].shape[axis] for i, (source, axis) in self.roles.sizes.items()}
        given |= {i: getattr(self, f"fixed{i}") for i in self.roles.fixed}
        results = self.graph(*(given[i] for i in range(len(given))))
        return [x if torch.is_tensor(x) else torch.full((), x) for x in results]


class CompiledGraph:
    """One graph serves every instance of a class, so each set of weights gets its own module."""

    def __init__(self, graph: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> None:
        self._graph = graph
        self._roles = _find_roles(graph, arguments)
        self._options = options
        self._modules: dict[Hashable, tuple[Module, _Frozen]] = {}
        results = [node.meta["example_value"] for node in graph.graph.output_node().args[0]]
        self._devices = [x.device if torch.is_tensor(x) else None for x in results]
        if not results:
            raise UnsupportedError("the graph returns nothing, and only changes tensors in place")

    def __call__(self, *arguments: Any) -> list[Any]:
        inputs = tuple(arguments[i] for i in self._roles.inputs)
        try:
            outputs = self._module_for(arguments, None).run(inputs)
        except ArgumentError:
            # The exporter may fix a size that Dynamo left free.
            outputs = self._module_for(arguments, tuple(x.shape for x in inputs)).run(inputs)
        return [
            to_torch(array).to(device) if device else array.item()
            for array, device in zip(outputs.values(), self._devices, strict=True)
        ]

    def _module_for(self, arguments: Sequence[Any], shapes: Hashable) -> Module:
        key = shapes, *(_identify(arguments[i]) for i in self._roles.fixed)
        if key not in self._modules:
            # Holding the weights keeps others from taking their addresses.
            frozen = _Frozen(self._graph, self._roles, arguments)
            inputs = [arguments[i] for i in self._roles.inputs]
            dims = None if shapes else dict.fromkeys(self._roles.varying)
            self._modules[key] = compile(frozen, inputs, dims=dims, **self._options), frozen
            if len(self._modules) > MAX_VARIANTS:
                del self._modules[next(iter(self._modules))]
        return self._modules[key][0]


def _identify(argument: Any) -> Hashable:
    if not torch.is_tensor(argument):
        return repr(argument)
    version = None if argument.is_inference() else argument._version
    return argument.data_ptr(), argument.shape, version
