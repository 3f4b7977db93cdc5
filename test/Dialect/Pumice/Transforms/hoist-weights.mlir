// RUN: pumice-opt %s --pumice-hoist-weights | FileCheck %s

!m = tensor<8x8xf32>

// CHECK-LABEL: func @one_init_for_a_chain
func.func @one_init_for_a_chain(%x: !m) -> !m {
  // CHECK-NEXT: %[[W:.*]] = pumice.init
  // CHECK-NEXT:   pumice.weight "w"
  // CHECK-NEXT:   pumice.transpose
  // CHECK-NEXT:   math.sqrt
  // CHECK-NEXT:   pumice.yield
  // CHECK: pumice.matmul %arg0, %[[W]]
  %w = pumice.weight "w" : !m
  %0 = pumice.transpose %w [1, 0] : (!m) -> !m
  %1 = math.sqrt %0 : !m
  %2 = pumice.matmul %x, %1 : (!m, !m) -> !m
  return %2 : !m
}

// CHECK-LABEL: func @broadcast_stays
func.func @broadcast_stays(%x: !m) -> !m {
  // CHECK: %[[B:.*]] = pumice.init -> tensor<8xf32>
  // CHECK: pumice.broadcast %[[B]]
  %b = pumice.weight "b" : tensor<8xf32>
  %0 = arith.negf %b : tensor<8xf32>
  %1 = pumice.broadcast %0 : (tensor<8xf32>) -> !m
  %2 = arith.addf %x, %1 : !m
  return %2 : !m
}

// CHECK-LABEL: func @widening_and_dequantizing_stay
// CHECK-NOT: pumice.init
// CHECK: arith.extf
// CHECK-NOT: pumice.init
// CHECK: pumice.dequantize
func.func @widening_and_dequantizing_stay(%x: !m) -> !m {
  %half = pumice.weight "half" : tensor<8x8xf16>
  %0 = arith.extf %half : tensor<8x8xf16> to !m
  %1 = arith.addf %x, %0 : !m
  %codes = pumice.weight "codes" : tensor<8x4xi8>
  %scales = pumice.weight "scales" : tensor<1x8xf32>
  %2 = pumice.dequantize %codes, %scales {group_size = 8} : (tensor<8x4xi8>, tensor<1x8xf32>) -> !m
  %3 = pumice.matmul %1, %2 {transpose_rhs} : (!m, !m) -> !m
  return %3 : !m
}

// CHECK-LABEL: func @a_grid_of_dimensions_stays
// CHECK-NOT: pumice.init
func.func @a_grid_of_dimensions_stays() -> !m {
  %0 = pumice.custom {source = "", invocations = 1, grid = #pumice.sizes<s0, 1, 1>} : () -> !m
  return %0 : !m
}

// CHECK-LABEL: @masks
// CHECK: %[[DIAGONAL:.*]] = pumice.init -> tensor<1xi32>
// CHECK: pumice.attention {{.*}} position %[[DIAGONAL]] {causal
// CHECK-NEXT: pumice.attention {{.*}} position %[[DIAGONAL]] {causal
// CHECK-NOT: causal
func.func @masks(%x: tensor<1x2x256x8xf32>, %given: tensor<1x1x256x256xf32>) -> tensor<1x2x256x8xf32> {
  %mask = pumice.weight "mask" : tensor<1x1x256x256xf32>
  %bias = pumice.weight "bias" : tensor<1x2x256x256xf32>
  %0 = pumice.attention %x, %x, %x mask %mask {scale = 1.0} : (tensor<1x2x256x8xf32>, tensor<1x2x256x8xf32>, tensor<1x2x256x8xf32>, tensor<1x1x256x256xf32>) -> tensor<1x2x256x8xf32>
  %1 = pumice.attention %0, %x, %x mask %mask {scale = 1.0} : (tensor<1x2x256x8xf32>, tensor<1x2x256x8xf32>, tensor<1x2x256x8xf32>, tensor<1x1x256x256xf32>) -> tensor<1x2x256x8xf32>
  %2 = pumice.attention %1, %x, %x mask %bias {scale = 1.0} : (tensor<1x2x256x8xf32>, tensor<1x2x256x8xf32>, tensor<1x2x256x8xf32>, tensor<1x2x256x256xf32>) -> tensor<1x2x256x8xf32>
  %3 = pumice.attention %2, %x, %x mask %given {scale = 1.0} : (tensor<1x2x256x8xf32>, tensor<1x2x256x8xf32>, tensor<1x2x256x8xf32>, tensor<1x1x256x256xf32>) -> tensor<1x2x256x8xf32>
  return %3 : tensor<1x2x256x8xf32>
}
