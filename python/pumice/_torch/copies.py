"""Does elementwise work once where a model would do it on several copies of a tensor.

Rotary embeddings take the cosines of `cat([angles, angles])`. Joining the copies last spares a
dispatch, and still shows the compiler that both halves are alike if the cosines are folded.
"""

from typing import Any

import torch

_aten = torch.ops.aten


def joins_copies(node: Any) -> bool:
    return node.target is _aten.cat.default and len(node.args[0]) > len(set(node.args[0])) == 1


def join_copies_last(graph: Any) -> None:
    for node in list(graph.nodes):
        is_elementwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
        if not is_elementwise and node.target is not _aten._to_copy.default:
            continue
        if len(node.all_input_nodes) != 1 or not joins_copies(old := node.all_input_nodes[0]):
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
