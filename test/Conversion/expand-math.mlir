// RUN: pumice-opt %s --pumice-expand-math | FileCheck %s \
// RUN:   --implicit-check-not=math.tanh --implicit-check-not=math.erf --implicit-check-not=math.powf
// RUN: pumice-opt %s --pumice-set-target=target=nvidia-h100 --pumice-expand-math \
// RUN:   | FileCheck %s --check-prefix=H100

// The exponent is never positive, so nothing overflows; near 0 a series takes over.
// CHECK-LABEL: func @tanh
// CHECK-DAG: arith.constant -2.0
// CHECK-DAG: math.absf %arg0
// CHECK: math.exp
// CHECK: math.fma
// CHECK: arith.select
func.func @tanh(%x: f32) -> f32 {
  %0 = math.tanh %x : f32
  return %0 : f32
}

// CHECK-LABEL: func @erf
// CHECK: math.fma
// CHECK: math.exp
func.func @erf(%x: f32) -> f32 {
  %0 = math.erf %x : f32
  return %0 : f32
}

// The logarithm is of the magnitude, and the exponent's parity gives the sign.
// CHECK-LABEL: func @pow
// CHECK: %[[MAGNITUDE:.*]] = math.absf %arg0
// CHECK: math.log %[[MAGNITUDE]]
// CHECK: math.floor
func.func @pow(%x: f32, %y: f32) -> f32 {
  %0 = math.powf %x, %y : f32
  return %0 : f32
}

// The default target is `portable`, which keeps a NaN itself.
// CHECK-LABEL: func @native
// CHECK-NEXT: %[[POWER:.*]] = math.exp %arg0
// CHECK: %[[IS_NAN:.*]] = arith.cmpi ugt
// CHECK-NEXT: arith.select %[[IS_NAN]], %arg0, %[[POWER]]
// H100-LABEL: func @native
// H100-NEXT: math.exp
// H100-NEXT: return
func.func @native(%x: f32) -> f32 {
  %0 = math.exp %x : f32
  return %0 : f32
}

// The angle is reduced in integers.
// CHECK-LABEL: func @sine
// CHECK: arith.muli {{.*}} : i64
// CHECK-NOT: math.sin
func.func @sine(%x: f32) -> f32 {
  %0 = math.sin %x : f32
  return %0 : f32
}

// CHECK-LABEL: func @masks
// CHECK-COUNT-2: arith.andi {{.*}} : i32
// CHECK: arith.addi {{.*}} : i64
// CHECK: arith.ori {{.*}}, %arg0 : i64
func.func @masks(%x: i64) -> i64 {
  %mask = arith.constant 255 : i64
  %0 = arith.andi %x, %mask : i64
  %1 = arith.ori %0, %x : i64
  return %1 : i64
}
