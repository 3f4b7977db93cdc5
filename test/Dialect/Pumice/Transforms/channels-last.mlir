// RUN: pumice-opt %s --pumice-channels-last | FileCheck %s

!image = tensor<1x8x6x6xf32>
!filters = tensor<8x8x1x1xf32>

// CHECK-LABEL: func @transposes_only_at_the_ends
func.func @transposes_only_at_the_ends(%x: !image, %w: !filters) -> tensor<1x16x4x4xf32> {
  // CHECK: pumice.transpose %arg0 [0, 2, 3, 1]
  // CHECK: pumice.materialize
  // CHECK: pumice.conv {{.*}} {channels_last} {{.*}} -> tensor<1x6x6x8xf32>
  // CHECK-NEXT: pumice.activation relu {{.*}} : tensor<1x6x6x8xf32>
  // CHECK-NEXT: pumice.concat {{.*}} {axis = 3 : i64}
  // CHECK-NEXT: pumice.pad {{.*}} low [0, 1, 2, 0] high [0, 1, 0, 0]
  // CHECK-NEXT: pumice.pool max {{.*}}channels_last{{.*}} -> tensor<1x4x4x16xf32>
  // CHECK-NEXT: pumice.transpose {{.*}} [0, 3, 1, 2]
  // CHECK-NEXT: return
  %0 = pumice.conv %x, %w : (!image, !filters) -> !image
  %1 = pumice.activation relu %0 : !image
  %2 = pumice.concat %0, %1 {axis = 1} : (!image, !image) -> tensor<1x16x6x6xf32>
  %3 = pumice.pad %2 low [0, 0, 1, 2] high [0, 0, 1, 0]
      : (tensor<1x16x6x6xf32>) -> tensor<1x16x8x8xf32>
  %4 = pumice.pool max %3 {window = array<i64: 2, 2>, strides = array<i64: 2, 2>}
      : (tensor<1x16x8x8xf32>) -> tensor<1x16x4x4xf32>
  return %4 : tensor<1x16x4x4xf32>
}

// CHECK-LABEL: func @three_channels_become_four
func.func @three_channels_become_four(%x: tensor<1x3x6x6xf32>, %w: tensor<8x3x1x1xf32>) -> !image {
  // CHECK: pumice.conv {{.*}} : (tensor<1x6x6x4xf32>, tensor<8x1x1x4xf32>)
  %0 = pumice.conv %x, %w : (tensor<1x3x6x6xf32>, tensor<8x3x1x1xf32>) -> !image
  return %0 : !image
}

// CHECK-LABEL: func @no_convolution
func.func @no_convolution(%x: !image) -> !image {
  // CHECK-NEXT: pumice.activation relu %arg0
  // CHECK-NEXT: return
  %0 = pumice.activation relu %x : !image
  return %0 : !image
}

// CHECK-LABEL: func @groups_of_channels
func.func @groups_of_channels(%x: !image, %w: !filters) -> tensor<1x2x6x6xf32> {
  // CHECK: pumice.conv
  // CHECK-NEXT: pumice.reshape {{.*}} -> tensor<1x6x6x2x4xf32>
  // CHECK-NEXT: pumice.transpose {{.*}} [0, 1, 2, 4, 3]
  // CHECK-NEXT: pumice.activation relu {{.*}} : tensor<1x6x6x4x2xf32>
  // CHECK-NEXT: pumice.reduce sum {{.*}} [3] {{.*}} -> tensor<1x6x6x2xf32>
  %0 = pumice.conv %x, %w : (!image, !filters) -> !image
  %1 = pumice.reshape %0 : (!image) -> tensor<1x2x4x6x6xf32>
  %2 = pumice.transpose %1 [0, 2, 1, 3, 4] : (tensor<1x2x4x6x6xf32>) -> tensor<1x4x2x6x6xf32>
  %3 = pumice.activation relu %2 : tensor<1x4x2x6x6xf32>
  %4 = pumice.reduce sum %3 [1] : (tensor<1x4x2x6x6xf32>) -> tensor<1x2x6x6xf32>
  return %4 : tensor<1x2x6x6xf32>
}
