// A Sobel filter, which finds vertical edges, over a 3x4 image padded at top and bottom.
//
// $ pumice compile examples/conv.mlir -o conv.pumice
// $ pumice-run conv.pumice --input 'image=1x1x3x4xf32=0 0 1 3  0 0 1 3  0 0 1 3'
// edges=1x1x3x2xf32=3 9 4 12 3 9

func.func @main(%image: tensor<1x1x3x4xf32> {pumice.name = "image"})
    -> (tensor<1x1x3x2xf32> {pumice.name = "edges"}) {
  %sobel = arith.constant dense<[[[[-1.0, 0.0, 1.0],
                                   [-2.0, 0.0, 2.0],
                                   [-1.0, 0.0, 1.0]]]]> : tensor<1x1x3x3xf32>
  %edges = pumice.conv %image, %sobel {padding = array<i64: 1, 0, 1, 0>}
      : (tensor<1x1x3x4xf32>, tensor<1x1x3x3xf32>) -> tensor<1x1x3x2xf32>
  return %edges : tensor<1x1x3x2xf32>
}
