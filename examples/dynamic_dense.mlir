// One f16 dense layer for any number of rows up to 512, on cooperative matrices where the
// device has them. `s0` is the first of `pumice.dims`.
//
// $ pumice compile examples/dynamic_dense.mlir -o dense.pumice
// $ pumice-run dense.pumice --input 'x=1x64xf16=1'
// y=1x16xf16=8 8 8 8 8 8 8 8 8 8 8 8 8 8 8 8
// $ pumice-run dense.pumice --input 'x=300x64xf16=2' --expect 'y=300x16xf16=16' --output y=@y.npy

!x = tensor<?x64xf16, #pumice.sizes<s0>>
!y = tensor<?x16xf16, #pumice.sizes<s0>>

module attributes {pumice.dims = [#pumice.dim<"rows", 1, 512>]} {
  func.func @main(%x: !x {pumice.name = "x"}) -> (!y {pumice.name = "y"}) {
    %w = arith.constant dense<0.125> : tensor<64x16xf16>
    %y = pumice.dense relu %x, %w : (!x, tensor<64x16xf16>) -> !y
    return %y : !y
  }
}
