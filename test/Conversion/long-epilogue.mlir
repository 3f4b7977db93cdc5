// RUN: pumice-opt %s --pumice-set-target=target=nvidia-h100 --pumice-fuse \
// RUN:   --pumice-expand-schedules --pumice-choose-schedules --pumice-tile | FileCheck %s

// K takes one step, so the only loop is the epilogue's. It takes two of the five rows of
// fragments at a time, and the fifth follows it.
// CHECK: scf.for
// CHECK-COUNT-4: kernel.matrix_to_words
// CHECK-NOT: kernel.matrix_to_words
// CHECK: scf.yield
// CHECK-COUNT-2: kernel.matrix_to_words
!lhs = tensor<80x16xf16>
!rhs = tensor<32x16xf16>
!sums = tensor<80x32xf16>
func.func @main(%x: !lhs, %y: !rhs) -> !sums {
  %0 = pumice.matmul %x, %y {transpose_rhs, pumice.schedule = #pumice.matrix<fragment = 16x16x16,
      tile = 80x32x16, subgroups = 1x1x1, in_registers = true>} : (!lhs, !rhs) -> !sums
  %1 = pumice.activation gelu %0 : !sums
  return %1 : !sums
}
