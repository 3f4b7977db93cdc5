// x^3 - 2x + 1 at each point, by Horner's rule.
//
// $ pumice compile examples/polyval.mlir -o polyval.pumice
// $ pumice-run polyval.pumice --input 'x=3xf32=-2 0 3'
// y=3xf32=-3 1 22

func.func @main(%x: tensor<3xf32> {pumice.name = "x"}) -> (tensor<3xf32> {pumice.name = "y"}) {
  %coefficients = arith.constant dense<[1.0, 0.0, -2.0, 1.0]> : tensor<4xf32>
  %y = pumice.polyval %x, %coefficients : (tensor<3xf32>, tensor<4xf32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}
