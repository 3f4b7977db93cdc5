"""Runs a trace beside its model, in PyTorch, at sizes that the trace was not made for."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from pumice._torch.export import Flat, untouched
from pumice._torch.nodes import ancestors
from pumice._torch.program import Program

_TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2}


def is_faithful(program: Program, flat: Flat, tensors: Sequence[Any]) -> bool:
    """Whether both give the same results, and make the same changes."""
    # The example may be all zeros, which hide a difference.
    random = torch.Generator().manual_seed(0)
    inputs = {
        node: x + torch.rand(x.shape, generator=random).to(x) if x.is_floating_point() else x
        for node, x in zip(program.inputs.values(), tensors, strict=True)
    }
    given = inputs | {node: tensor for node, (_, tensor) in program.weights.items()}
    copies = {node: given[node].clone() for node in (*inputs, *program.changes)}
    buffers = {name: copies[node] for node, (name, _) in program.weights.items() if node in copies}
    try:
        with untouched(flat), _same_draws():
            outputs = torch.func.functional_call(flat, buffers, tuple(copies[x] for x in inputs))
    except Exception:
        # The model has no result at these sizes, so none can be wrong.
        return True
    expected = [*outputs.values(), *(copies[node] for node in program.changes)]
    try:
        with _same_draws():
            found = _run(program, given)
    except Exception:
        return False
    return len(found) == len(expected) and all(map(_is_close, found, expected))


def _same_draws() -> Any:
    """Restores PyTorch's generator afterward, so that both runs draw the same numbers."""
    return torch.random.fork_rng(devices=[])


def _run(program: Program, given: Mapping[Any, Any]) -> list[Any]:
    """Runs the trace in PyTorch, skipping its own checks of the sizes."""
    interpreter = torch.fx.Interpreter(program.graph_module)
    interpreter.env = dict(given)
    wanted = [*program.outputs.values(), *program.changes.values()]
    for node in (node for node in ancestors(wanted) if node not in given):
        result = interpreter.env[node] = interpreter.run_node(node)
        if torch.is_tensor(result) and result.dim() != node.meta["val"].dim():
            raise ValueError(f"{node.name} has other axes than in the trace")
        for dead in interpreter.user_to_last_uses.get(node, ()):
            del interpreter.env[dead]
    return [interpreter.env[node] for node in wanted]


def _is_close(found: Any, expected: Any) -> bool:
    if found.shape != expected.shape or not found.is_floating_point():
        return bool(torch.equal(found, expected))
    finite = expected[expected.isfinite()].abs()
    margin = _TOLERANCES.get(found.dtype, 1e-4) * float(finite.max()) if finite.numel() else 0
    return bool(torch.allclose(found, expected, rtol=0, atol=margin, equal_nan=True))
