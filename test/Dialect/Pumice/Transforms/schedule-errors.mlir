// Schedules that are valid attributes, but do not suit their kernel or the target.
// RUN: pumice-opt %s --pumice-set-target=target=desktop-matrix32 --pumice-fuse \
// RUN:   --pumice-choose-schedules --split-input-file --verify-diagnostics

!t = tensor<8x8xf32>
func.func @not_decomposed(%x: !t) -> !t {
  // expected-error @+1 {{has no code of its own; run pumice-decompose}}
  %0 = pumice.dense %x, %x : (!t, !t) -> !t
  return %0 : !t
}

// -----

!t = tensor<8x8xf32>
!padded = tensor<8x10xf32>
func.func @pad_in_an_epilogue(%x: !t) -> !padded {
  %0 = pumice.kernel (%x) : (!t) -> !padded {
  ^bb0(%a: !t):
    %b = pumice.matmul %a, %a : (!t, !t) -> !t
    // expected-error @+1 {{cannot stand in an epilogue}}
    %c = pumice.pad %b low [0, 1] high [0, 1] : (!t) -> !padded
    pumice.yield %c : !padded
  }
  return %0 : !padded
}

// -----

!t = tensor<8x8xf32>
func.func @result_before_the_anchor(%x: !t) -> (!t, !t) {
  // expected-error @+1 {{has a result outside its epilogue}}
  %0:2 = pumice.kernel (%x) : (!t) -> (!t, !t) {
  ^bb0(%a: !t):
    %b = math.exp %a : !t
    %c = pumice.matmul %b, %a : (!t, !t) -> !t
    pumice.yield %c, %b : !t, !t
  }
  return %0#0, %0#1 : !t, !t
}

// -----

