// RUN: pumice-opt %s -o %t
// RUN: pumice-opt %s --mlir-print-op-generic | pumice-opt | diff - %t
// RUN: pumice-opt %t | FileCheck %s

!buffer = !kernel.buffer<f16>
!tile = !kernel.shared<64, vector<4xi32>>

// CHECK-LABEL: kernel.func @memory <invocations = 64, subgroup_size = 32, shared_bytes = 1024>
kernel.func @memory <invocations = 64, subgroup_size = 32, shared_bytes = 1024> {
^bb0(%x: !buffer):
  // CHECK: kernel.alloc : !kernel.shared<64, vector<4xi32>>
  %tile = kernel.alloc : !tile
  // CHECK: kernel.id lane
  %i = kernel.id lane
  // CHECK: kernel.load 16 from %arg0[%1 + 8] : !kernel.buffer<f16> -> vector<4xi32>
  %words = kernel.load 16 from %x[%i + 8] : !buffer -> vector<4xi32>
  // CHECK: kernel.write %2 to %0[%1]
  kernel.write %words to %tile[%i] : vector<4xi32> -> !tile
  // CHECK: kernel.barrier workgroup
  kernel.barrier workgroup
  // CHECK: kernel.read %0[%1, %1]
  %word = kernel.read %tile[%i, %i] : !tile -> i32
  // CHECK: kernel.unpack %3 as f16 : i32 -> f32, f32
  %low, %high = kernel.unpack %word as f16 : i32 -> f32, f32
  // CHECK: kernel.shuffle_xor %{{.*}}, 16 : f32
  %other = kernel.shuffle_xor %low, 16 : f32
  // CHECK: kernel.pack %{{.*}} as f16 : f32 -> i32
  %half = kernel.pack %other as f16 : f32 -> i32
  // CHECK: kernel.store 2 of %{{.*}} to %arg0[%1 + 0]
  kernel.store 2 of %half to %x[%i + 0] : i32 -> !buffer
}

!lhs = !kernel.matrix<8, 8, f16, lhs>
!rhs = !kernel.matrix<8, 8, f16, rhs>
!sum = !kernel.matrix<8, 8, f32, accumulator>

// CHECK-LABEL: kernel.func @matrices <invocations = 32>
kernel.func @matrices <invocations = 32> {
^bb0(%x: !buffer):
  %tile = kernel.alloc : !tile
  %i = kernel.id subgroup
  // CHECK: kernel.matrix_splat 0.0{{.*}} : !kernel.matrix<8, 8, f32, accumulator>
  %zero = kernel.matrix_splat 0.0 : !sum
  // CHECK: kernel.matrix_load %0[%1] stride 2 {column_major}
  %a = kernel.matrix_load %tile[%i] stride 2 {column_major} : !tile -> !lhs
  // CHECK: kernel.matrix_to_words
  %word = kernel.matrix_to_words %a : !lhs -> i32
  // CHECK: kernel.matrix_from_words
  %b = kernel.matrix_from_words %word : !rhs
  // CHECK: kernel.matrix_combine subtract
  %c = kernel.matrix_combine subtract %b, %b : !rhs
  // CHECK: kernel.multiply_add
  %sum = kernel.multiply_add %a, %c, %zero : !lhs, !rhs -> !sum
  // CHECK: kernel.matrix_store %{{.*}} to %0[%1] stride 2
  kernel.matrix_store %sum to %tile[%i] stride 2 : !sum -> !tile
}

// CHECK-LABEL: func @dispatch
func.func @dispatch() -> tensor<64xf16> {
  // CHECK: kernel.dispatch @memory grid #pumice.sizes<s0 ceildiv 64, 1, 1>()
  // CHECK-SAME: {barrier, flops = 64 : i64, parameters, placement = array<i64: -1, -1>}
  %0 = kernel.dispatch @memory grid #pumice.sizes<s0 ceildiv 64, 1, 1>()
      {barrier, flops = 64, parameters, placement = array<i64: -1, -1>} : () -> tensor<64xf16>
  return %0 : tensor<64xf16>
}
