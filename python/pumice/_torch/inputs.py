"""Names the tensors that go into and come out of a PyTorch model."""

import dataclasses
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree

from pumice._errors import ArgumentError
from pumice._run.arrays import as_inputs
from pumice._torch.tensors import to_torch


class Example:
    """A call to a model. Its tensors become inputs, and all else stays as it is."""

    def __init__(self, model: Any, given: object) -> None:
        given = as_inputs(given)
        signature = _signature_of(model)
        try:
            bound = (
                signature.bind(**given) if isinstance(given, Mapping) else signature.bind(*given)
            )
        except TypeError as error:
            raise ArgumentError(f"example_inputs do not fit forward: {error}") from error
        self._signature = signature
        paths, self._structure = _pytree.tree_flatten_with_path(dict(bound.arguments))
        self._leaves = [_as_tensor(leaf) for _, leaf in paths]
        catch_all = {p.name for p in signature.parameters.values() if p.kind == p.VAR_KEYWORD}
        self.tensors: dict[str, Any] = {}
        for (path, _), leaf in zip(paths, self._leaves, strict=True):
            if isinstance(leaf, torch.Tensor):
                parts = [str(*dataclasses.astuple(key)) for key in path]
                self.tensors[".".join(parts[parts[0] in catch_all :])] = leaf

    def call(self, model: Any, tensors: tuple[Any, ...]) -> Any:
        pending = iter(tensors)
        leaves = [next(pending) if isinstance(x, torch.Tensor) else x for x in self._leaves]
        arguments = _pytree.tree_unflatten(leaves, self._structure)
        bound = inspect.BoundArguments(self._signature, arguments)
        return model(*bound.args, **bound.kwargs)


def axes_of(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """The size of each axis, spelled INPUT:INDEX."""
    return {f"{name}:{i}": size for name, x in tensors.items() for i, size in enumerate(x.shape)}


def _signature_of(model: Any) -> inspect.Signature:
    try:
        return inspect.signature(model.forward if isinstance(model, torch.nn.Module) else model)
    except ValueError:
        # PyTorch's built-in functions have no signature to inspect.
        return inspect.signature(lambda *input, **keywords: None)


def _as_tensor(leaf: object) -> object:
    """A copy, since the exporter takes one tensor that is passed twice for one input."""
    if isinstance(leaf, np.ndarray):
        return to_torch(np.array(leaf, order="C"))
    if isinstance(leaf, torch.Tensor):
        return leaf.detach().clone(memory_format=torch.contiguous_format)
    return leaf


def name_outputs(result: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Leaves out what is not a tensor, such as None or a Hugging Face cache."""
    if isinstance(result, torch.Tensor):
        yield ".".join(path) or "output", result
    elif isinstance(result, Mapping):
        for key, item in result.items():
            yield from name_outputs(item, (*path, str(key)))
    elif dataclasses.is_dataclass(result):
        yield from name_outputs(vars(result), path)
    elif hasattr(result, "_asdict"):
        yield from name_outputs(result._asdict(), path)
    elif isinstance(result, list | tuple):
        for index, item in enumerate(result):
            yield from name_outputs(item, (*path, str(index)) if path else (f"output{index}",))
