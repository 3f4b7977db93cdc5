"""What a graph knows before it runs. PyTorch computes some of it, once."""

from collections.abc import Hashable, Mapping
from typing import Any

import torch
from torch.fx.node import map_arg
from torch.utils import _pytree

from pumice._errors import UnsupportedError
from pumice._ir.values import Value, known
from pumice._support.dlpack import as_array
from pumice._torch.copies import joins_copies
from pumice._torch.nodes import ancestors, node_name, tensors_around
from pumice._torch.registry import name_of
from pumice._torch.tensors import Complex, element_type
from pumice._torch.user_operators import UserOperators

# In elements. Work on larger weights is left to the device, when the module loads.
_MAX_FOLDED_OPERAND, _MAX_FOLDED_RESULT = 2**13, 2**18


class Weights:
    """The tensors that are fixed at compile time, and the nodes that depend on nothing else."""

    def __init__(
        self, graph: Any, tensors: Mapping[Any, tuple[str, Any]], operators: UserOperators
    ) -> None:
        """`tensors` has a name and a tensor for some placeholders."""
        self._names = {node: name for node, (name, _) in tensors.items()}
        self._tensors = {node: tensor for node, (_, tensor) in tensors.items()}
        self._computed = dict(self._tensors)
        self._values: dict[object, Value] = {}
        self._fixed = set(tensors)
        for node in graph.nodes:
            is_pytorchs = _is_repeatable(node) and not operators.has(node)
            if is_pytorchs and self._fixed.issuperset(node.all_input_nodes):
                self._fixed.add(node)

    def __contains__(self, node: Any) -> bool:
        return node in self._fixed

    def compute(self, node: Any) -> Any:
        """Runs a node in PyTorch, and gives its result as constants or weights."""
        results = self._computed
        with torch.no_grad():
            for step in ancestors([node], lambda x: x not in results):
                if step not in results:
                    arguments, keywords = map_arg((step.args, step.kwargs), results.__getitem__)
                    results[step] = step.target(*arguments, **keywords)
        name = self._names.get(node) or node_name(node)
        return _pytree.tree_map_only(
            torch.Tensor, lambda tensor: self._as_value(name, tensor, node), results[node]
        )

    def _as_value(self, name: str, tensor: Any, node: Any) -> Any:
        if tensor.is_complex():
            parts = {"real": tensor.real, "imag": tensor.imag}
            return Complex(*(known(f"{name}.{key}", as_array(x)) for key, x in parts.items()))
        element_type(tensor)
        if tensor.is_meta:
            raise UnsupportedError(f"{name!r} is on the meta device, and so has no elements")
        if node not in self._tensors:
            return known(name, as_array(tensor))
        # Tied weights are one tensor under several names.
        if (key := place_of(tensor)) not in self._values:
            self._values[key] = known(name, as_array(tensor))
        return self._values[key]


def _is_repeatable(node: Any) -> bool:
    if node.op != "call_function" or node.is_impure():
        return False
    if isinstance(node.target, torch._ops.OpOverload):
        is_random = torch.Tag.nondeterministic_seeded in node.target.tags
        return node.target.namespace in ("aten", "prims") and not is_random
    return not isinstance(node.target, torch._ops.HigherOrderOperator)


def is_worth_folding(node: Any) -> bool:
    """Whether a fixed node is better computed at once: a weight, a number, f64, or small work."""
    traced, tensors = node.meta.get("val"), tensors_around(node)
    if node.op != "call_function" or not isinstance(traced, torch.Tensor | list | tuple):
        return True
    if any(x.dtype in (torch.float64, torch.complex128) for x in tensors):
        return True
    if any(isinstance(size, torch.SymInt) for x in tensors for size in x.shape):
        # Their data give these sizes.
        return True
    # Views and fills cost nothing, and the compiler may find the pattern in a large mask.
    is_free = getattr(node.target, "is_view", False) or name_of(node.target) == "aten.full_like"
    if is_free or joins_copies(node) or not torch.is_tensor(traced) or not node.all_input_nodes:
        return False
    result, *operands = tensors
    limit = _MAX_FOLDED_OPERAND if result.dtype == torch.bool else _MAX_FOLDED_RESULT
    return result.numel() <= limit and all(x.numel() <= _MAX_FOLDED_OPERAND for x in operands)


def place_of(tensor: Any) -> Hashable:
    """A key that is equal for tensors that are the same view of the same memory."""
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
