// RUN: pumice-opt %s --split-input-file --verify-diagnostics --pumice-place-barriers --pumice-verify-plan \
// RUN:   | FileCheck %s --implicit-check-not="{barrier"

#one = #pumice.sizes<1, 1, 1>
!t = tensor<128xf32>

// CHECK-LABEL: func @one_for_three_projections
// CHECK: @q {{.*}} {barrier
// CHECK: @attend {{.*}} {barrier
func.func @one_for_three_projections(%in: !t) -> !t {
  %x = kernel.dispatch @x grid #one(%in) {placement = array<i64: 0, 0>} : (!t) -> !t
  %q = kernel.dispatch @q grid #one(%x) {placement = array<i64: 0, 512>} : (!t) -> !t
  %k = kernel.dispatch @k grid #one(%x) {placement = array<i64: 0, 1024>} : (!t) -> !t
  %v = kernel.dispatch @v grid #one(%x) {barrier, placement = array<i64: 1, 0>} : (!t) -> !t
  %y = kernel.dispatch @attend grid #one(%q, %k, %v) {placement = array<i64: -1, -1>} : (!t, !t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func @write_after_read
// CHECK: @b {{.*}} {barrier
// CHECK: @c {{.*}} {barrier
func.func @write_after_read(%in: !t) -> !t {
  %a = kernel.dispatch @a grid #one(%in) {placement = array<i64: 0, 0>} : (!t) -> !t
  %b = kernel.dispatch @b grid #one(%a) {placement = array<i64: -1, -1>} : (!t) -> !t
  %c = kernel.dispatch @c grid #one(%in) {placement = array<i64: 0, 256>} : (!t) -> !t
  return %b : !t
}

// CHECK-LABEL: func @write_after_write
// CHECK: @b {{.*}} {barrier
func.func @write_after_write() {
  %a = kernel.dispatch @a grid #one() {placement = array<i64: 0, 256>} : () -> !t
  %b = kernel.dispatch @b grid #one() {placement = array<i64: 0, 0>} : () -> !t
  return
}

// CHECK-LABEL: func @read_of_an_output
// CHECK: @b {{.*}} {barrier
func.func @read_of_an_output() -> (!t, !t, !t) {
  %a = kernel.dispatch @a grid #one() {placement = array<i64: -1, -1>} : () -> !t
  %b = kernel.dispatch @b grid #one(%a) {placement = array<i64: -1, -1>} : (!t) -> !t
  %c = kernel.dispatch @c grid #one(%a) {placement = array<i64: -1, -1>} : (!t) -> !t
  return %a, %b, %c : !t, !t, !t
}

// -----

func.func @unplanned() {
  // expected-error @+1 {{has no placement; run pumice-plan-arena first}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() : () -> tensor<4xf32>
  return
}
