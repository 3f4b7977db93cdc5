"""Writes models whose text is unusual, into the current folder."""

from pathlib import Path

MAIN = "func.func @main() {\n  return\n}\n"
DEEP = 200_000


def holding(value):
    return f"module attributes {{test.value = {value}}} {{\n{MAIN}}}\n"


def alias_chain(length):
    links = "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(length))
    return "#a0 = 0\n" + links + holding(f"#a{length}")


MODELS = {
    "windows": "\ufeff// A comment.\r\n" + MAIN.replace("\n", "\r\n"),
    "brackets": holding("[" * DEEP + "]" * DEEP),
    "regions": "module {" * DEEP,
    "types": holding("tuple<() -> " * DEEP),
    "negations": holding("#pumice.sizes<" + "- " * DEEP + "s0>"),
    "divisions": holding("#pumice.sizes<s0" + " floordiv s1" * DEEP + ">"),
    "aliases": alias_chain(DEEP),
    "nearly": holding("[" * 250 + "]" * 250),
    "few_aliases": alias_chain(200),
    "text": "// " + "(" * DEEP + "\n" + holding('"\\"' + "[" * DEEP + '"'),
    "numbers": holding(f"dense<[{', '.join(['-1.0e-3'] * DEEP)}]> : tensor<{DEEP}xf32>"),
    "sets": holding("[" + ", ".join(["affine_set<(d0) : (d0 <= 1, d0 >= 0)>"] * 1000) + "]"),
}

for name, text in MODELS.items():
    Path(name).write_bytes(text.encode())
