// RUN: pumice-opt %s --pumice-set-target=target=nvidia-h100 --pumice-specialize-sizes \
// RUN:   | FileCheck %s --implicit-check-not=variant_of

!rows = tensor<?x1024xf16, #pumice.sizes<s0>>
!few = tensor<?x8xf16, #pumice.sizes<s0>>
module attributes {pumice.dims = [#pumice.dim<"rows", 1, 512>]} {
  // CHECK: func private @large{{.*}}"rows", 1, 1>], pumice.variant_of = @large
  // CHECK: func private @large{{.*}}"rows", 1, 32>], pumice.variant_of = @large
  // CHECK: func private @large{{.*}}"rows", 1, 128>], pumice.variant_of = @large
  func.func @large(%x: !rows, %w: tensor<1024x1024xf16>) -> !rows {
    %0 = pumice.matmul %x, %w : (!rows, tensor<1024x1024xf16>) -> !rows
    return %0 : !rows
  }

  func.func @small(%x: !few, %w: tensor<8x8xf16>) -> !few {
    %0 = pumice.matmul %x, %w : (!few, tensor<8x8xf16>) -> !few
    return %0 : !few
  }
}
