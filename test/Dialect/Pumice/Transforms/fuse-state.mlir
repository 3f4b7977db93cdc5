// Every kernel is matched, so each case also checks their number.
// RUN: pumice-opt %s --pumice-fuse | FileCheck %s --implicit-check-not=pumice.kernel

!cache = tensor<8x8xf32>
!row = tensor<1x8xf32>
!at = tensor<1x1xi32>

// CHECK-LABEL: func @in_place
// CHECK: pumice.kernel
// CHECK: pumice.norm
// CHECK: pumice.matmul
// CHECK: pumice.scatter
func.func @in_place(%cache: !cache {pumice.state = "c"}, %x: !row, %w: !cache, %at: !at)
    -> (!cache {pumice.state = "c"}) {
  %0 = pumice.norm rms %x [1] {epsilon = 0.1} : (!row) -> !row
  %1 = pumice.matmul %0, %w : (!row, !cache) -> !row
  %2 = pumice.scatter %cache, %at, %1 {axis = 0} : (!cache, !at, !row) -> !cache
  return %2 : !cache
}

// CHECK-LABEL: func @input_is_copied
// CHECK: %[[COPY:.*]] = pumice.kernel(%arg0)
// CHECK: pumice.kernel({{.*}}%[[COPY]])
// CHECK: pumice.scatter
func.func @input_is_copied(%cache: !cache, %x: !row, %at: !at) -> !cache {
  %0 = pumice.scatter %cache, %at, %x {axis = 0} : (!cache, !at, !row) -> !cache
  return %0 : !cache
}

// CHECK-LABEL: func @written_after_it_is_read
// CHECK: pumice.kernel
// CHECK: pumice.transpose
// CHECK: pumice.kernel
// CHECK: pumice.overwrite
func.func @written_after_it_is_read(%old: !cache {pumice.state = "c"}) -> (!cache {pumice.state = "c"}) {
  %0 = pumice.transpose %old [1, 0] : (!cache) -> !cache
  return %0 : !cache
}
