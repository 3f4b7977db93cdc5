// RUN: pumice-opt %s --pumice-recognize-layers | FileCheck %s

!m = tensor<4x4xf32>
!column = tensor<4x1xf32>

// CHECK-LABEL: func @gelu
// CHECK-NEXT: pumice.activation gelu %arg0
// CHECK-NEXT: return
func.func @gelu(%x: !m) -> !m {
  %root = arith.constant dense<1.41421356> : !m
  %one = arith.constant dense<1.0> : !m
  %half = arith.constant dense<0.5> : !m
  %0 = arith.divf %x, %root : !m
  %1 = math.erf %0 : !m
  %2 = arith.addf %1, %one : !m
  %3 = arith.mulf %x, %2 : !m
  %4 = arith.mulf %3, %half : !m
  return %4 : !m
}

// CHECK-LABEL: func @not_gelu
// CHECK: math.erf
func.func @not_gelu(%x: !m) -> !m {
  %one = arith.constant dense<1.0> : !m
  %0 = math.erf %x : !m
  %1 = arith.addf %0, %one : !m
  %2 = arith.mulf %x, %1 : !m
  return %2 : !m
}

// CHECK-LABEL: func @rms_norm
// CHECK-NEXT: pumice.norm rms %arg0 [1] {epsilon = 5.000000e-01
// CHECK-NEXT: return
func.func @rms_norm(%x: !m) -> !m {
  %epsilon = arith.constant dense<0.5> : !column
  %0 = arith.mulf %x, %x : !m
  %1 = pumice.reduce mean %0 [1] : (!m) -> tensor<4xf32>
  %2 = pumice.reshape %1 : (tensor<4xf32>) -> !column
  %3 = arith.addf %2, %epsilon : !column
  %4 = math.rsqrt %3 : !column
  %5 = pumice.broadcast %4 : (!column) -> !m
  %6 = arith.mulf %5, %x : !m
  return %6 : !m
}

// The rows' statistics scale the columns.
// CHECK-LABEL: func @not_a_norm
// CHECK: pumice.reduce
func.func @not_a_norm(%x: !m) -> !m {
  %epsilon = arith.constant dense<0.5> : tensor<4xf32>
  %0 = arith.mulf %x, %x : !m
  %1 = pumice.reduce mean %0 [1] : (!m) -> tensor<4xf32>
  %2 = arith.addf %1, %epsilon : tensor<4xf32>
  %3 = math.rsqrt %2 : tensor<4xf32>
  %4 = pumice.broadcast %3 : (tensor<4xf32>) -> !m
  %5 = arith.mulf %4, %x : !m
  return %5 : !m
}

// CHECK-LABEL: func @attention
// CHECK-NOT: pumice.matmul
// CHECK: pumice.attention {{.*}} mask {{.*}} {scale = 2.500000e-01
// CHECK-NOT: pumice.matmul
func.func @attention(%q: !m, %k: !m, %v: !m, %mask: !m) -> !m {
  %half = arith.constant dense<0.5> : !m
  %zero = arith.constant dense<0.0> : !m
  %0 = arith.mulf %q, %half : !m
  %1 = pumice.matmul %0, %k {transpose_rhs} : (!m, !m) -> !m
  %2 = arith.mulf %1, %half : !m
  %3 = arith.addf %mask, %2 : !m
  %4 = pumice.softmax %3 {axis = 1} : !m
  %5 = arith.cmpf uno, %4, %4 : !m
  %6 = arith.select %5, %zero, %4 : tensor<4x4xi1>, !m
  %7 = pumice.matmul %6, %v : (!m, !m) -> !m
  return %7 : !m
}

// CHECK-LABEL: func @weights_are_returned
// CHECK-NOT: pumice.attention
func.func @weights_are_returned(%q: !m, %k: !m, %v: !m) -> (!m, !m) {
  %0 = pumice.matmul %q, %k : (!m, !m) -> !m
  %1 = pumice.softmax %0 {axis = 1} : !m
  %2 = pumice.matmul %1, %v : (!m, !m) -> !m
  return %1, %2 : !m, !m
}

!half = tensor<4x2xf32>

// Only angles that are known to repeat make a rotation.
// CHECK-LABEL: func @rotary
// CHECK: pumice.rotary %arg0
// CHECK-NOT: pumice.rotary
func.func @rotary(%x: !m, %angles: !half, %any: !m) -> (!m, !m) {
  %twice = pumice.concat %angles, %angles {axis = 1} : (!half, !half) -> !m
  %cos = math.cos %twice : !m
  %sin = math.sin %twice : !m
  %0 = pumice.slice %x starts [0, 0] steps [1, 1] : (!m) -> !half
  %1 = pumice.slice %x starts [0, 2] steps [1, 1] : (!m) -> !half
  %2 = arith.negf %1 : !half
  %3 = pumice.concat %2, %0 {axis = 1} : (!half, !half) -> !m
  %4 = arith.mulf %x, %cos : !m
  %5 = arith.mulf %3, %sin : !m
  %6 = arith.addf %4, %5 : !m
  %7 = arith.mulf %3, %any : !m
  %8 = arith.addf %4, %7 : !m
  return %6, %8 : !m, !m
}

// Halves that were joined last are read from before the join.
// CHECK-LABEL: func @rotary_of_joined_halves
// CHECK-NOT: pumice.concat
// CHECK: pumice.rotary %arg0, %arg1, %arg2
func.func @rotary_of_joined_halves(%x: !m, %cos: !half, %sin: !half) -> !m {
  %cosines = pumice.concat %cos, %cos {axis = 1} : (!half, !half) -> !m
  %sines = pumice.concat %sin, %sin {axis = 1} : (!half, !half) -> !m
  %0 = pumice.slice %x starts [0, 0] steps [1, 1] : (!m) -> !half
  %1 = pumice.slice %x starts [0, 2] steps [1, 1] : (!m) -> !half
  %2 = arith.negf %1 : !half
  %3 = pumice.concat %2, %0 {axis = 1} : (!half, !half) -> !m
  %4 = arith.mulf %x, %cosines : !m
  %5 = arith.mulf %3, %sines : !m
  %6 = arith.addf %4, %5 : !m
  return %6 : !m
}
