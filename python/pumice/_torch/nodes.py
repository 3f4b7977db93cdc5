"""Questions about the nodes of a graph."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils import _pytree

from pumice._support.graphs import reachable


def node_name(node: Any) -> str:
    """The path of the layer that made the node, and then the node's own name: "head/linear_2"."""
    owners = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    # Dynamo begins a path with the variable that holds the model.
    owner = re.sub(r"^[LG]\['\w+'\]\.?", "", owners[-1]) if owners else ""
    owner = "" if owner == "model" else owner.removeprefix("model.")
    return "/".join(filter(None, [owner, node.name]))


def ancestors(nodes: Iterable[Any], follows: Callable[[Any], bool] = lambda _: True) -> list[Any]:
    """`nodes` and what they are made from, in the graph's order, but only through `follows`."""
    return sorted(reachable(nodes, lambda node: node.all_input_nodes if follows(node) else ()))


def is_elementwise(node: Any) -> bool:
    is_cast = node.target is torch.ops.aten._to_copy.default
    return is_cast or torch.Tag.pointwise in getattr(node.target, "tags", ())


def tensors_around(node: Any) -> list[Any]:
    """Stand-ins for the tensors that a node takes and gives."""
    traced = [x.meta.get("val") for x in (node, *node.all_input_nodes)]
    return list(filter(torch.is_tensor, _pytree.tree_leaves(traced)))
