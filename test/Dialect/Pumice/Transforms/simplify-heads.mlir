// RUN: pumice-opt %s --pumice-simplify-heads | FileCheck %s

!heads = tensor<1x4x5x8xf16>
!groups = tensor<1x2x1x5x8xf16>

// CHECK-LABEL: func @repeated_heads_become_groups
// CHECK-NOT: pumice.broadcast
// CHECK: pumice.attention {{.*}}(tensor<1x4x5x8xf16>, tensor<1x2x5x8xf16>, tensor<1x2x5x8xf16>)
func.func @repeated_heads_become_groups(%q: !heads, %k: !groups) -> !heads {
  %0 = pumice.broadcast %k : (!groups) -> tensor<1x2x2x5x8xf16>
  %1 = pumice.reshape %0 : (tensor<1x2x2x5x8xf16>) -> !heads
  %2 = pumice.attention %q, %1, %1 {scale = 1.0} : (!heads, !heads, !heads) -> !heads
  return %2 : !heads
}

// CHECK-LABEL: func @keys_transposed_there_and_back
// CHECK-NOT: pumice.transpose
// CHECK: pumice.attention {{.*}}(tensor<1x4x5x8xf16>, tensor<1x2x5x8xf16>, tensor<1x2x5x8xf16>)
func.func @keys_transposed_there_and_back(%q: !heads, %k: !groups) -> !heads {
  %0 = pumice.broadcast %k : (!groups) -> tensor<1x2x2x5x8xf16>
  %v = pumice.reshape %0 : (tensor<1x2x2x5x8xf16>) -> !heads
  %1 = pumice.reshape %0 : (tensor<1x2x2x5x8xf16>) -> tensor<4x5x8xf16>
  %2 = pumice.transpose %1 [0, 2, 1] : (tensor<4x5x8xf16>) -> tensor<4x8x5xf16>
  %3 = pumice.reshape %2 : (tensor<4x8x5xf16>) -> tensor<1x4x8x5xf16>
  %4 = pumice.transpose %3 [0, 1, 3, 2] : (tensor<1x4x8x5xf16>) -> !heads
  %5 = pumice.attention %q, %4, %v {scale = 1.0} : (!heads, !heads, !heads) -> !heads
  return %5 : !heads
}

// Here the heads that share their keys are not neighbours.
// CHECK-LABEL: func @tiled_heads_do_not
// CHECK: pumice.broadcast
func.func @tiled_heads_do_not(%q: !heads, %k: tensor<1x1x2x5x8xf16>) -> !heads {
  %0 = pumice.broadcast %k : (tensor<1x1x2x5x8xf16>) -> tensor<1x2x2x5x8xf16>
  %1 = pumice.reshape %0 : (tensor<1x2x2x5x8xf16>) -> !heads
  %2 = pumice.attention %q, %1, %1 {scale = 1.0} : (!heads, !heads, !heads) -> !heads
  return %2 : !heads
}

!pairs = tensor<1x4x5x4x2xf16>
!halves = tensor<1x4x5x2x4xf16>

// CHECK-LABEL: func @equal_shuffles_cancel
// CHECK-NOT: pumice.transpose
// CHECK: pumice.attention
func.func @equal_shuffles_cancel(%x: !pairs, %v: !heads) -> !heads {
  %0 = pumice.transpose %x [0, 1, 2, 4, 3] : (!pairs) -> !halves
  %1 = pumice.reshape %0 : (!halves) -> !heads
  %2 = pumice.attention %1, %1, %v {scale = 1.0} : (!heads, !heads, !heads) -> !heads
  return %2 : !heads
}

// CHECK-LABEL: func @opposite_shuffles_do_not
// CHECK-COUNT-2: pumice.transpose
func.func @opposite_shuffles_do_not(%q: !pairs, %k: !halves, %v: !heads) -> !heads {
  %0 = pumice.transpose %q [0, 1, 2, 4, 3] : (!pairs) -> !halves
  %1 = pumice.reshape %0 : (!halves) -> !heads
  %2 = pumice.transpose %k [0, 1, 2, 4, 3] : (!halves) -> !pairs
  %3 = pumice.reshape %2 : (!pairs) -> !heads
  %4 = pumice.attention %1, %3, %v {scale = 1.0} : (!heads, !heads, !heads) -> !heads
  return %4 : !heads
}
