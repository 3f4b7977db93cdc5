"""Runs a graph from `torch.compile` as segments for Pumice, with PyTorch's operators between."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import torch

from pumice._support.graphs import reachable
from pumice._torch.host import Host
from pumice._torch.nodes import ancestors
from pumice._torch.placement import Placement
from pumice._torch.segment import IN_PLACE, Segment
from pumice._torch.user_operators import UserOperators

_aten = torch.ops.aten
# These follow from PyTorch's symbols, and need no tensor.
_MEASURES = (_aten.sym_size.int, _aten.sym_numel.default, _aten.sym_stride.int)


class Partition:
    def __init__(
        self,
        host: Host,
        weights: Collection[Any],
        options: Mapping[str, Any],
        operators: UserOperators,
        warn: Callable[[str, Exception], None],
    ) -> None:
        """`weights` are the nodes to compile in. `warn` hears of what is left to PyTorch."""
        placement = Placement(host, weights, operators)
        for name, reason in placement.refusals.items():
            warn(name, reason)
        self._warn = warn
        self._endings = placement.endings
        self._updates = {x: x.args[1] for x in self._endings if _can_stay(x, placement)}
        """For each copy into an input that stays on the device, the node that it copies."""
        needed = self._find_needed(host.graph, placement)
        self._steps: list[Any] = []
        self._owners: dict[Any, Segment] = {}
        for step in placement.steps:
            if isinstance(step, list):
                computed, taken = placement.reach(step)
                updates = [node for node in self._updates.values() if node in step]
                outputs = [node for node in step if node in needed]
                if not outputs and not updates:
                    continue
                fixed = [node for node in computed if node in weights]
                step = Segment(taken, fixed, outputs, updates, options, operators)
                self._owners |= dict.fromkeys(updates, step)
            self._steps.append(step)

    def _find_needed(self, graph: Any, placement: Placement) -> set[Any]:
        """The nodes whose results PyTorch needs, for itself or to pass to a later segment."""
        wanted = list(graph.output_node().all_input_nodes)
        for step in placement.steps:
            wanted += placement.reach(step)[1] if isinstance(step, list) else [step]
        for ending in self._endings:
            wanted += self._updates.get(ending, ending).all_input_nodes
        given = {*self._updates, *placement.segment_of}
        return set(ancestors(wanted, lambda x: x not in given and x.target not in _MEASURES))

    def run(self, host: Host) -> Any:
        for step in self._steps:
            if not isinstance(step, Segment):
                host.fetch(step)
            elif error := step.run(host):
                self._warn("a part of the graph", error)
        for ending in self._endings:
            if update := self._updates.get(ending):
                self._owners[update].write_through(host, update)
                host.store(ending, host[update.args[0]])
            else:
                host.fetch(ending)
        return host.fetch(host.graph.output_node().args[0])


def _can_stay(copy: Any, placement: Placement) -> bool:
    """Whether an input can live on the device: one segment replaces a part of it, and reads it."""
    if copy.target is not _aten.copy_.default:
        return False
    target, update = copy.args[:2]
    segment = placement.segment_of.get(update)
    if not segment or update.target not in IN_PLACE or update.args[0] is not target:
        return False
    users = [user for user in update.users if user is not copy]
    readers = set(reachable(users, lambda x: x.users if x in placement.shared else ()))
    if any(placement.segment_of.get(x) is not segment for x in readers - placement.shared):
        return False
    return all(isinstance(size, int) for size in target.meta["val"].shape)
