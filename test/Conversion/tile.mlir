// What marks each schedule's code. test/numerics checks what the code computes.
// RUN: pumice-opt %s --pumice-set-target=target=desktop-matrix32 --pumice-fuse \
// RUN:   --pumice-expand-schedules --pumice-choose-schedules --pumice-tile --split-input-file \
// RUN:   | FileCheck %s --implicit-check-not=pumice.kernel

// Equal kernels share a function, and a reshape costs no division.
// CHECK-LABEL: func @map
// CHECK-COUNT-2: kernel.dispatch @[[MAP:map_0]] grid #pumice.sizes<4, 1, 1>
// CHECK: kernel.func @[[MAP]] <invocations = 64>
// CHECK-NOT: arith.{{div|rem}}
// CHECK: kernel.load 16 from
// CHECK-COUNT-4: math.exp {{.*}} : f32
// CHECK: kernel.store 16 of
// CHECK-NOT: kernel.func
#s = #pumice.map<invocations = 64, vector = 4>
!t = tensor<1024xf32>
func.func @map(%x: tensor<32x32xf32>, %y: tensor<32x32xf32>) -> (!t, !t) {
  %0 = pumice.reshape %x : (tensor<32x32xf32>) -> !t
  %1 = math.exp %0 {pumice.schedule = #s} : !t
  %2 = pumice.reshape %y : (tensor<32x32xf32>) -> !t
  %3 = math.exp %2 {pumice.schedule = #s} : !t
  return %1, %3 : !t, !t
}

// -----

// CHECK-LABEL: func @dynamic_map
// CHECK: kernel.dispatch {{.*}} grid #pumice.sizes<s0 ceildiv 64, 1, 1>{{.*}}parameters
// CHECK: scf.if
// CHECK: kernel.store 4 of
#s = #pumice.map<invocations = 64, vector = 1>
!t = tensor<?xf32, #pumice.sizes<s0>>
module attributes {pumice.dims = [#pumice.dim<"n", 1, 1000>]} {
  func.func @dynamic_map(%x: !t) -> !t {
    %0 = math.exp %x {pumice.schedule = #s} : !t
    return %0 : !t
  }
}

// -----

// CHECK-LABEL: func @row_reduce
// CHECK: kernel.func @softmax_0 <invocations = 64, subgroup_size = 32
// CHECK: kernel.shuffle_xor
// CHECK: math.exp
// CHECK: kernel.shuffle_xor
// CHECK: kernel.store 16 of
#s = #pumice.row_reduce<invocations = 64, row_invocations = 32, vector = 4>
!t = tensor<8x128xf32>
func.func @row_reduce(%x: !t) -> !t {
  %0 = pumice.softmax %x {axis = 1, pumice.schedule = #s} : !t
  return %0 : !t
}

// -----

// CHECK-LABEL: func @small_batch
// CHECK: kernel.func @matmul_0 <invocations = 64>
// CHECK-NOT: kernel.barrier
// CHECK: math.fma
// CHECK-NOT: kernel.barrier
// CHECK: kernel.store 16 of
#s = #pumice.small_batch<invocations = 64, vector = 4>
!t = tensor<100x4x4xf32>
func.func @small_batch(%x: !t, %y: !t) -> !t {
  %0 = pumice.matmul %x, %y {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

// CHECK-LABEL: func @gemv
// CHECK: kernel.load 16 from %arg1
// CHECK: math.fma
// CHECK: kernel.shuffle_xor
// CHECK: kernel.store
#s = #pumice.gemv<invocations = 64, k_invocations = 32, rows = 1, columns = 1, vector = 4>
!row = tensor<1x256xf32>
func.func @gemv(%x: !row, %w: tensor<256x256xf32>) -> !row {
  %0 = pumice.matmul %x, %w {transpose_rhs, pumice.schedule = #s} : (!row, tensor<256x256xf32>) -> !row
  return %0 : !row
}

// -----

// CHECK-LABEL: func @register_tile
// CHECK: kernel.dispatch {{.*}} grid #pumice.sizes<4, 1, 1>{{.*}}flops = 524288
// CHECK: kernel.func @matmul_0 <invocations = 64, {{.*}}shared_bytes =
// CHECK: kernel.write
// CHECK: kernel.barrier workgroup
// CHECK: kernel.read
// CHECK: math.fma
#s = #pumice.register_tile<tile = 32x32x8, invocations = 8x8x1>
!t = tensor<64x64xf32>
func.func @register_tile(%x: !t, %w: !t) -> !t {
  %0 = pumice.matmul %x, %w {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

// The epilogue reads the sums back from workgroup memory.
// CHECK-LABEL: func @staged_matrix
// CHECK: kernel.func @matmul_0 <invocations = 64, subgroup_size = 32
// CHECK-DAG: kernel.matrix_load {{.*}} !kernel.matrix<16, 16, f16, lhs>
// CHECK-DAG: kernel.matrix_load {{.*}} !kernel.matrix<16, 16, f16, rhs>
// CHECK: kernel.multiply_add {{.*}} -> !kernel.matrix<16, 16, f32, accumulator>
// CHECK: kernel.matrix_store
// CHECK: kernel.barrier
// CHECK: kernel.read
// CHECK: math.exp
// CHECK: kernel.store
#s = #pumice.matrix<fragment = 16x16x16, tile = 32x32x16, subgroups = 2x1x1>
!t = tensor<64x64xf16>
func.func @staged_matrix(%x: !t, %w: !t) -> !t {
  %0 = pumice.matmul %x, %w {pumice.schedule = #s} : (!t, !t) -> !t
  %1 = math.exp %0 : !t
  return %1 : !t
}

// -----

// CHECK-LABEL: func @packed_matrix
// CHECK: kernel.func @pack_0
// CHECK: %[[FRAGMENT:.*]] = kernel.matrix_load {{.*}} rhs>
// CHECK: kernel.matrix_to_words %[[FRAGMENT]]
// CHECK: kernel.func @matmul_1
// CHECK-NOT: kernel.matrix_load {{.*}} rhs>
// CHECK: %[[RHS:.*]] = kernel.matrix_from_words
// CHECK: kernel.multiply_add %{{.*}}, %[[RHS]],
#s = #pumice.matrix<fragment = 16x16x16, tile = 32x32x16, subgroups = 1x2x1, packed = true>
!t = tensor<64x64xf16>
func.func @packed_matrix(%x: !t, %w: !t) -> !t {
  %0 = pumice.matmul %x, %w {pumice.schedule = #s} : (!t, !t) -> !t
  return %0 : !t
}

// -----

// The scores stay in registers between the two products of one kernel. The
// only other kernel checks the lane layout.
// CHECK-LABEL: func @matrix_attention
// CHECK: kernel.func {{.*}} <invocations = 32, subgroup_size = 32
// CHECK: kernel.multiply_add
// CHECK-NOT: kernel.matrix_store
// CHECK: math.exp2
// CHECK: kernel.multiply_add
// CHECK: kernel.func
// CHECK-NOT: kernel.func
#s = #pumice.matrix_attention<fragment = 16x16x16, subgroups = 1, keys = 16>
!t = tensor<1x1x32x16xf16>
func.func @matrix_attention(%q: !t, %k: !t, %v: !t) -> !t {
  %0 = pumice.attention %q, %k, %v {scale = 1.0, pumice.schedule = #s} : (!t, !t, !t) -> !t
  return %0 : !t
}

// -----

// A team within one subgroup needs no workgroup memory.
// CHECK-LABEL: func @team_attention
// CHECK: kernel.func {{.*}} <invocations = 32, subgroup_size = 32>
// CHECK: kernel.shuffle_xor
// CHECK: math.exp
#s = #pumice.team_attention<invocations = 32, depth_invocations = 4, key_teams = 8, rows = 1, keys = 1>
!t = tensor<1x1x32x16xf32>
func.func @team_attention(%q: !t, %k: !t, %v: !t) -> !t {
  %0 = pumice.attention %q, %k, %v {scale = 1.0, pumice.schedule = #s} : (!t, !t, !t) -> !t
  return %0 : !t
}

// -----

// CHECK-LABEL: func @only_what_is_gathered_is_touched
// CHECK: kernel.dispatch {{.*}}untouched_bytes = 3072
func.func @only_what_is_gathered_is_touched(%table: tensor<100x8xf32>, %i: tensor<4x1xi32>) -> tensor<4x8xf32> {
  %0 = pumice.gather %table, %i {axis = 0} : (tensor<100x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}
