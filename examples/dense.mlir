// relu(x @ w + bias), in one dispatch.
//
// $ pumice compile examples/dense.mlir -o dense.pumice
// $ pumice-run dense.pumice --input 'x=2x2xf32=1 2 3 4'
// y=2x3xf32=1.5 0 4 3.5 0 8

func.func @main(%x: tensor<2x2xf32> {pumice.name = "x"}) -> (tensor<2x3xf32> {pumice.name = "y"}) {
  %w = arith.constant dense<[[1.0, 0.0, 1.0], [0.0, -1.0, 1.0]]> : tensor<2x3xf32>
  %bias = arith.constant dense<[0.5, 1.0, 1.0]> : tensor<3xf32>
  %y = pumice.dense relu %x, %w, %bias
      : (tensor<2x2xf32>, tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
