"""Control flow that is decided at import."""

from pumice._errors import ModelError
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator


@operator("If", "then_branch", "else_branch", limits="The condition is known at import.")
def choose(node: Node) -> list[Value]:
    name = "then_branch" if node.scalar("cond") else "else_branch"
    results = node.scope.inline(node.attribute(name))
    if len(results) != len(node.outputs):
        raise ModelError(f"expected {len(node.outputs)} outputs of {name}, found {len(results)}")
    return results
