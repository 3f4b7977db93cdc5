"""One trace of a model: a graph of ATen operators that changes nothing in place."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import sympy
import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree

from pumice._errors import ArgumentError, UnsupportedError
from pumice._torch import registry
from pumice._torch.copies import join_copies_last
from pumice._torch.inputs import axes_of, name_outputs
from pumice._torch.symbols import expression_of, range_of
from pumice._torch.user_operators import UserOperators

_CHANGES = ("BUFFER_MUTATION", "PARAMETER_MUTATION", "USER_INPUT_MUTATION")


@dataclass(frozen=True)
class Program:
    graph_module: Any
    inputs: Mapping[str, Any]
    """Placeholders, by the name of the module's input."""
    weights: Mapping[Any, tuple[str, Any]]
    """The name and the tensor of each parameter, buffer and constant."""
    literals: Mapping[Any, Any]
    """Arguments that are not tensors, with the values that they were traced for."""
    outputs: Mapping[str, Any]
    changes: Mapping[Any, Any]
    """The next value of each placeholder that the model changes."""
    guards: tuple[Any, ...]
    """Conditions on the symbols in the inputs' shapes, beyond those of `ranges`."""
    ranges: Mapping[Any, range]

    @classmethod
    def read(cls, exported: Any, names: list[str] | None, operators: UserOperators) -> Self:
        """`names` are for the inputs, which otherwise keep PyTorch's."""
        squeezed = _find_squeezed(exported.graph)
        _revive(exported)
        exported = exported.run_decompositions(registry.decompositions(operators.covers))
        graph, signature = exported.graph, exported.graph_signature
        join_copies_last(graph)
        placeholders = graph.find_nodes(op="placeholder")
        stored = {**exported.constants, **exported.state_dict}
        inputs, weights, by_target = [], {}, {}
        literals: dict[Any, Any] = {}
        for node, spec in zip(placeholders, signature.input_specs, strict=True):
            by_target[spec.target or node.name] = node
            if spec.kind == InputKind.TOKEN:
                # It orders side effects, such as printing or a check that raises an error.
                literals[node] = None
            elif spec.kind != InputKind.USER_INPUT:
                if not torch.is_tensor(stored.get(spec.target)):
                    raise UnsupportedError(f"{spec.target or node.name!r} is not a tensor")
                weights[node] = spec.target, stored[spec.target]
            elif torch.is_tensor(node.meta["val"]):
                inputs.append(node)
            elif hasattr(spec.arg, "value"):
                literals[node] = spec.arg.value
            else:
                raise UnsupportedError(f"input {node.name!r} is a number; make it a tensor")
        named = dict(zip(names or [node.name for node in inputs], inputs, strict=True))
        results = list(zip(graph.output_node().args[0], signature.output_specs, strict=True))
        changes = {by_target[s.target]: node for node, s in results if s.kind.name in _CHANGES}
        returned = [node for node, spec in results if spec.kind == OutputKind.USER_OUTPUT]
        outputs = _name_results(returned, exported.call_spec.out_spec, named)
        if not outputs and not changes:
            raise ArgumentError("the model returns no tensor")
        guards, ranges = _read_guards(graph, inputs, squeezed)
        return cls(
            exported.graph_module, named, weights, literals, outputs, changes, guards, ranges
        )

    @property
    def axes(self) -> dict[str, Any]:
        """The size of each axis of the inputs, spelled INPUT:INDEX, as an expression."""
        traced = {name: node.meta["val"] for name, node in self.inputs.items()}
        return {key: expression_of(size) for key, size in axes_of(traced).items()}


def _name_results(nodes: list[Any], structure: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
    is_tensor = [isinstance(x, torch.fx.Node) and torch.is_tensor(x.meta["val"]) for x in nodes]
    tokens = [torch.empty(0) if flag else None for flag in is_tensor]
    by_token = {id(token): node for token, node in zip(tokens, nodes, strict=True)}
    return {
        f"{name}_output" if name in inputs else name: by_token[id(token)]
        for name, token in name_outputs(_pytree.tree_unflatten(tokens, structure))
    }


def _shape_env(graph: Any) -> Any:
    traced = (node.meta.get("val") for node in graph.find_nodes(op="placeholder"))
    sizes = (size for x in traced if torch.is_tensor(x) for size in x.shape)
    return next((size.node.shape_env for size in sizes if isinstance(size, torch.SymInt)), None)


def _revive(exported: Any) -> None:
    """Makes a program from a file as good as one that was just exported."""
    if (environment := _shape_env(exported.graph)) is None:
        return
    # Loading gives ranges to expressions such as `2 * n`, which fails a later trace.
    for expression in [x for x in environment.var_to_range if not x.is_Symbol]:
        del environment.var_to_range[expression]
    # The guards were saved as code. Running that on stand-ins records them again.
    if exported._guards_code and not environment.guards:
        module = exported.module()
        if not hasattr(module, "_guards_fn"):
            raise UnsupportedError("the program has guards, but no example inputs to read them by")
        module._guards_fn(*(node.meta["val"] for node in module.graph.find_nodes(op="placeholder")))


def _find_squeezed(graph: Any) -> list[Any]:
    """PyTorch takes it for granted, with no guard, that `squeeze` keeps a symbolic axis."""
    found = []
    for node in graph.nodes:
        if node.op == "call_function" and registry.name_of(node.target) in _SQUEEZES:
            shape = node.args[0].meta["val"].shape
            axes = _pytree.tree_leaves(node.args[1:]) or range(len(shape))
            found += [
                shape[axis] for axis in axes if shape and isinstance(shape[axis], torch.SymInt)
            ]
    return found


_SQUEEZES = ("aten.squeeze", "aten.squeeze_", "aten.squeeze_copy")


def _read_guards(
    graph: Any, inputs: list[Any], squeezed: list[Any]
) -> tuple[tuple[Any, ...], dict[Any, range]]:
    if (environment := _shape_env(graph)) is None:
        return (), {}
    shapes = (node.meta["val"].shape for node in inputs)
    symbols = {s for shape in shapes for size in shape for s in expression_of(size).free_symbols}
    guards = [guard.expr for guard in environment.guards]
    guards += [x.expr for group in environment.deferred_runtime_asserts.values() for x in group]
    guards += [sympy.Ne(expression_of(size), 1) for size in squeezed]
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten._assert_scalar.default):
        if isinstance(condition := node.args[0], torch.fx.Node):
            guards.append(expression_of(condition.meta["val"]))
    guards = [environment.replace(guard) for guard in guards]
    ranges = {symbol: range_of(symbol, environment) for symbol in symbols}
    # A condition on a tensor's elements only raises an error in PyTorch, and changes no result.
    kept = (guard for guard in guards if guard is not sympy.true and guard.free_symbols <= symbols)
    return tuple(dict.fromkeys(kept)), ranges
