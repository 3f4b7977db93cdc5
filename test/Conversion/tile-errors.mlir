// RUN: pumice-opt %s --pumice-set-target=target=desktop-matrix32 --pumice-fuse --pumice-tile \
// RUN:   --split-input-file --verify-diagnostics

!t = tensor<8xf32>
func.func @unscheduled(%x: !t) -> !t {
  // expected-error @+1 {{needs pumice-choose-schedules to have run}}
  %0 = math.exp %x : !t
  return %0 : !t
}

// -----

#s = #pumice.map<invocations = 64, vector = 4>
!t = tensor<6xf32>
func.func @edited_after_the_choice(%x: !t) -> !t {
  // expected-error @+1 {{its vector width does not divide the axis that it runs along}}
  %0 = math.exp %x {pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

#s = #pumice.register_tile<tile = 32x32x8, invocations = 8x8x1, split_k = 2>
!t = tensor<64x64xf32>
func.func @split(%x: !t) -> !t {
  // expected-error @+1 {{needs pumice-expand-schedules to have run}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.matrix<fragment = 16x16x16, tile = 16x16x16, subgroups = 1x1x1, packed = true>
!t = tensor<64x64xf16>
func.func @packed(%x: !t) -> !t {
  // expected-error @+1 {{needs pumice-expand-schedules to have run}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}
