// RUN: pumice-opt %s --pumice-decompose --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @dense
func.func @dense(%x: tensor<2x8xf16>, %w: tensor<8x4xf16>, %b: tensor<4xf32>) -> tensor<2x4xf16> {
  // An f32 bias meets f32 sums.
  // CHECK: %[[SUMS:.*]] = pumice.matmul %arg0, %arg1 {{.*}} -> tensor<2x4xf32>
  // CHECK: %[[BIAS:.*]] = pumice.broadcast %arg2
  // CHECK: %[[BIASED:.*]] = arith.addf %[[SUMS]], %[[BIAS]]
  // CHECK: %[[Y:.*]] = pumice.activation gelu %[[BIASED]]
  // CHECK: arith.truncf %[[Y]]
  %0 = pumice.dense gelu %x, %w, %b
      : (tensor<2x8xf16>, tensor<8x4xf16>, tensor<4xf32>) -> tensor<2x4xf16>
  return %0 : tensor<2x4xf16>
}

// CHECK-LABEL: func @quantized
func.func @quantized(%x: tensor<2x3x8xf32>, %w: tensor<5x4xi8>, %s: tensor<2x5xf32>)
    -> tensor<2x3x5xf32> {
  // CHECK: %[[W:.*]] = pumice.dequantize %arg1, %arg2 {{.*}} -> tensor<5x8xf32>
  // CHECK: pumice.matmul %{{.*}}, %[[W]] {transpose_rhs} {{.*}} -> tensor<6x5xf32>
  %0 = pumice.quantized_linear %x, %w, %s {group_size = 4}
      : (tensor<2x3x8xf32>, tensor<5x4xi8>, tensor<2x5xf32>) -> tensor<2x3x5xf32>
  return %0 : tensor<2x3x5xf32>
}

!image = tensor<1x6x6x8xf32>

// CHECK-LABEL: func @conv
func.func @conv(%x: !image, %w: tensor<8x3x3x8xf32>) -> !image {
  // CHECK: %[[PADDED:.*]] = pumice.pad %arg0 low [0, 1, 1, 0] high [0, 1, 1, 0]
  // CHECK: pumice.windows %[[PADDED]] {{.*}} -> tensor<1x6x6x3x3x8xf32>
  // CHECK: pumice.matmul {{.*}}pumice.schedule = #pumice.small_batch
  // CHECK-SAME: (tensor<36x72xf32>, tensor<8x72xf32>) -> tensor<36x8xf32>
  %0 = pumice.conv %x, %w {channels_last, padding = array<i64: 1, 1, 1, 1>,
                           pumice.schedule = #pumice.small_batch<invocations = 64, vector = 1>}
      : (!image, tensor<8x3x3x8xf32>) -> !image
  return %0 : !image
}

// CHECK-LABEL: func @groups_are_a_batch
func.func @groups_are_a_batch(%x: !image, %w: tensor<32x1x1x4xf32>) -> tensor<1x6x6x32xf32> {
  // CHECK: pumice.matmul {{.*}} (tensor<2x36x4xf32>, tensor<2x16x4xf32>) -> tensor<2x36x16xf32>
  %0 = pumice.conv %x, %w {channels_last, groups = 2} : (!image, tensor<32x1x1x4xf32>) -> tensor<1x6x6x32xf32>
  return %0 : tensor<1x6x6x32xf32>
}

// CHECK-LABEL: func @narrow_groups_are_summed
func.func @narrow_groups_are_summed(%x: !image, %w: tensor<8x1x1x4xf32>) -> !image {
  // CHECK: pumice.reduce sum {{.*}} [3, 4, 5] : (tensor<1x6x6x1x1x4x8xf32>)
  %0 = pumice.conv %x, %w {channels_last, groups = 2} : (!image, tensor<8x1x1x4xf32>) -> !image
  return %0 : !image
}

// CHECK-LABEL: func @depthwise
func.func @depthwise(%x: !image, %w: tensor<8x3x3x1xf32>) -> tensor<1x4x4x8xf32> {
  // CHECK: %[[TERMS:.*]] = arith.mulf
  // CHECK: pumice.reduce sum %[[TERMS]] [3, 4]
  %0 = pumice.conv %x, %w {channels_last, groups = 8}
      : (!image, tensor<8x3x3x1xf32>) -> tensor<1x4x4x8xf32>
  return %0 : tensor<1x4x4x8xf32>
}

// CHECK-LABEL: func @max_pads_with_minus_infinity
func.func @max_pads_with_minus_infinity(%x: !image) -> !image {
  // CHECK: pumice.pad {{.*}} {value = 0xFF800000 : f32}
  // CHECK: pumice.reduce max %{{.*}} [3, 4]
  %0 = pumice.pool max %x {channels_last, window = array<i64: 3, 3>, padding = array<i64: 1, 1, 1, 1>}
      : (!image) -> !image
  return %0 : !image
}

// CHECK-LABEL: func @average_leaves_padding_out
func.func @average_leaves_padding_out(%x: !image) -> !image {
  // CHECK: %[[MEAN:.*]] = pumice.reduce mean {{.*}} -> tensor<1x6x6x8xf32>
  // CHECK: pumice.reduce mean {{.*}} -> tensor<1x6x6x1xf32>
  // CHECK: arith.divf %[[MEAN]],
  %0 = pumice.pool average %x
      {channels_last, window = array<i64: 3, 3>, padding = array<i64: 1, 1, 1, 1>}
      : (!image) -> !image
  return %0 : !image
}

// -----

func.func @channels_first(%x: tensor<1x2x4xf32>) {
  // expected-error @+1 {{needs pumice-channels-last to have run}}
  %0 = pumice.pool max %x {window = array<i64: 2>} : (tensor<1x2x4xf32>) -> tensor<1x2x3xf32>
  return
}
