// RUN: pumice-opt %s --pumice-regularize | FileCheck %s

// CHECK-LABEL: func @batch_joins_rows
func.func @batch_joins_rows(%x: tensor<3x5x8xf32>, %w: tensor<8x4xf32>) -> tensor<3x5x4xf32> {
  // CHECK: pumice.matmul {{.*}} (tensor<15x8xf32>, tensor<8x4xf32>) -> tensor<15x4xf32>
  // CHECK-NEXT: pumice.reshape {{.*}} -> tensor<3x5x4xf32>
  %0 = pumice.matmul %x, %w : (tensor<3x5x8xf32>, tensor<8x4xf32>) -> tensor<3x5x4xf32>
  return %0 : tensor<3x5x4xf32>
}

// CHECK-LABEL: func @odd_rows_read_often
func.func @odd_rows_read_often(%x: tensor<4096x4095xf16>, %w: tensor<4095x4096xf16>)
    -> tensor<4096x4096xf16> {
  // CHECK: %[[PADDED:.*]] = pumice.pad %arg0 low [0, 0] high [0, 1]
  // CHECK: %[[COPY:.*]] = pumice.materialize %[[PADDED]]
  // CHECK: %[[W:.*]] = pumice.pad %arg1 low [0, 0] high [1, 0]
  // CHECK: pumice.matmul %[[COPY]], %[[W]]
  %0 = pumice.matmul %x, %w : (tensor<4096x4095xf16>, tensor<4095x4096xf16>) -> tensor<4096x4096xf16>
  return %0 : tensor<4096x4096xf16>
}

// CHECK-LABEL: func @odd_rows_read_seldom
func.func @odd_rows_read_seldom(%x: tensor<8x7xf16>, %w: tensor<7x9xf16>) -> tensor<8x9xf16> {
  // CHECK-NEXT: pumice.matmul %arg0, %arg1
  %0 = pumice.matmul %x, %w : (tensor<8x7xf16>, tensor<7x9xf16>) -> tensor<8x9xf16>
  return %0 : tensor<8x9xf16>
}

// CHECK-LABEL: func @long_mean
func.func @long_mean(%x: tensor<2x1000003xf16>) -> tensor<2xf16> {
  // CHECK: %[[PARTS:.*]] = pumice.reduce sum %{{.*}} [2] {{.*}}xf32>
  // CHECK: %[[TOTAL:.*]] = pumice.reduce sum %[[PARTS]] [1]
  // CHECK: arith.divf %[[TOTAL]],
  %0 = pumice.reduce mean %x [1] : (tensor<2x1000003xf16>) -> tensor<2xf16>
  return %0 : tensor<2xf16>
}

// CHECK-LABEL: func @long_max
func.func @long_max(%x: tensor<1000003xf32>) -> tensor<f32> {
  // CHECK: pumice.pad {{.*}} {value = 0xFF800000 : f32}
  // CHECK-COUNT-2: pumice.reduce max
  %0 = pumice.reduce max %x [0] : (tensor<1000003xf32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @many_long_rows
func.func @many_long_rows(%x: tensor<8192x100000xf32>) -> tensor<8192xf32> {
  // CHECK-NEXT: pumice.reduce sum %arg0 [1]
  // CHECK-NEXT: return
  %0 = pumice.reduce sum %x [1] : (tensor<8192x100000xf32>) -> tensor<8192xf32>
  return %0 : tensor<8192xf32>
}
