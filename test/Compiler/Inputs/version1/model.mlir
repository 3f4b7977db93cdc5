!rows = tensor<?x2xf32, #pumice.sizes<s0>>

module attributes {
  pumice.version = 1,
  pumice.dims = [#pumice.dim<"rows", 1, 4>],
  pumice.metadata = {author = "version 1"}
} {
  func.func @main(%x: !rows {pumice.name = "x"}) -> (!rows {pumice.name = "y"}) {
    %w = arith.constant dense<[[1.0, 0.0], [1.0, -1.0]]> : tensor<2x2xf32>
    %y = pumice.dense relu %x, %w : (!rows, tensor<2x2xf32>) -> !rows
    return %y : !rows
  }
}
