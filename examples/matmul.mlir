// A batch of two matrices, each times one shared matrix.
//
// $ pumice compile examples/matmul.mlir -o matmul.pumice
// $ pumice-run matmul.pumice --input 'a=2x1x3xf32=1 2 3 4 5 6' --input 'b=3x2xf32=1 0 0 1 1 1'
// c=2x1x2xf32=4 5 10 11

func.func @main(%a: tensor<2x1x3xf32> {pumice.name = "a"}, %b: tensor<3x2xf32> {pumice.name = "b"})
    -> (tensor<2x1x2xf32> {pumice.name = "c"}) {
  %c = pumice.matmul %a, %b : (tensor<2x1x3xf32>, tensor<3x2xf32>) -> tensor<2x1x2xf32>
  return %c : tensor<2x1x2xf32>
}
