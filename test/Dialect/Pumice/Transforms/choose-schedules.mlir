// Only choices that any cost model would make. Tile sizes are free to change.
// DEFINE: %{h100} = pumice-opt %s --pumice-set-target=target=nvidia-h100 --pumice-fuse
// RUN: %{h100} --pumice-choose-schedules | FileCheck %s --check-prefixes=CHECK,MATRIX
// RUN: pumice-opt %s --pumice-fuse --pumice-choose-schedules \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SCALAR --implicit-check-not=pumice.matrix
// RUN: %{h100} --pumice-choose-schedules=prefer=register_tile | FileCheck %s --check-prefixes=CHECK,SCALAR
// RUN: %{h100} --pumice-choose-schedules=prefer=packed_matrix | FileCheck %s --check-prefix=PACKED

// The fall-back program never packs, whoever asked for it.
// RUN: %{h100} --pumice-choose-schedules=prefer=packed_matrix \
// RUN:   --pumice-choose-schedules='prefer=packed_matrix packed=false' \
// RUN:   | FileCheck %s --check-prefix=MATRIX --implicit-check-not=packed

// RUN: not pumice-opt %s --pumice-choose-schedules=prefer=fastest 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown schedule 'fastest'; expected one of map, row_reduce,

!wide = tensor<2048x2048xf32>
!half = tensor<2048x2048xf16>

// CHECK-LABEL: func @elementwise
// CHECK: schedule #pumice.map<
func.func @elementwise(%x: !wide) -> !wide {
  %0 = math.exp %x : !wide
  return %0 : !wide
}

// CHECK-LABEL: func @rows
// CHECK: schedule #pumice.row_reduce<
// CHECK-NOT: across_rows
func.func @rows(%x: !wide) -> !wide {
  %0 = pumice.softmax %x {axis = 1} : !wide
  return %0 : !wide
}

// CHECK-LABEL: func @columns
// CHECK: schedule #pumice.row_reduce<{{.*}}across_rows = true>
func.func @columns(%x: !wide) -> tensor<2048xf32> {
  %0 = pumice.reduce sum %x [0] : (!wide) -> tensor<2048xf32>
  return %0 : tensor<2048xf32>
}

// CHECK-LABEL: func @f32_stays_f32
// CHECK: schedule #pumice.register_tile<
func.func @f32_stays_f32(%x: !wide, %w: !wide) -> !wide {
  %0 = pumice.matmul %x, %w : (!wide, !wide) -> !wide
  return %0 : !wide
}

// CHECK-LABEL: func @f16
// MATRIX: schedule #pumice.matrix<fragment = 16x16x16
// SCALAR: schedule #pumice.register_tile<
// PACKED: schedule #pumice.matrix<{{.*}}packed = true
func.func @f16(%x: !half) -> !half {
  %w = pumice.weight "w" : !half
  %0 = pumice.matmul %x, %w : (!half, !half) -> !half
  return %0 : !half
}

// CHECK-LABEL: func @one_row
// MATRIX: schedule #pumice.gemv<
func.func @one_row(%x: tensor<1x2048xf32>, %w: !wide) -> tensor<1x2048xf32> {
  %0 = pumice.matmul %x, %w {transpose_rhs} : (tensor<1x2048xf32>, !wide) -> tensor<1x2048xf32>
  return %0 : tensor<1x2048xf32>
}

// CHECK-LABEL: func @empty_sum
// CHECK: schedule #pumice.small_batch<
func.func @empty_sum(%x: tensor<2x0xf32>, %w: tensor<0x3xf32>) -> tensor<2x3xf32> {
  %0 = pumice.matmul %x, %w : (tensor<2x0xf32>, tensor<0x3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// CHECK-LABEL: func @given
// CHECK: schedule #pumice.map<invocations = 7, vector = 1>
func.func @given(%x: !wide) -> !wide {
  %0 = math.exp %x {pumice.schedule = #pumice.map<invocations = 7, vector = 1>} : !wide
  return %0 : !wide
}

// CHECK-LABEL: func @few_queries_and_many_keys
// MATRIX: matrix_attention<{{.*}}split_keys
!queries = tensor<1x8x32x64xf16>
!keys = tensor<1x8x16384x64xf16>
func.func @few_queries_and_many_keys(%q: !queries, %k: !keys) -> !queries {
  %0 = pumice.attention %q, %k, %k {scale = 0.125} : (!queries, !keys, !keys) -> !queries
  return %0 : !queries
}
