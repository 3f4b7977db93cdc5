"""Writes the models of extremes.test, into the current folder."""

from pathlib import Path


def chain(tensor, step, length=1, result="!t"):
    """Applies `step`, which makes %y from %x, again and again. %a is the model's input."""
    steps = [
        step.replace("%x", f"%v{i - 1}" if i else "%a").replace("%y", f"%v{i}")
        for i in range(length)
    ]
    return f"""!t = tensor<{tensor}>
        func.func @main(%a: !t) -> {result} {{
          {" ".join(steps)}
          return %v{length - 1} : {result}
        }}"""


def long_sum(terms):
    source = "void main() { output0[0] = input0[0]" + " + 1" * terms + "; }"
    return chain(
        "1xf32",
        f"""%y = pumice.custom %x {{source = "{source}", invocations = 1,
                                   grid = #pumice.sizes<1, 1, 1>}} : (!t) -> !t""",
    )


SPLIT = "#pumice.register_tile<tile = 16x16x8, invocations = 4x4x1, split_k = 2>"
SUMS = " * ".join(f"(s{i % 4} + s{4 + i % 3} + s{7 + i % 9} + 1)" for i in range(24))

MODELS = {
    "gathers": chain("8xi32", "%y = pumice.gather %x, %x {axis = 0} : (!t, !t) -> !t", 30),
    "rotations": chain(
        "8xf32",
        """%y_a = arith.constant dense<0.5> : tensor<f32>
           %y_b = pumice.pad %x low [1] high [0] : (!t) -> tensor<9xf32>
           %y_c = pumice.slice %y_b starts [0] steps [1] : (tensor<9xf32>) -> !t
           %y = pumice.rotary %y_c, %y_a, %y_a : (!t, tensor<f32>, tensor<f32>) -> !t""",
        30,
    ),
    "polynomials": chain(
        "8xf32",
        """%y_a = pumice.iota {axis = 0} : () -> tensor<8xi32>
           %y_b = pumice.gather %x, %y_a {axis = 0} : (!t, tensor<8xi32>) -> !t
           %y = pumice.polyval %a, %y_b : (!t, !t) -> !t""",
        30,
    ),
    "long_expression": long_sum(30_000),
    "long_shader": long_sum(300_000),
    "constant_predicates": chain(
        "8xf32",
        """%y_a = arith.cmpf true, %x, %x : !t
           %y_b = arith.cmpf false, %x, %x : !t
           %y = arith.xori %y_a, %y_b : tensor<8xi1>""",
        result="tensor<8xi1>",
    ),
    "most_axes": chain(
        "1x" * 14 + "16x16xf32",
        f"%y = pumice.matmul %x, %x {{pumice.schedule = {SPLIT}}} : (!t, !t) -> !t",
    ),
    "product_of_sums": chain(
        f"?xf32, #pumice.sizes<{SUMS}>",
        "%y = pumice.reshape %x : (!t) -> tensor<1xf32>",
        result="tensor<1xf32>",
    ),
    "unbounded": chain("?xf32", "%y = math.exp %x : !t"),
}

for name, text in MODELS.items():
    Path(name).write_text(text)
