// Schedules whose fragments the target has, but cannot divide among a subgroup's lanes.
// RUN: pumice-opt %s --pumice-fuse --pumice-choose-schedules --split-input-file --verify-diagnostics

// Each of 64 lanes would hold one element of an 8x8 fragment: half a word.
#s = #pumice.matrix<fragment = 8x8x8, tile = 32x32x64, subgroups = 1x1x1, packed = true>
!t = tensor<64x64xf16>
module attributes {pumice.target = {
    features = ["storage16", "float16", "cooperative_matrix"], subgroup_size = 64,
    matrices = [{m = 8, n = 8, k = 8, operand = "f16", accumulator = "f32"}]}} {
  func.func @packed(%x: !t) -> !t {
    // expected-error @+1 {{the lanes of a subgroup do not share its fragment evenly}}
    %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
    return %0 : !t
  }
}

// -----

// Two lanes would share each row, but cannot shuffle.
#s = #pumice.matrix_attention<fragment = 16x16x16, subgroups = 1, keys = 16>
!t = tensor<1x1x16x16xf16>
module attributes {pumice.target = {
    features = ["storage16", "float16", "cooperative_matrix"], subgroup_size = 32,
    matrices = [{m = 16, n = 16, k = 16, operand = "f16", accumulator = "f32"}]}} {
  func.func @attention(%x: !t) -> !t {
    // expected-error @+1 {{the lanes of a subgroup cannot share its rows evenly}}
    %0 = pumice.attention %x, %x, %x {scale = 1.0, pumice.schedule = #s} : (!t, !t, !t) -> !t
    return %0 : !t
  }
}
