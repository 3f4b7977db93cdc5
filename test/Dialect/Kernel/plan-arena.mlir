// RUN: pumice-opt %s --split-input-file --verify-diagnostics --pumice-plan-arena | FileCheck %s
// RUN: pumice-opt %s --split-input-file --verify-diagnostics --pumice-plan-arena=reuse=false \
// RUN:   | FileCheck %s --check-prefix=APART

#one = #pumice.sizes<1, 1, 1>
!t = tensor<100xf32>

// CHECK-LABEL: func @chain
// CHECK-NEXT: @a{{.*}} array<i64: 0, 0>
// CHECK-NEXT: @b{{.*}} array<i64: 0, 512>
// CHECK-NEXT: @c{{.*}} array<i64: 0, 0>
// CHECK-NEXT: @d{{.*}} array<i64: -1, -1>
// APART-LABEL: func @chain
// APART: @c{{.*}} array<i64: 0, 1024>
func.func @chain(%x: !t) -> !t {
  %a = kernel.dispatch @a grid #one(%x) : (!t) -> !t
  %b = kernel.dispatch @b grid #one(%a) : (!t) -> !t
  %c = kernel.dispatch @c grid #one(%b) : (!t) -> !t
  %d = kernel.dispatch @d grid #one(%c) : (!t) -> !t
  return %d : !t
}

// The downsample moves up beside the first convolution, and does not take the
// memory of the input that they share.
// CHECK-LABEL: func @residual
// CHECK-NEXT: @stem{{.*}} array<i64: 0, 0>
// CHECK-NEXT: @conv1{{.*}} array<i64: 0, 512>
// CHECK-NEXT: @downsample{{.*}} array<i64: 0, 1024>
// CHECK-NEXT: @conv2{{.*}} array<i64: 0, 0>
func.func @residual(%image: !t) -> !t {
  %x = kernel.dispatch @stem grid #one(%image) : (!t) -> !t
  %0 = kernel.dispatch @conv1 grid #one(%x) : (!t) -> !t
  %1 = kernel.dispatch @conv2 grid #one(%0) : (!t) -> !t
  %2 = kernel.dispatch @downsample grid #one(%x) : (!t) -> !t
  %3 = kernel.dispatch @add grid #one(%1, %2) : (!t, !t) -> !t
  return %3 : !t
}

// CHECK-LABEL: func @own_arena_for_init
// CHECK: @a{{.*}} array<i64: 0, 0>
// CHECK: @b{{.*}} array<i64: -1, -1>
// CHECK: @c{{.*}} array<i64: 0, 0, -1, -1>
func.func @own_arena_for_init() -> !t {
  %0 = pumice.init -> !t {
    %w = pumice.weight "w" : !t
    %a = kernel.dispatch @a grid #one(%w) : (!t) -> !t
    %b = kernel.dispatch @b grid #one(%a) : (!t) -> !t
    pumice.yield %b : !t
  }
  %unused, %c = kernel.dispatch @c grid #one(%0) : (!t) -> (!t, !t)
  return %c : !t
}

// -----

#one = #pumice.sizes<1, 1, 1>
!t = tensor<?xf32, #pumice.sizes<s0>>

// CHECK-LABEL: func @upper_bounds_in_blocks
// CHECK-NEXT: array<i64: 0, 0, 0, 4096, 1, 0>
module attributes {pumice.dims = [#pumice.dim<"n", 1, 1000>],
                   pumice.target = {max_allocation_bytes = 10000}} {
  func.func @upper_bounds_in_blocks(%x: !t) -> !t {
    %a:3 = kernel.dispatch @a grid #one(%x) : (!t) -> (!t, !t, !t)
    %b = kernel.dispatch @b grid #one(%a#0, %a#1, %a#2) : (!t, !t, !t) -> !t
    return %b : !t
  }
}

// -----

module attributes {pumice.target = {max_allocation_bytes = 399}} {
  func.func @too_large() {
    // expected-error @+1 {{a result of 400 bytes exceeds the target's max_allocation_bytes of 399}}
    %0 = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() : () -> tensor<100xf32>
    return
  }
}

// -----

func.func @not_lowered(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{must become a dispatch before planning}}
  %0 = arith.negf %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @returns_input(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{operand #0 must be a distinct result of a dispatch}}
  return %x : tensor<4xf32>
}

// -----

func.func @returns_twice() -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() : () -> tensor<4xf32>
  // expected-error @+1 {{operand #1 must be a distinct result of a dispatch}}
  return %0, %0 : tensor<4xf32>, tensor<4xf32>
}

// -----

// expected-error @+1 {{needs a body of one block to be planned}}
func.func private @declaration()
