"""Prints the table of operators that ends docs/onnx.md."""

import textwrap

import pumice._onnx.ops  # noqa: F401 (fills the registry)
from pumice._onnx.registry import CONVERTED_OPSETS, DEFINED_BY_ONNX, OPERATORS, OPSETS

if __name__ == "__main__":
    first, *_, last = OPSETS[""]
    expanded = ", ".join(sorted(name for name in DEFINED_BY_ONNX if ("", name) not in OPERATORS))
    paragraphs = [
        "## Operators",
        f"Opsets {first} to {last}. ONNX's own converter brings a model of opset "
        f"{CONVERTED_OPSETS[0]} to {CONVERTED_OPSETS[-1]} up to {first}. "
        "An earlier one serves for operators that had not changed by then.",
        "These import through ONNX's own definitions, at the opsets that have one, if all that "
        f"it uses is in the table: {expanded}.",
    ]
    print(*(textwrap.fill(paragraph, 100) for paragraph in paragraphs), sep="\n\n", end="\n\n")
    print("| operator | attributes | limits |\n|---|---|---|")
    for (domain, name), operator in sorted(OPERATORS.items()):
        full_name = f"{domain}.{name}" if domain else name
        attributes = ", ".join(f"`{attribute}`" for attribute in sorted(operator.attributes))
        print(f"| {full_name} | {attributes} | {operator.limits} |")
