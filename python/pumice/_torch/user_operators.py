"""Operators that the caller of `compile` defines with the graph builder."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
import torch
from torch.onnx.ops._symbolic_impl import EncodedAttrs

from pumice._ir import elementwise as ew
from pumice._ir import indexing, views
from pumice._ir.text import I64
from pumice._ir.values import Value
from pumice._onnx.user_operators import Definition, call_definition
from pumice._torch.ops.arguments import Operand, as_tensor, common_type
from pumice._torch.ops.arithmetic import scaled
from pumice._torch.registry import bind_arguments, name_of
from pumice.graph._tensor import Tensor, unwrap

_log = logging.getLogger("pumice")

type _Call = tuple[Sequence[Any], Mapping[str, Any]]


def _same(*arguments: Any) -> _Call:
    return arguments, {}


def _pair(a: Operand, b: Operand, *_: object, alpha: Operand = 1, **__: object) -> _Call:
    dtype = common_type(a, b)
    return [as_tensor(a, dtype), scaled(as_tensor(b, dtype), alpha)], {}


def _layer_norm(x: Value, shape: Sequence[int], scale: Any, bias: Any, *rest: Any) -> _Call:
    return [x, scale, bias], {"axis": -len(shape), "epsilon": rest[0]}


def _roi_align(x: Value, boxes: Value, *settings: Any) -> _Call:
    images = ew.cast(views.unstack(boxes, 1)[0], I64)
    names = ["spatial_scale", "output_height", "output_width", "sampling_ratio"]
    attributes = dict(zip(names, [*settings[:3], max(settings[3], 0)], strict=True))
    transform = "half_pixel" if settings[4] else "output_half_pixel"
    attributes |= {"mode": "avg", "coordinate_transformation_mode": transform}
    return [x, indexing.window(boxes, 1, 1, 1, 4), images], attributes


_UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor HardSwish IsNaN Log Mish Neg "
    "Reciprocal Relu Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh"
)
# Operators that also answer to ONNX's name, and then get ONNX's inputs and attributes.
_AS_ONNX: dict[str, tuple[str, Callable[..., _Call]]] = {
    **{f"aten.{name.lower()}": (name, _same) for name in _UNARY.split()},
    **{f"aten.{name.lower()}": (name, _pair) for name in ("Add", "Div", "Mul", "Pow", "Sub")},
    **{f"aten.{name}": ("MatMul", _same) for name in ("bmm", "matmul", "mm")},
    "aten.elu": ("Elu", lambda x, alpha, *_: ([x], {"alpha": float(alpha)})),
    "aten.gelu": ("Gelu", lambda x, approximate: ([x], {"approximate": approximate})),
    "aten.layer_norm": ("LayerNormalization", _layer_norm),
    "aten.leaky_relu": ("LeakyRelu", lambda x, slope: ([x], {"alpha": slope})),
    "aten.linalg_det": ("Det", _same),
    "aten.log_softmax": ("LogSoftmax", lambda x, axis, _: ([x], {"axis": axis})),
    "aten.maximum": ("Max", _pair),
    "aten.minimum": ("Min", _pair),
    "aten.softmax": ("Softmax", lambda x, axis, _: ([x], {"axis": axis})),
    "aten.softplus": ("Softplus", lambda x, *_: ([x], {})),
    "torchvision.roi_align": ("RoiAlign", _roi_align),
}
_STAND_INS = ("onnx_symbolic._symbolic", "onnx_symbolic._symbolic_multi_out")


def spell_operator(node: Any) -> str:
    """A node from `torch.onnx.ops.symbolic` goes by the ONNX operator that it stands for."""
    if (name := name_of(node.target)) not in _STAND_INS:
        return name
    return ".".join(filter(None, [node.kwargs.get("domain"), node.args[1]]))


class UserOperators:
    def __init__(self, definitions: Mapping[str, Definition]) -> None:
        self._definitions = definitions
        for name in definitions.keys() - {name for name, _ in _AS_ONNX.values()}:
            if onnx.defs.has(name):
                _log.warning("operators: no ATen operator answers to %r; use ATen's name", name)

    def covers(self, target: Any) -> bool:
        name = name_of(target)
        return name in self._definitions or _AS_ONNX.get(name, [""])[0] in self._definitions

    def has(self, node: Any) -> bool:
        return self.covers(node.target) or spell_operator(node) in self._definitions

    def apply(self, node: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        name = spell_operator(node)
        if name_of(node.target) in _STAND_INS:
            encoded = {key: list(x) for key, x in keywords.items() if key.startswith("attr_")}
            arguments, keywords = arguments[0], EncodedAttrs(**encoded).to_dict()
        elif name not in self._definitions:
            name, translate = _AS_ONNX[name]
            arguments, keywords = bind_arguments(node.target, arguments, keywords)
            arguments, keywords = translate(*arguments, **keywords)
        arguments, keywords = torch.utils._pytree.tree_map_only(
            Value, Tensor, (list(arguments), dict(keywords))
        )
        results = list(map(unwrap, call_definition(self._definitions[name], arguments, keywords)))
        return results[0] if torch.is_tensor(node.meta["val"]) else results
