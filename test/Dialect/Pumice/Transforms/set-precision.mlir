// RUN: pumice-opt %s --pumice-set-precision=precision=f16 | FileCheck %s -DT=f16
// RUN: pumice-opt %s --pumice-set-precision=precision=bf16 | FileCheck %s -DT=bf16
// RUN: pumice-opt %s --pumice-set-precision='precision=f16 keep-f32=head/*' \
// RUN:   | FileCheck %s --check-prefix=KEEP
// RUN: pumice-opt %s -o %t && pumice-opt %s --pumice-set-precision=precision=f32 | diff - %t

// RUN: not pumice-opt %s --pumice-set-precision=precision=f8 2>&1 | FileCheck %s --check-prefix=TYPE
// TYPE: error: expected a precision of f32, f16 or bf16, found 'f8'
// RUN: not pumice-opt %s --pumice-set-precision='precision=f16 keep-f32=tail' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNMATCHED
// UNMATCHED: error: keep-f32 'tail' matches no node
// RUN: not pumice-opt %s --pumice-set-precision='precision=f16 keep-f32=[z-a]' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=GLOB
// GLOB: error: keep-f32 '[z-a]': invalid glob pattern

!m = tensor<8x8xf32>

// CHECK: pumice.precision = [[T]]
// CHECK: func @main(%arg0: tensor<8x8xf32>) -> tensor<8x8xf32>
func.func @main(%x: !m) -> !m {
  // CHECK-DAG: %[[W:.*]] = pumice.weight "body" : tensor<8x8x[[T]]>
  // CHECK-DAG: %[[X:.*]] = arith.truncf %arg0
  // CHECK: pumice.matmul %[[X]], %[[W]] {{.*}} -> tensor<8x8xf32>
  // CHECK: pumice.weight "bias" : tensor<8xf32>
  // CHECK: arith.addf {{.*}} : tensor<8x8xf32>
  // CHECK: pumice.weight "head" : tensor<8x8x[[T]]>
  // KEEP: pumice.weight "body" : tensor<8x8xf16>
  // KEEP: pumice.weight "head" : tensor<8x8xf32>
  // KEEP: pumice.matmul {{.*}} {pumice.keep_f32} : (tensor<8x8xf32>, tensor<8x8xf32>)
  %body = pumice.weight "body" : !m
  %0 = pumice.matmul %x, %body : (!m, !m) -> !m loc("body/product")
  %bias = pumice.weight "bias" : tensor<8xf32>
  %1 = pumice.broadcast %bias : (tensor<8xf32>) -> !m
  %2 = arith.addf %0, %1 : !m
  %head = pumice.weight "head" : !m
  %3 = pumice.matmul %2, %head : (!m, !m) -> !m loc("head/product")
  return %3 : !m
}

// CHECK-LABEL: func @dequantizes_straight_to_the_narrow_type
func.func @dequantizes_straight_to_the_narrow_type(%x: !m, %w: tensor<8x4xi8>, %s: tensor<1x8xf32>) -> !m {
  // CHECK: %[[W:.*]] = pumice.dequantize {{.*}} -> tensor<8x8x[[T]]>
  // CHECK: pumice.matmul %{{.*}}, %[[W]]
  %0 = pumice.dequantize %w, %s {group_size = 8} : (tensor<8x4xi8>, tensor<1x8xf32>) -> !m
  %1 = pumice.matmul %x, %0 {transpose_rhs} : (!m, !m) -> !m
  return %1 : !m
}

// CHECK-LABEL: func @a_ripple_needs_no_digits
// CHECK: pumice.matmul {{.*}} (tensor<8x8x[[T]]>, tensor<8x8x[[T]]>)
// CHECK: pumice.matmul {{.*}} (tensor<8x8x[[T]]>, tensor<8x8x[[T]]>)
// CHECK: pumice.matmul {{.*}} (tensor<8x8xf32>, tensor<8x8xf32>)
func.func @a_ripple_needs_no_digits(%x: !m, %w: !m, %rate: !m) -> !m {
  %0 = pumice.matmul %x, %w : (!m, !m) -> !m
  %1 = arith.mulf %rate, %0 : !m
  %2 = math.sin %1 : !m
  %3 = arith.mulf %2, %2 : !m
  %4 = arith.divf %3, %rate : !m
  %5 = arith.addf %0, %4 : !m
  %6 = pumice.matmul %5, %w : (!m, !m) -> !m
  // This wave is added to something else, so its angle counts.
  %7 = pumice.matmul %w, %x : (!m, !m) -> !m
  %8 = arith.mulf %rate, %7 : !m
  %9 = math.sin %8 : !m
  %10 = arith.addf %6, %9 : !m
  return %10 : !m
}

// CHECK-LABEL: func @ranking_leaves_a_product_narrow
// CHECK: pumice.matmul {{.*}} (tensor<8x8x[[T]]>, tensor<8x8x[[T]]>)
func.func @ranking_leaves_a_product_narrow(%x: !m) -> tensor<8x8xi32> {
  %0 = pumice.matmul %x, %x : (!m, !m) -> !m
  %1 = arith.bitcast %0 : !m to tensor<8x8xi32>
  return %1 : tensor<8x8xi32>
}
