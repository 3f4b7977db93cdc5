// RUN: pumice-opt %s --pumice-sink-weights | FileCheck %s --check-prefix=SUNK
// RUN: pumice-opt %s --pumice-simplify-stage --pumice-fuse-stage | FileCheck %s

!state = tensor<1x8xf32>
!history = tensor<5x8xf32>

// The transposed weight moves into the body, where it is computed at load time.
// SUNK:      pumice.for %arg0, %arg1 {
// SUNK:        pumice.weight "w"
// SUNK-NEXT:   pumice.transpose

// The loop overwrites what it starts with, so the inputs are copied. Its body is
// one kernel, which writes into the history as it stands.
// CHECK:       %[[STATE:.*]] = pumice.kernel(%arg0)
// CHECK:       %[[HISTORY:.*]] = pumice.kernel(%arg1)
// CHECK:       pumice.for %[[STATE]], %[[HISTORY]] {
// CHECK:         pumice.init
// CHECK:         pumice.transpose
// CHECK:         pumice.kernel(%arg2, %arg3, %arg4
// CHECK-NOT:     pumice.kernel
// CHECK:           pumice.matmul
// CHECK-NOT:     pumice.kernel
// CHECK:           pumice.scatter
// CHECK-NOT:     pumice.kernel
// CHECK:       return
func.func @main(%x: !state, %empty: !history) -> !history {
  %w = pumice.weight "w" : tensor<8x8xf32>
  %t = pumice.transpose %w [1, 0] : (tensor<8x8xf32>) -> tensor<8x8xf32>
  %y:2 = pumice.for %x, %empty, %t {count = #pumice.sizes<5>}
      : (!state, !history, tensor<8x8xf32>) -> (!state, !history) {
  ^bb0(%old: !state, %history: !history, %matrix: tensor<8x8xf32>, %trip: tensor<i32>):
    %new = pumice.matmul %old, %matrix : (!state, tensor<8x8xf32>) -> !state
    %row = pumice.reshape %trip : (tensor<i32>) -> tensor<1x1xi32>
    %more = pumice.scatter %history, %row, %new {axis = 0} : (!history, tensor<1x1xi32>, !state) -> !history
    pumice.yield %new, %more : !state, !history
  }
  return %y#1 : !history
}
