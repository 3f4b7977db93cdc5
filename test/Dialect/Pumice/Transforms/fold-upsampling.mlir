// RUN: pumice-opt %s --pumice-fold-upsampling | FileCheck %s

// Four phases of 2x2 taps over the small image, in place of 3x3 over the large.
// CHECK-LABEL: @doubled
// CHECK: pumice.conv %arg0, {{.*}} (tensor<1x8x4x4xf32>, tensor<32x8x2x2xf32>)
func.func @doubled(%x: tensor<1x8x4x4xf32>) -> tensor<1x8x8x8xf32> {
  %w = pumice.weight "w" : tensor<8x8x3x3xf32>
  %0 = pumice.reshape %x : (tensor<1x8x4x4xf32>) -> tensor<1x8x4x1x4x1xf32>
  %1 = pumice.broadcast %0 : (tensor<1x8x4x1x4x1xf32>) -> tensor<1x8x4x2x4x2xf32>
  %2 = pumice.reshape %1 : (tensor<1x8x4x2x4x2xf32>) -> tensor<1x8x8x8xf32>
  %3 = pumice.conv %2, %w {padding = array<i64: 1, 1, 1, 1>}
      : (tensor<1x8x8x8xf32>, tensor<8x8x3x3xf32>) -> tensor<1x8x8x8xf32>
  return %3 : tensor<1x8x8x8xf32>
}

// These views tile the image, and so repeat no pixel beside itself.
// CHECK-LABEL: @tiled
// CHECK: pumice.conv {{.*}} (tensor<1x8x8x8xf32>, tensor<8x8x3x3xf32>)
func.func @tiled(%x: tensor<1x8x4x4xf32>) -> tensor<1x8x8x8xf32> {
  %w = pumice.weight "w" : tensor<8x8x3x3xf32>
  %0 = pumice.reshape %x : (tensor<1x8x4x4xf32>) -> tensor<1x8x1x4x1x4xf32>
  %1 = pumice.broadcast %0 : (tensor<1x8x1x4x1x4xf32>) -> tensor<1x8x2x4x2x4xf32>
  %2 = pumice.reshape %1 : (tensor<1x8x2x4x2x4xf32>) -> tensor<1x8x8x8xf32>
  %3 = pumice.conv %2, %w {padding = array<i64: 1, 1, 1, 1>}
      : (tensor<1x8x8x8xf32>, tensor<8x8x3x3xf32>) -> tensor<1x8x8x8xf32>
  return %3 : tensor<1x8x8x8xf32>
}
