// RUN: pumice-opt %s --split-input-file --pumice-multiply-bytes | FileCheck %s

// The activations' zero point meets the sums of the weights' columns.
// CHECK-LABEL: @dequantized
// CHECK-SAME:  %[[X:.*]]: tensor<4x8xi8>, %{{.*}}: tensor<8x2xi8>
// CHECK:       %[[SIGNED:.*]] = arith.xori %[[X]]
// CHECK:       pumice.reduce sum {{.*}} -> tensor<2xi32>
// CHECK-NOT:   pumice.reduce
// CHECK:       %[[SUMS:.*]] = pumice.matmul %[[SIGNED]], {{.*}} (tensor<4x8xi8>, tensor<2x8xi8>) -> tensor<4x2xi32>
// CHECK:       %[[EXACT:.*]] = arith.subi %[[SUMS]]
// CHECK:       %[[FLOATS:.*]] = arith.sitofp %[[EXACT]]
// CHECK:       arith.mulf %[[FLOATS]]
func.func @dequantized(%x: tensor<4x8xi8>, %w: tensor<8x2xi8>, %scales: tensor<2xf32>) -> tensor<4x2xf32> {
  %zero = arith.constant dense<100> : tensor<4x8xi32>
  %wide = arith.extui %x : tensor<4x8xi8> to tensor<4x8xi32>
  %centred = arith.subi %wide, %zero : tensor<4x8xi32>
  %a = arith.sitofp %centred : tensor<4x8xi32> to tensor<4x8xf32>
  %steps = arith.sitofp %w : tensor<8x2xi8> to tensor<8x2xf32>
  %each = pumice.broadcast %scales : (tensor<2xf32>) -> tensor<8x2xf32>
  %b = arith.mulf %steps, %each : tensor<8x2xf32>
  %y = pumice.matmul %a, %b : (tensor<4x8xf32>, tensor<8x2xf32>) -> tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @scales_along_k
// CHECK:       pumice.matmul {{.*}} -> tensor<4x4xf32>
func.func @scales_along_k(%x: tensor<4x8xi8>, %scales: tensor<8xf32>) -> tensor<4x4xf32> {
  %steps = arith.sitofp %x : tensor<4x8xi8> to tensor<4x8xf32>
  %each = pumice.broadcast %scales : (tensor<8xf32>) -> tensor<4x8xf32>
  %a = arith.mulf %steps, %each : tensor<4x8xf32>
  %y = pumice.matmul %a, %a {transpose_rhs} : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

// CHECK-LABEL: @sums_that_could_overflow
// CHECK:       pumice.matmul {{.*}} -> tensor<1x1xf32>
func.func @sums_that_could_overflow(%x: tensor<1x131072xi8>) -> tensor<1x1xf32> {
  %a = arith.sitofp %x : tensor<1x131072xi8> to tensor<1x131072xf32>
  %y = pumice.matmul %a, %a {transpose_rhs} : (tensor<1x131072xf32>, tensor<1x131072xf32>) -> tensor<1x1xf32>
  return %y : tensor<1x1xf32>
}

// -----

// CHECK-LABEL: @rows_of_floats
// CHECK:       %[[CODES:[^,]*]], %{{.*}} = pumice.quantize %arg0
// CHECK:       pumice.matmul %[[CODES]], {{.*}} -> tensor<4x2xi32>
func.func @rows_of_floats(%x: tensor<4x8xf16>, %w: tensor<2x8xi8>) -> tensor<4x2xf16> {
  %b = arith.sitofp %w : tensor<2x8xi8> to tensor<2x8xf16>
  %y = pumice.matmul %x, %b {transpose_rhs, quantize_lhs} : (tensor<4x8xf16>, tensor<2x8xf16>) -> tensor<4x2xf16>
  return %y : tensor<4x2xf16>
}
