// A linear layer with 4-bit weights. A byte holds two codes, the first in its low nibble, and a
// weight is (code - 8) times its group's scale. The first output's codes are 0 to 7; the
// second's are all 9.
//
// $ pumice compile examples/quantized_linear.mlir -o linear.pumice
// $ pumice-run linear.pumice --input 'x=1x8xf32=1 2 3 4 5 6 7 8'
// y=1x2xf32=-150 36

func.func @main(%x: tensor<1x8xf32> {pumice.name = "x"}) -> (tensor<1x2xf32> {pumice.name = "y"}) {
  %codes = arith.constant dense<[[0x10, 0x32, 0x54, 0x76],
                                 [0x99, 0x99, 0x99, 0x99]]> : tensor<2x4xi8>
  // A row for each group of four inputs, and a column for each output.
  %scales = arith.constant dense<[[0.5, 1.0], [2.0, 1.0]]> : tensor<2x2xf32>
  %y = pumice.quantized_linear %x, %codes, %scales {group_size = 4}
      : (tensor<1x8xf32>, tensor<2x4xi8>, tensor<2x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
