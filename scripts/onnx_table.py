"""Prints the table of operators that ends docs/onnx.md."""

import pumice._onnx.ops  # noqa: F401 (fills the registry)
from pumice._onnx.registry import OPERATORS, OPSETS

if __name__ == "__main__":
    print(f"## Operators\n\nOpsets {OPSETS[''][0]} to {OPSETS[''][-1]}.\n")
    print("| operator | attributes | limits |\n|---|---|---|")
    for (domain, name), operator in sorted(OPERATORS.items()):
        full_name = f"{domain}.{name}" if domain else name
        attributes = ", ".join(f"`{attribute}`" for attribute in sorted(operator.attributes))
        print(f"| {full_name} | {attributes} | {operator.limits} |")