#s = #pumice.map<invocations = 64, vector = 4, strip = 2>
!t = tensor<8xf32>
func.func @strip_of_one_axis(%x: !t) -> !t {
  // expected-error @+1 {{its strip and vector do not fit the last two axes}}
  %0 = math.exp %x {pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

#s = #pumice.map<invocations = 64, vector = 4, strip = 2>
!t = tensor<1x8xf32>
func.func @strip_longer_than_its_axis(%x: !t) -> !t {
  // expected-error @+1 {{its strip and vector do not fit the last two axes}}
  %0 = math.exp %x {pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

#s = #pumice.map<invocations = 64, vector = 4, strip = 2>
!t = tensor<4x6xf32>
func.func @strip_with_a_vector_across_rows(%x: !t) -> !t {
  // expected-error @+1 {{its strip and vector do not fit the last two axes}}
  %0 = math.exp %x {pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

#s = #pumice.map<invocations = 1024, vector = 1>
!t = tensor<8xf32>
func.func @map_invocations(%x: !t) -> !t {
  // expected-error @+1 {{cannot apply #pumice.map<invocations = 1024, vector = 1> on the target desktop-matrix32: it has more invocations than the target allows}}
  %0 = math.exp %x {pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

#s = #pumice.map<invocations = 64, vector = 4>
!t = tensor<6xf32>
func.func @map_vector(%x: !t) -> !t {
  // expected-error @+1 {{its vector width does not divide the axis that it runs along}}
  %0 = math.exp %x {pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

#s = #pumice.map<invocations = 64, vector = 1>
!t = tensor<8x8xf32>
func.func @map_for_softmax(%x: !t) -> !t {
  // expected-error @+1 {{it is for another kind of kernel}}
  %0 = pumice.softmax %x {axis = 1, pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

#s = #pumice.map<invocations = 64, vector = 1>
!t = tensor<8x8xf32>
func.func @map_for_product(%x: !t) -> !t {
  // expected-error @+1 {{it is not a schedule for a product}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.row_reduce<invocations = 64, row_invocations = 8, vector = 4>
!t = tensor<8x6xf32>
func.func @row_vector(%x: !t) -> !t {
  // expected-error @+1 {{its vector width does not divide the axis that it runs along}}
  %0 = pumice.softmax %x {axis = 1, pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

#s = #pumice.row_reduce<invocations = 512, row_invocations = 8, vector = 32, across_rows = true>
!t = tensor<32x8xf32>
func.func @row_memory(%x: !t) -> !t {
  // expected-error @+1 {{it needs more workgroup memory than the target has}}
  %0 = pumice.softmax %x {axis = 1, pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

#s = #pumice.gemv<invocations = 64, k_invocations = 8, rows = 1, columns = 1, vector = 4>
!t = tensor<6x6xf32>
func.func @gemv_vector(%x: !t) -> !t {
  // expected-error @+1 {{its vector width does not divide the axis that it runs along}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.gemv<invocations = 512, k_invocations = 8, rows = 8, columns = 8, vector = 1>
!t = tensor<8x8xf32>
func.func @gemv_memory(%x: !t) -> !t {
  // expected-error @+1 {{it needs more workgroup memory than the target has}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.register_tile<tile = 32x32x8, invocations = 8x8x1>
!t = tensor<8x8xf64>
func.func @tile_of_f64(%x: !t) -> !t {
  // expected-error @+1 {{tiles do not hold f64}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.register_tile<tile = 32x32x8, invocations = 8x8x1>
!t = tensor<0x0xf32>
func.func @empty_tile(%x: !t) -> !t {
  // expected-error @+1 {{the product is empty}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.register_tile<tile = 128x128x8, invocations = 32x32x1>
!t = tensor<8x8xf32>
func.func @tile_invocations(%x: !t) -> !t {
  // expected-error @+1 {{it has more invocations than the target allows}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.register_tile<tile = 128x128x128, invocations = 16x16x1>
!t = tensor<256x256xf32>
func.func @tile_memory(%x: !t) -> !t {
  // expected-error @+1 {{it needs more workgroup memory than the target has}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.register_tile<tile = 32x32x8, invocations = 8x8x1, split_k = 3>
!t = tensor<64x64xf32>
func.func @ragged_split(%x: !t) -> !t {
  // expected-error @+1 {{split_k must divide a static K, of an operand that is not quantized}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.register_tile<tile = 32x32x8, invocations = 8x8x1, split_k = 32>
!t = tensor<8192x8192xf32>
func.func @huge_split(%x: !t) -> !t {
  // expected-error @+1 {{its partial sums have more than 2^31 - 1 elements}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.matrix<fragment = 16x16x16, tile = 16x16x16, subgroups = 1x1x1>
!t = tensor<16x16xf32>
func.func @matrix_of_f32(%x: !t) -> !t {
  // expected-error @+1 {{the target has no such cooperative matrix for the operands' type}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.matrix<fragment = 16x16x16, tile = 16x16x16, subgroups = 1x1x1, packed = true>
!t = tensor<?x?xf16, #pumice.sizes<s0, s0>>
module attributes {pumice.dims = [#pumice.dim<"n", 1, 64>]} {
  func.func @packed_dynamic(%x: !t) -> !t {
    // expected-error @+1 {{a packed operand needs a static N and K}}
    %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
    return %0 : !t
  }
}

// -----

#s = #pumice.matrix<fragment = 16x16x16, tile = 16x16x16, subgroups = 1x1x1, packed = true>
!t = tensor<64x64xf16>
func.func @part_of_a_run(%x: !t, %codes: tensor<64x32xi8>, %scales: tensor<2x64xf16>) -> !t {
  // expected-error @+1 {{a subgroup's step along K is not a whole run of packed fragments}}
  %w = pumice.dequantize %codes, %scales {group_size = 32} : (tensor<64x32xi8>, tensor<2x64xf16>) -> !t
  %0 = pumice.matmul %x, %w {transpose_rhs, pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.small_batch<invocations = 64, vector = 1>
!t = tensor<16x16xf16>
!words = tensor<1x1x32x4xi32>
func.func @already_packed(%x: !t, %words: !words) -> !t {
  // expected-error @+1 {{its right operand is packed}}
  %0 = pumice.kernel schedule #s (%x, %words) : (!t, !words) -> !t {
  ^bb0(%a: !t, %packed: !words):
    %b = pumice.unpack %packed {bits = 16} : (!words) -> !t
    %c = pumice.matmul %a, %b : (!t, !t) -> !t
    pumice.yield %c : !t
  }
  return %0 : !t
}

// -----

!t = tensor<16x16xf16>
!words = tensor<1x1x32x4xi32>
func.func @unpack_outside_a_product(%x: !words) -> !t {
  %0 = pumice.kernel (%x) : (!words) -> !t {
  ^bb0(%a: !words):
    %b = pumice.unpack %a {bits = 16} : (!words) -> !t
    // expected-error @+1 {{cannot read a packed operand}}
    %c = arith.negf %b : !t
    pumice.yield %c : !t
  }
  return %0 : !t
}

// -----

#s = #pumice.map<invocations = 64, vector = 32, unroll = 32, strip = 4096>
!t = tensor<4096x4096xf32>
func.func @endless_map(%x: !t) -> !t {
  // expected-error @+1 {{it unrolls more than 16384 elements or multiply-adds}}
  %0 = math.exp %x {pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

#s = #pumice.register_tile<tile = 512x512x4, invocations = 1x1x1>
!t = tensor<512x512xf32>
func.func @endless_tile(%x: !t) -> !t {
  // expected-error @+1 {{it unrolls more than}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.gemv<invocations = 1, k_invocations = 1, rows = 256, columns = 32, vector = 32>
!t = tensor<512x512xf32>
func.func @endless_gemv(%x: !t) -> !t {
  // expected-error @+1 {{it unrolls more than}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.team_attention<invocations = 64, depth_invocations = 1, key_teams = 1, rows = 4096, keys = 32>
!t = tensor<1x1x4096x64xf32>
func.func @endless_attention(%x: !t) -> !t {
  // expected-error @+1 {{it unrolls more than}}
  %0 = pumice.attention %x, %x, %x {scale = 1.0, pumice.schedule = #s} : (!t, !t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.team_attention<invocations = 512, depth_invocations = 1, key_teams = 512, rows = 1, keys = 1>
!t = tensor<1x1x16x64xf32>
func.func @teams_memory(%x: !t) -> !t {
  // expected-error @+1 {{it needs more workgroup memory than the target has}}
  %0 = pumice.attention %x, %x, %x {scale = 1.0, pumice.schedule = #s} : (!t, !t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.team_attention<invocations = 1024, depth_invocations = 1, key_teams = 1, rows = 1, keys = 1>
!t = tensor<1x1x16x16xf32>
func.func @teams_invocations(%x: !t) -> !t {
  // expected-error @+1 {{it has more invocations than the target allows}}
  %0 = pumice.attention %x, %x, %x {scale = 1.0, pumice.schedule = #s} : (!t, !t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.team_attention<invocations = 32, depth_invocations = 1, key_teams = 1, rows = 1, keys = 1, split_keys = 2>
!t = tensor<1x1x16x16xf16>
!parts = tensor<2x1x1x16x20xf32>
func.func @teams_split_twice(%x: !t) -> !parts {
  // expected-error @+1 {{its keys are split already}}
  %0 = pumice.attention %x, %x, %x {scale = 1.0, parts = 2, pumice.schedule = #s} : (!t, !t, !t) -> !parts
  return %0 : !parts
}

// -----

#s = #pumice.team_attention<invocations = 32, depth_invocations = 1, key_teams = 1, rows = 1, keys = 1, split_keys = 4096>
!t = tensor<1x8x4096x64xf32>
func.func @huge_parts(%x: !t) -> !t {
  // expected-error @+1 {{its partial sums have more than 2^31 - 1 elements}}
  %0 = pumice.attention %x, %x, %x {scale = 1.0, pumice.schedule = #s} : (!t, !t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.matrix_attention<fragment = 16x16x16, subgroups = 1, keys = 16>
!t = tensor<1x1x16x16xf32>
func.func @matrix_attention_of_f32(%x: !t) -> !t {
  // expected-error @+1 {{the target has no such cooperative matrix for the operands' type}}
  %0 = pumice.attention %x, %x, %x {scale = 1.0, pumice.schedule = #s} : (!t, !t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.matrix_attention<fragment = 16x16x16, subgroups = 1, keys = 1024>
!t = tensor<1x1x1024x64xf16>
func.func @matrix_attention_memory(%x: !t) -> !t {
  // expected-error @+1 {{it needs more workgroup memory than the target has}}
  %0 = pumice.attention %x, %x, %x {scale = 1.0, pumice.schedule = #s} : (!t, !t, !t) -> !t
  return %0 : !t
}

// -----

#s = #pumice.matrix_attention<fragment = 16x16x16, subgroups = 1, keys = 16, split_keys = 2>
!t = tensor<1x1x16x16xf16>
!parts = tensor<2x1x1x16x20xf32>
func.func @matrix_attention_in_parts(%x: !t) -> !parts {
  // expected-error @+1 {{its keys are split already}}
  %0 = pumice.attention %x, %x, %x {scale = 1.0, parts = 2, pumice.schedule = #s} : (!t, !t, !t) -> !parts
  return %0 : !parts
}

// -----

#s = #pumice.small_batch<invocations = 64, vector = 1>
!row = tensor<1x8xf32>
!w = tensor<8x8xf32>
func.func @prologue(%x: !row, %w: !w) -> !row {
  // expected-error @+1 {{it has no room for a prologue}}
  %0 = pumice.kernel schedule #s (%x, %w) : (!row, !w) -> !row {
  ^bb0(%a: !row, %b: !w):
    %c = pumice.norm rms %a [1] {epsilon = 0.1} : (!row) -> !row
    %d = pumice.matmul %c, %b : (!row, !w) -> !row
    pumice.yield %d : !row
  }
  return %0 : !row
}

// -----

!t = tensor<32x32xf16>
func.func @halo_without_windows(%x: !t) -> !t {
  // expected-error @+1 {{a halo needs a packed convolution}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #pumice.matrix<fragment = 16x16x16,
      tile = 32x32x32, subgroups = 1x1x1, packed = true, halo = true>} : (!t, !t) -> !t
  return %0 : !t
}

// -----

!t = tensor<32x32xf16>
func.func @registers_with_shared_sums(%x: !t) -> !t {
  // expected-error @+1 {{in_registers needs 32-bit sums that no other subgroup adds to}}
  %0 = pumice.matmul %x, %x {pumice.schedule = #pumice.matrix<fragment = 16x16x16,
      tile = 32x32x32, subgroups = 1x1x2, in_registers = true>} : (!t, !t) -> !t
  return %0 : !t
}

// -----

func.func @copies_of_a_sum(%x: tensor<2x64xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{only a norm or a softmax that overwrites nothing can have copies}}
  %0 = pumice.reduce sum %x [1] {pumice.schedule = #pumice.row_reduce<invocations = 32,
      row_invocations = 32, vector = 1, copies = 2>} : (tensor<2x64xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
