"""Traces a module or a function with `torch.export`, and leaves it as it was."""

import contextlib
import functools
import inspect
import logging
import types
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch

from pumice._errors import Error, UnsupportedError
from pumice._torch.detectors import tracing_detectors
from pumice._torch.inputs import Example, name_outputs
from pumice._torch.ops.recurrent import KeepRecurrentWhole
from pumice._torch.program import Program
from pumice._torch.user_operators import UserOperators

_OPAQUE = (type, types.ModuleType, types.FunctionType, logging.Logger, torch.Tensor)


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Wraps a model so that it takes tensors in order, and returns tensors by name."""

    def __init__(self, model: Any, example: Example) -> None:
        super().__init__()
        self.example = example
        self.captured = _find_captured(model)
        self._call = functools.partial(example.call, model)
        # The layers that a function uses are named after its variables.
        for name, layer in self.captured.items():
            if isinstance(layer, torch.nn.Module):
                self.add_module(f"{name}_" if hasattr(self, name) else name, layer)

    def forward(self, *tensors: Any) -> dict[str, Any]:
        return dict(name_outputs(self._call(tensors)))


def _find_captured(model: Any) -> dict[str, Any]:
    """The objects that a model or a function holds."""
    if isinstance(model, functools.partial):
        positional = {f"argument{i}": x for i, x in enumerate(model.args)}
        return _find_captured(model.func) | positional | model.keywords
    if inspect.isfunction(model):
        # A variable of an enclosing function may have no value yet.
        with contextlib.suppress(ValueError):
            variables = inspect.getclosurevars(model)
            return {**variables.globals, **variables.nonlocals}
    return {"model": model.__self__ if inspect.ismethod(model) else model}


def trace(
    flat: Flat, tensors: Sequence[Any], varying: Collection[str], operators: UserOperators
) -> Program:
    """`varying` are the axes whose sizes may change, spelled INPUT:INDEX."""
    names = list(flat.example.tensors)
    shapes = tuple(
        {i: torch.export.Dim.AUTO for i in range(tensor.dim()) if f"{name}:{i}" in varying}
        for name, tensor in zip(names, tensors, strict=True)
    )
    export = functools.partial(
        torch.export.export, flat, tuple(tensors), dynamic_shapes=(shapes,) if varying else None
    )
    # Otherwise PyTorch assumes, with no guard, that a size which varies is at least 2.
    with (
        reporting(),
        tracing_detectors(),
        torch.fx.experimental._config.patch(backed_size_oblivious=True),
    ):
        try:
            with untouched(flat), KeepRecurrentWhole():
                exported = export(strict=False)
        except Exception as error:
            # Dynamo reads some code that cannot run on stand-ins for tensors, such as NumPy's.
            try:
                with untouched(flat):
                    exported = export(strict=True)
            except Exception:
                raise error from None
        return Program.read(exported, names, operators)


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Makes PyTorch's failures Pumice's, and hides the warnings about PyTorch's own internals."""
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore", category=FutureWarning):
            warnings.filterwarnings("ignore", r"The tensor attributes? \S*_flat_weights")
            yield
    except Error:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise UnsupportedError(f"PyTorch could not export the model: {cause}") from error


@contextlib.contextmanager
def untouched(flat: Flat) -> Iterator[None]:
    """Puts the model in evaluation mode, and afterwards restores every object that it can reach.

    A model may store what it computes, as in a cache, and a trace computes only stand-ins.
    """
    saved = [(x, _contents(x)) for x in _find_containers(flat)]
    for module in flat.modules():
        module.training = False
    try:
        yield
    finally:
        for container, items in saved:
            if not _is_unchanged(container, items):
                container.clear()
                (container.update if isinstance(container, dict) else container.extend)(items)


def _find_containers(root: object) -> Iterator[Any]:
    """The lists and dicts that `root` reaches, those that hold objects' attributes included."""
    seen, pending = {}, [root]
    while pending:
        item = pending.pop()
        if id(item) in seen or isinstance(item, _OPAQUE):
            continue
        seen[id(item)] = item
        if isinstance(item, dict | list | tuple):
            pending += dict.values(item) if isinstance(item, dict) else item
        if isinstance(item, dict | list):
            yield item
        if isinstance(getattr(item, "__dict__", None), dict):
            pending.append(item.__dict__)


def _contents(container: Any) -> Any:
    return dict(dict.items(container)) if isinstance(container, dict) else list(container)


def _is_unchanged(container: Any, items: Any) -> bool:
    now, before = (dict.values(x) if isinstance(x, dict) else x for x in (container, items))
    return list(map(id, now)) == list(map(id, before))
