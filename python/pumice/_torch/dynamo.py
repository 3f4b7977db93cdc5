"""The back end of `torch.compile(model, backend="pumice")`.

AOTAutograd turns Dynamo's graph into ATen operators that change nothing in place. It also makes
returned views alias as they do in eager mode, and Dynamo checks the guards.
"""

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.export import exported_program

from pumice._onnx.user_operators import check_definitions
from pumice._torch import registry
from pumice._torch.copies import join_copies_last
from pumice._torch.host import Host
from pumice._torch.partition import Partition
from pumice._torch.stamps import stamp_of
from pumice._torch.user_operators import UserOperators


def compile_graph(
    graph: Any, example_inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` are those of `pumice.compile`."""
    options = dict(options or {})
    operators = UserOperators(check_definitions(options.pop("operators", None)))
    table = registry.decompositions(operators.covers)
    composites, table = exported_program._split_decomp_table_to_cia_and_python_decomp(table)
    lower = aot_autograd(
        fw_compiler=lambda aten, _: make_boxed_func(CompiledGraph(aten, options, operators)),
        decompositions=table,
        keep_inference_input_mutations=True,
    )
    final_grad_mode = _remove_grad_modes(graph)
    with torch.no_grad(), exported_program._override_composite_implicit_decomp(composites):
        compiled = lower(graph, example_inputs)

    def run(*arguments: Any) -> Any:
        with torch.no_grad():
            results = compiled(*arguments)
        if final_grad_mode is not None:
            torch.set_grad_enabled(final_grad_mode)
        return results

    return run


def _remove_grad_modes(graph: Any) -> bool | None:
    """Removes switches of gradient mode, and gives the mode that the last of them sets, if any."""
    mode = None
    for node in graph.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled):
        (mode,) = node.args
        graph.graph.erase_node(node)
    graph.recompile()
    return mode


class CompiledGraph:
    """A graph from Dynamo, whose parameters and buffers arrive as arguments but are compiled in."""

    def __init__(self, graph: Any, options: Mapping[str, Any], operators: UserOperators) -> None:
        join_copies_last(graph.graph)
        self._graph = graph
        self._options = options
        self._operators = operators
        self._placeholders = graph.graph.find_nodes(op="placeholder")
        copies = graph.graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
        self._changing = {copy.args[0] for copy in copies}
        """Placeholders that are inputs, whatever they hold."""
        self._weights: list[Any] = []
        self._buffers: dict[Any, tuple[int, object]] = {}
        self._partition: Partition | None = None
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        given = dict(zip(self._placeholders, arguments, strict=True))
        host = Host(self._graph, given)
        with self._lock:
            self._notice_changes(given)
            if self._partition is None:
                self._weights = [
                    x for x in given if _is_weight(given[x]) and x not in self._changing
                ]
                attributes = (x for x in host.graph.nodes if x.op == "get_attr")
                fixed = {*self._weights, *(x for x in attributes if torch.is_tensor(host[x]))}
                self._partition = Partition(host, fixed, self._options, self._operators, self._warn)
                self._notice_changes(given)
            return self._partition.run(host)

    def _notice_changes(self, given: Mapping[Any, Any]) -> None:
        """A buffer that changes once is likely to change again, so it becomes an input."""
        for node in self._weights:
            if not isinstance(tensor := given[node], torch.nn.Parameter):
                now = id(tensor), stamp_of(tensor)
                before, self._buffers[node] = self._buffers.get(node, now), now
                if before[0] == now[0] and before != now:
                    self._changing.add(node)
                    self._partition = None

    def _warn(self, name: str, reason: Exception) -> None:
        if name not in self._warned:
            self._warned.add(name)
            warnings.warn(f"Pumice leaves {name} to PyTorch: {reason}", stacklevel=2)


def _is_weight(argument: Any) -> bool:
    return isinstance(argument, torch.nn.Parameter) or hasattr(
        argument, "_dynamo_static_input_type"
    )
