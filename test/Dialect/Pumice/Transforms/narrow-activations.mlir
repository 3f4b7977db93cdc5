// RUN: pumice-opt %s --pumice-fuse --pumice-narrow-activations --split-input-file | FileCheck %s

!m = tensor<8x8xf32>
!v = tensor<8xf32>

module attributes {pumice.precision = f16} {
  // CHECK-LABEL: func @between_kernels
  // CHECK: pumice.kernel{{.*}} -> tensor<8x8xf16>
  // CHECK: pumice.softmax {{.*}} : tensor<8x8xf32>
  // CHECK-NEXT: arith.truncf
  // CHECK: pumice.kernel{{.*}} : (tensor<8x8xf16>) -> tensor<8x8xf32>
  // CHECK: arith.extf
  // CHECK-NEXT: pumice.softmax {{.*}} : tensor<8x8xf32>
  func.func @between_kernels(%x: !m) -> !m {
    %0 = pumice.softmax %x {axis = 0} : !m
    %1 = pumice.softmax %0 {axis = 1} : !m
    return %1 : !m
  }

  // CHECK-LABEL: func @statistic
  // CHECK-NOT: f16
  func.func @statistic(%x: !m) -> !v {
    %0 = pumice.reduce sum %x [1] : (!m) -> !v
    %1 = pumice.softmax %0 {axis = 0} : !v
    return %1 : !v
  }

  // CHECK-LABEL: func @around_an_exempt_node
  // CHECK-NOT: f16
  func.func @around_an_exempt_node(%x: !m) -> !m {
    %0 = pumice.softmax %x {axis = 0} : !m
    %1 = pumice.softmax %0 {axis = 1, pumice.keep_f32} : !m
    %2 = pumice.softmax %1 {axis = 0} : !m
    return %2 : !m
  }
}

// -----

// CHECK-LABEL: func @no_precision
// CHECK-NOT: f16
func.func @no_precision(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = pumice.softmax %x {axis = 0} : tensor<8x8xf32>
  %1 = pumice.softmax %0 {axis = 1} : tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}
