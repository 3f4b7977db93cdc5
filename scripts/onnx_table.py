"""Prints the table of operators that ends docs/onnx.md."""

import textwrap

import pumice._onnx.ops  # noqa: F401 (fills the registry)
from pumice._onnx.registry import DEFINED_BY_ONNX, OPERATORS, OPSETS

if __name__ == "__main__":
    first, *_, last = OPSETS[""]
    expanded = ", ".join(sorted(name for name in DEFINED_BY_ONNX if ("", name) not in OPERATORS))
    paragraphs = [
        "## Operators",
        f"Opsets {first} to {last}. An earlier opset serves for operators that had not changed "
        f"by {first}.",
        "These import through ONNX's own definitions, at the opsets that have one, if all that "
        f"it uses is in the table: {expanded}.",
    ]
    print(*(textwrap.fill(paragraph, 100) for paragraph in paragraphs), sep="\n\n", end="\n\n")
    print("| operator | attributes | limits |\n|---|---|---|")
    for (domain, name), operator in sorted(OPERATORS.items()):
        full_name = f"{domain}.{name}" if domain else name
        attributes = ", ".join(f"`{attribute}`" for attribute in sorted(operator.attributes))
        print(f"| {full_name} | {attributes} | {operator.limits} |")
