// RUN: pumice-opt %s --pumice-merge-projections | FileCheck %s --implicit-check-not=pumice.matmul

!m = tensor<8x8xf32>

// CHECK-LABEL: func @side_by_side
// CHECK: pumice.concat {{.*}} -> tensor<8x16xf32>
// CHECK: pumice.matmul
// CHECK: pumice.slice {{.*}} starts [0, 0] steps [1, 1]
// CHECK: pumice.slice {{.*}} starts [0, 8] steps [1, 1]
func.func @side_by_side(%x: !m) -> (!m, !m) {
  %a = pumice.weight "a" : !m
  %0 = pumice.matmul %x, %a : (!m, !m) -> !m
  %b = pumice.weight "b" : !m
  %1 = pumice.matmul %x, %b : (!m, !m) -> !m
  return %0, %1 : !m, !m
}

// CHECK-LABEL: func @gated
// CHECK: pumice.concat {{.*}} -> tensor<8x8x2xf32>
// CHECK: pumice.matmul
// CHECK: pumice.slice {{.*}} starts [0, 0] steps [1, 2]
// CHECK: pumice.slice {{.*}} starts [0, 1] steps [1, 2]
func.func @gated(%x: !m) -> !m {
  %a = pumice.weight "a" : !m
  %b = pumice.weight "b" : !m
  %0 = pumice.matmul %x, %a : (!m, !m) -> !m
  %1 = pumice.matmul %x, %b : (!m, !m) -> !m
  %2 = pumice.activation silu %0 : !m
  %3 = arith.mulf %2, %1 : !m
  return %3 : !m
}

// CHECK-LABEL: func @rotated
// CHECK: pumice.transpose
// CHECK: pumice.matmul
// CHECK: pumice.rotary {{.*}} {interleaved}
// CHECK: pumice.transpose
func.func @rotated(%x: !m, %angle: tensor<4xf32>) -> !m {
  %a = pumice.weight "a" : !m
  %0 = pumice.matmul %x, %a : (!m, !m) -> !m
  %1 = pumice.rotary %0, %angle, %angle : (!m, tensor<4xf32>, tensor<4xf32>) -> !m
  return %1 : !m
}

// CHECK-LABEL: func @joined_and_gated
// CHECK: pumice.concat {{.*}} -> tensor<8x8x2xf32>
// CHECK: pumice.matmul
// CHECK: pumice.slice {{.*}} starts [0, 0] steps [1, 2]
// CHECK: pumice.slice {{.*}} starts [0, 1] steps [1, 2]
func.func @joined_and_gated(%x: !m) -> !m {
  %a = pumice.weight "joined" : tensor<8x16xf32>
  %0 = pumice.matmul %x, %a : (!m, tensor<8x16xf32>) -> tensor<8x16xf32>
  %1 = pumice.slice %0 starts [0, 8] steps [1, 1] : (tensor<8x16xf32>) -> !m
  %2 = pumice.slice %0 starts [0, 0] steps [1, 1] : (tensor<8x16xf32>) -> !m
  %3 = arith.mulf %1, %2 : !m
  return %3 : !m
}

// CHECK-LABEL: func @joined_and_in_order
// CHECK-NOT: pumice.concat
// CHECK: pumice.matmul
func.func @joined_and_in_order(%x: !m) -> (!m, !m) {
  %a = pumice.weight "joined" : tensor<8x16xf32>
  %0 = pumice.matmul %x, %a : (!m, tensor<8x16xf32>) -> tensor<8x16xf32>
  %1 = pumice.slice %0 starts [0, 8] steps [1, 1] : (tensor<8x16xf32>) -> !m
  %2 = pumice.slice %0 starts [0, 0] steps [1, 1] : (tensor<8x16xf32>) -> !m
  return %1, %2 : !m, !m
}

// CHECK-LABEL: func @no_weights
// CHECK-COUNT-2: pumice.matmul
func.func @no_weights(%x: !m, %a: !m, %b: !m) -> (!m, !m) {
  %0 = pumice.matmul %x, %a : (!m, !m) -> !m
  %1 = pumice.matmul %x, %b : (!m, !m) -> !m
  return %0, %1 : !m, !m
}
