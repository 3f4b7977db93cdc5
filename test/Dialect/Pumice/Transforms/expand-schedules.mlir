// RUN: pumice-opt %s --pumice-set-target=target=desktop-matrix32 --pumice-fuse \
// RUN:   --pumice-expand-schedules | FileCheck %s

#split = #pumice.register_tile<tile = 32x32x8, invocations = 8x8x1, split_k = 4>
#packed = #pumice.matrix<fragment = 16x16x16, tile = 32x32x64, subgroups = 1x1x1, packed = true>
#teams = #pumice.team_attention<invocations = 32, depth_invocations = 1, key_teams = 1, rows = 1, keys = 1, split_keys = 3>
!t = tensor<64x64xf16>
!heads = tensor<1x2x9x8xf16>

// The partial sums are f32, and the epilogue waits for their total.
// CHECK-LABEL: func @split_k
// CHECK: %[[PARTS:.*]] = pumice.kernel schedule #pumice.register_tile<tile = 32x32x8, invocations = 8x8x1>
// CHECK: pumice.matmul {{.*}} -> tensor<4x64x64xf32>
// CHECK-NEXT: pumice.yield
// CHECK: pumice.kernel(%[[PARTS]])
// CHECK: pumice.reduce sum %{{.*}} [0]
// CHECK: pumice.activation relu
func.func @split_k(%x: !t, %w: !t) -> !t {
  %0 = pumice.matmul %x, %w {pumice.schedule = #split} : (!t, !t) -> !t
  %1 = pumice.activation relu %0 : !t
  return %1 : !t
}

// CHECK-LABEL: func @split_keys
// CHECK: %[[PARTS:.*]] = pumice.kernel schedule #pumice.team_attention<{{.*}}, keys = 1>
// CHECK: pumice.attention {{.*}}parts = 3
// CHECK: pumice.kernel(%[[PARTS]])
// CHECK: pumice.merge_parts
func.func @split_keys(%x: !heads) -> !heads {
  %0 = pumice.attention %x, %x, %x {scale = 1.0, pumice.schedule = #teams} : (!heads, !heads, !heads) -> !heads
  return %0 : !heads
}

// CHECK-LABEL: func @weight_is_packed_at_load
// CHECK: %[[WORDS:.*]] = pumice.init
// CHECK: pumice.pack {{.*}}bits = 16
// CHECK: pumice.kernel schedule #pumice.matrix<{{.*}}(%arg0, %[[WORDS]])
// CHECK: %[[W:.*]] = pumice.unpack
// CHECK: pumice.matmul %{{.*}}, %[[W]]
func.func @weight_is_packed_at_load(%x: !t) -> !t {
  %w = pumice.weight "w" : !t
  %0 = pumice.matmul %x, %w {pumice.schedule = #packed} : (!t, !t) -> !t
  return %0 : !t
}

// CHECK-LABEL: func @input_is_packed_in_each_run
// CHECK-NEXT: pumice.kernel(%arg1)
// CHECK: pumice.pack
// CHECK: pumice.unpack
func.func @input_is_packed_in_each_run(%x: !t, %w: !t) -> !t {
  %0 = pumice.matmul %x, %w {pumice.schedule = #packed} : (!t, !t) -> !t
  return %0 : !t
}

// CHECK-LABEL: func @codes_stay_four_bits
// CHECK: pumice.pack {{.*}}bits = 4
// CHECK: pumice.unpack %{{.*}} scales %{{.*}} {bits = 4 : i64, by_lane, group_size = 32 : i64}
func.func @codes_stay_four_bits(%x: !t) -> !t {
  %codes = pumice.weight "codes" : tensor<64x32xi8>
  %scales = pumice.weight "scales" : tensor<2x64xf16>
  %w = pumice.dequantize %codes, %scales {group_size = 32} : (tensor<64x32xi8>, tensor<2x64xf16>) -> !t
  %0 = pumice.matmul %x, %w {transpose_rhs, pumice.schedule = #packed} : (!t, !t) -> !t
  return %0 : !t
}

// CHECK-LABEL: func @blocks_are_packed_as_codes
// CHECK: pumice.decode scales
// CHECK: pumice.decode offsets
// CHECK: pumice.decode codes
// CHECK: pumice.pack {{.*}}bits = 5{{.*}} -> tensor<4x1x5x32xi32>
// CHECK: pumice.unpack %{{.*}} scales %{{.*}} offsets %{{.*}} {bits = 5
func.func @blocks_are_packed_as_codes(%x: !t) -> !t {
  %blocks = pumice.weight "blocks" : tensor<64x2x24xi8>
  %w = pumice.decode %blocks {encoding = #pumice.encoding<"Q5_1">} : (tensor<64x2x24xi8>) -> !t
  %0 = pumice.matmul %x, %w {transpose_rhs, pumice.schedule = #packed} : (!t, !t) -> !t
  return %0 : !t
}

// CHECK-LABEL: func @other_blocks_are_cut_into_planes
// CHECK-COUNT-2: pumice.init
// CHECK: pumice.decode {{.*}} : (tensor<64x2x2xi8>, tensor<64x2x16xi8>)
func.func @other_blocks_are_cut_into_planes() -> !t {
  %blocks = pumice.weight "blocks" : tensor<64x2x18xi8>
  %w = pumice.decode %blocks {encoding = #pumice.encoding<"IQ4_NL">} : (tensor<64x2x18xi8>) -> !t
  return %w : !t
}

// One check serves all products of one fragment shape and type.
// CHECK-LABEL: func private @fragment_order
// CHECK-SAME: pumice.check = {inputs =
// CHECK: pumice.pack
// CHECK: pumice.unpack
// CHECK-LABEL: func private @lane_layout
// CHECK: pumice.unpack {{.*}}by_lane
// CHECK-NOT: pumice.check
