"""Does elementwise work once where a model would do it on several copies of a tensor.

Rotary embeddings take the cosines of `cat([angles, angles])`. Joining the copies last spares a
dispatch, and still shows the compiler that both halves are alike if the cosines are folded.
"""

from typing import Any

import torch

from pumice._torch.nodes import is_elementwise


def joins_copies(node: Any) -> bool:
    return (
        node.target is torch.ops.aten.cat.default
        and len(node.args[0]) > len(set(node.args[0])) == 1
    )


def join_copies_last(graph: Any) -> None:
    for node in list(graph.nodes):
        operands = node.all_input_nodes
        if not is_elementwise(node) or len(operands) != 1 or not joins_copies(old := operands[0]):
            continue
        parts, *axis = old.args
        if not torch.is_tensor(whole := node.meta["val"]) or not whole.is_contiguous():
            continue
        with graph.inserting_after(node):
            new = graph.call_function(old.target, ([], *axis), old.kwargs)
        node.replace_all_uses_with(new)
        new.update_arg(0, [node] * len(parts))
        new.meta = dict(node.meta)
        node.replace_input_with(old, parts[0])
        node.meta["val"] = whole.new_empty(parts[0].meta["val"].shape)
