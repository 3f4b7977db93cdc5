// RUN: pumice-opt %s --pumice-fold-batch-norm | FileCheck %s --implicit-check-not=pumice.batch_norm

!image = tensor<1x4x8x8xf32>
!filters = tensor<4x4x1x1xf32>
!c = tensor<4xf32>

// CHECK-LABEL: func @conv
func.func @conv(%x: !image, %scale: !c, %bias: !c, %mean: !c, %variance: !c) -> !image {
  // CHECK: %[[W:.*]] = pumice.weight "w"
  // CHECK: %[[SUM:.*]] = arith.addf %arg4,
  // CHECK: %[[DEVIATION:.*]] = math.sqrt %[[SUM]]
  // CHECK: %[[FACTOR:.*]] = arith.divf %arg1, %[[DEVIATION]]
  // CHECK: %[[MOVED:.*]] = arith.mulf %arg3, %[[FACTOR]]
  // CHECK: %[[SHIFT:.*]] = arith.subf %arg2, %[[MOVED]]
  // CHECK: pumice.reshape %[[FACTOR]] {{.*}} -> tensor<4x1x1x1xf32>
  // CHECK: %[[SCALED:.*]] = arith.mulf %[[W]],
  // CHECK: %[[Y:.*]] = pumice.conv %arg0, %[[SCALED]], %[[SHIFT]]
  // CHECK-NEXT: return %[[Y]]
  %w = pumice.weight "w" : !filters
  %0 = pumice.conv %x, %w : (!image, !filters) -> !image
  %1 = pumice.batch_norm %0, %scale, %bias, %mean, %variance {epsilon = 1.0e-5}
      : (!image, !c, !c, !c, !c) -> !image
  return %1 : !image
}

// CHECK-LABEL: func @dense_with_bias
func.func @dense_with_bias(%x: tensor<2x8xf32>, %c: !c) -> tensor<2x4xf32> {
  // CHECK: %[[B:.*]] = pumice.weight "b"
  // CHECK: %[[SCALED:.*]] = arith.mulf %[[B]],
  // CHECK: %[[SHIFT:.*]] = arith.addf %[[SCALED]],
  // CHECK: %[[Y:.*]] = pumice.dense %arg0, %{{.*}}, %[[SHIFT]]
  // CHECK-NEXT: return %[[Y]]
  %w = pumice.weight "w" : tensor<8x4xf32>
  %b = pumice.weight "b" : !c
  %0 = pumice.dense %x, %w, %b : (tensor<2x8xf32>, tensor<8x4xf32>, !c) -> tensor<2x4xf32>
  %1 = pumice.batch_norm %0, %c, %c, %c, %c {epsilon = 1.0e-5}
      : (tensor<2x4xf32>, !c, !c, !c, !c) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// CHECK-LABEL: func @activation_between
func.func @activation_between(%x: tensor<2x8xf32>, %c: !c) -> tensor<2x4xf32> {
  // CHECK: %[[W:.*]] = pumice.weight "w"
  // CHECK: %[[DENSE:.*]] = pumice.dense relu %arg0, %[[W]] :
  // CHECK: %[[SCALED:.*]] = arith.mulf %[[DENSE]],
  // CHECK: arith.addf %[[SCALED]],
  %w = pumice.weight "w" : tensor<8x4xf32>
  %0 = pumice.dense relu %x, %w : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  %1 = pumice.batch_norm %0, %c, %c, %c, %c {epsilon = 1.0e-5}
      : (tensor<2x4xf32>, !c, !c, !c, !c) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// CHECK-LABEL: func @shared_conv
func.func @shared_conv(%x: !image, %c: !c) -> (!image, !image) {
  // CHECK: %[[CONV:.*]] = pumice.conv
  // CHECK-NOT: pumice.conv
  // CHECK: arith.mulf %[[CONV]],
  %w = pumice.weight "w" : !filters
  %0 = pumice.conv %x, %w : (!image, !filters) -> !image
  %1 = pumice.batch_norm %0, %c, %c, %c, %c {epsilon = 1.0e-5} : (!image, !c, !c, !c, !c) -> !image
  return %0, %1 : !image, !image
}
