// RUN: pumice-opt %s -o %t
// RUN: pumice-opt %s --mlir-print-op-generic | pumice-opt | diff - %t
// RUN: pumice-opt %t | FileCheck %s

// CHECK: #pumice.dim<"batch", 1, 64>, #pumice.dim<"height", 32, 1280, 32>
module attributes {
    pumice.dims = [#pumice.dim<"batch", 1, 64>, #pumice.dim<"height", 32, 1280, 32>],
    pumice.metadata = {author = "someone"}, pumice.precision = f16,
    pumice.version = 1, pumice.weights = "model.safetensors"} {

// CHECK-LABEL: func @products
func.func @products(%x: tensor<4x8x16xf16>, %w: tensor<16x16xf16>, %b: tensor<4x16xf32>) {
  // CHECK: pumice.matmul %{{.*}} {transpose_rhs}
  %0 = pumice.matmul %x, %w {transpose_rhs}
      : (tensor<4x8x16xf16>, tensor<16x16xf16>) -> tensor<4x8x16xf32>
  // CHECK: pumice.dense %arg0, %arg1 :
  %1 = pumice.dense %x, %w : (tensor<4x8x16xf16>, tensor<16x16xf16>) -> tensor<4x8x16xf16>
  // CHECK: pumice.dense gelu_tanh %arg0, %arg1, %arg2 :
  %2 = pumice.dense gelu_tanh %x, %w, %b
      : (tensor<4x8x16xf16>, tensor<16x16xf16>, tensor<4x16xf32>) -> tensor<4x8x16xf32>
  return
}

// CHECK-LABEL: func @dynamic_conv
func.func @dynamic_conv(%x: tensor<?x4x?xf32, #pumice.sizes<s0, s1>> {pumice.name = "x"}) {
  // CHECK: pumice.weight "conv.weight"
  %w = pumice.weight "conv.weight" : tensor<6x2x3xf32>
  // CHECK: pumice.conv {{.*}} -> tensor<?x6x?xf32, #pumice.sizes<s0, (s1 - 3) floordiv 2 + 1>>
  %0 = pumice.conv %x, %w {groups = 2, strides = array<i64: 2>}
      : (tensor<?x4x?xf32, #pumice.sizes<s0, s1>>, tensor<6x2x3xf32>)
      -> tensor<?x6x?xf32, #pumice.sizes<s0, (s1 - 3) floordiv 2 + 1>>
  return
}

// CHECK-LABEL: func @quantized
func.func @quantized(%x: tensor<1x7xf16>, %w: tensor<3x4xi8>, %s: tensor<2x4xf16>,
                     %z: tensor<2x4xi8>, %b: tensor<3xf32>) {
  // CHECK: pumice.quantized_linear {{.*}} zero_points %arg3 bias %arg4 {group_size = 4
  %0 = pumice.quantized_linear %x, %w, %s zero_points %z bias %b {group_size = 4}
      : (tensor<1x7xf16>, tensor<3x4xi8>, tensor<2x4xf16>, tensor<2x4xi8>, tensor<3xf32>)
      -> tensor<1x3xf32>
  // CHECK: pumice.dequantize {{.*}} {bits = 8
  %1 = pumice.dequantize %w, %s {group_size = 2, bits = 8}
      : (tensor<3x4xi8>, tensor<2x4xf16>) -> tensor<3x4xf16>
  return
}

// CHECK-LABEL: func @layers
func.func @layers(%x: tensor<1x2x4xf32>, %c: tensor<2xf32>) {
  // CHECK: pumice.activation silu
  %0 = pumice.activation silu %x : tensor<1x2x4xf32>
  // CHECK: pumice.polyval %arg0, %arg1, %arg1
  %1 = pumice.polyval %x, %c, %c
      : (tensor<1x2x4xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<1x2x4xf32>
  // CHECK: pumice.batch_norm
  %2 = pumice.batch_norm %x, %c, %c, %c, %c {epsilon = 1.0e-5}
      : (tensor<1x2x4xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>)
      -> tensor<1x2x4xf32>
  // CHECK: pumice.pool average {{.*}} {count_padding
  %3 = pumice.pool average %x {window = array<i64: 2>, padding = array<i64: 1, 0>, count_padding}
      : (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
  // CHECK: pumice.reduce mean %arg0 [0, 2]
  %4 = pumice.reduce mean %x [0, 2] : (tensor<1x2x4xf32>) -> tensor<2xf32>
  // CHECK: pumice.softmax {{.*}} log}
  %5 = pumice.softmax %x {axis = 1, log} : tensor<1x2x4xf32>
  return
}

// CHECK-LABEL: func @transformer
func.func @transformer(%x: tensor<1x1x2x2xf32>, %angle: tensor<f32>, %at: tensor<1xi32>) {
  // CHECK: pumice.norm rms %arg0 [3]
  %0 = pumice.norm rms %x [3] {epsilon = 1.0e-5} : (tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
  // CHECK: pumice.rotary %arg0, %arg1, %arg1 {interleaved}
  %1 = pumice.rotary %x, %angle, %angle {interleaved}
      : (tensor<1x1x2x2xf32>, tensor<f32>, tensor<f32>) -> tensor<1x1x2x2xf32>
  // CHECK: pumice.attention %0, %1, %arg0 mask %arg1 position %arg2 {causal
  %2 = pumice.attention %0, %1, %x mask %angle position %at {scale = 0.5, causal}
      : (tensor<1x1x2x2xf32>, tensor<1x1x2x2xf32>, tensor<1x1x2x2xf32>, tensor<f32>, tensor<1xi32>)
      -> tensor<1x1x2x2xf32>
  return
}

// CHECK-LABEL: func @indexing
func.func @indexing(%x: tensor<4xf32>) {
  // CHECK: pumice.iota
  %0 = pumice.iota {axis = 0} : () -> tensor<2xi32>
  // CHECK: pumice.gather %arg0, %0
  %1 = pumice.gather %x, %0 {axis = 0} : (tensor<4xf32>, tensor<2xi32>) -> tensor<2xf32>
  // CHECK: pumice.scatter max %arg0, %0, %1
  %2 = pumice.scatter max %x, %0, %1 {axis = 0}
      : (tensor<4xf32>, tensor<2xi32>, tensor<2xf32>) -> tensor<4xf32>
  // CHECK: pumice.size {value = #pumice.sizes<s0 * 2>}
  %3 = pumice.size {value = #pumice.sizes<s0 * 2>} : () -> tensor<i32>
  return
}

// CHECK-LABEL: func @views
func.func @views(%x: tensor<1x4x2xi8>) {
  // CHECK: pumice.reshape
  %0 = pumice.reshape %x : (tensor<1x4x2xi8>) -> tensor<8xi8>
  // CHECK: pumice.transpose %arg0 [2, 0, 1]
  %1 = pumice.transpose %x [2, 0, 1] : (tensor<1x4x2xi8>) -> tensor<2x1x4xi8>
  // CHECK: pumice.broadcast
  %2 = pumice.broadcast %0 : (tensor<8xi8>) -> tensor<3x8xi8>
  // CHECK: pumice.slice %0 starts [7] steps [-2]
  %3 = pumice.slice %0 starts [7] steps [-2] : (tensor<8xi8>) -> tensor<4xi8>
  // CHECK: pumice.windows
  %4 = pumice.windows %x
      {window = array<i64: 2>, strides = array<i64: 1>, dilations = array<i64: 2>}
      : (tensor<1x4x2xi8>) -> tensor<1x2x2x2xi8>
  // CHECK: pumice.pad %0 low [1] high [2] {value = -1 : i8}
  %5 = pumice.pad %0 low [1] high [2] {value = -1 : i8} : (tensor<8xi8>) -> tensor<11xi8>
  // CHECK: pumice.concat %0, %3
  %6 = pumice.concat %0, %3 {axis = 0} : (tensor<8xi8>, tensor<4xi8>) -> tensor<12xi8>
  // CHECK: pumice.materialize
  %7 = pumice.materialize %0 : tensor<8xi8>
  return
}

// CHECK-LABEL: func @regions
func.func @regions(%x: tensor<16x16xf16>) {
  // CHECK: pumice.init -> tensor<1x1x32x4xi32> {
  %0 = pumice.init -> tensor<1x1x32x4xi32> {
    %w = pumice.weight "w" : tensor<16x16xf16>
    // CHECK: pumice.pack
    %p = pumice.pack %w {fragment = array<i64: 16, 16>, bits = 16}
        : (tensor<16x16xf16>) -> tensor<1x1x32x4xi32>
    pumice.yield %p : tensor<1x1x32x4xi32>
  }
  // CHECK: pumice.kernel schedule #pumice.matrix<fragment = 16x16x16, tile = 16x16x16, subgroups = 1x1x1, packed = true>
  %1 = pumice.kernel schedule
      #pumice.matrix<fragment = 16x16x16, tile = 16x16x16, subgroups = 1x1x1, packed = true>
      (%x, %0) : (tensor<16x16xf16>, tensor<1x1x32x4xi32>) -> tensor<16x16xf16> {
  ^bb0(%a: tensor<16x16xf16>, %p: tensor<1x1x32x4xi32>):
    // CHECK: pumice.unpack
    %b = pumice.unpack %p {bits = 16} : (tensor<1x1x32x4xi32>) -> tensor<16x16xf16>
    %c = pumice.matmul %a, %b : (tensor<16x16xf16>, tensor<16x16xf16>) -> tensor<16x16xf16>
    pumice.yield %c : tensor<16x16xf16>
  }
  return
}

// CHECK-LABEL: func private @schedules
// CHECK-SAME: #pumice.map<invocations = 128, vector = 4, unroll = 2>
// CHECK-SAME: #pumice.row_reduce<invocations = 128, row_invocations = 32, vector = 4, across_rows = true>
// CHECK-SAME: #pumice.small_batch<invocations = 64, vector = 2>
// CHECK-SAME: #pumice.gemv<invocations = 128, k_invocations = 32, rows = 1, columns = 4, vector = 8>
// CHECK-SAME: #pumice.register_tile<tile = 64x32x8, invocations = 8x8x1, split_k = 2>
// CHECK-SAME: #pumice.matrix_attention<fragment = 16x16x16, subgroups = 2, keys = 32>
// CHECK-SAME: #pumice.team_attention<invocations = 32, depth_invocations = 2, key_teams = 8, rows = 1, keys = 2, split_keys = 3>
// CHECK-SAME: #pumice.pack<subgroups = 4>
func.func private @schedules() attributes {all = [
  #pumice.map<invocations = 128, vector = 4, unroll = 2>,
  #pumice.row_reduce<invocations = 128, row_invocations = 32, vector = 4, across_rows = true>,
  #pumice.small_batch<invocations = 64, vector = 2>,
  #pumice.gemv<invocations = 128, k_invocations = 32, rows = 1, columns = 4, vector = 8>,
  #pumice.register_tile<tile = 64x32x8, invocations = 8x8x1, split_k = 2>,
  #pumice.matrix_attention<fragment = 16x16x16, subgroups = 2, keys = 32>,
  #pumice.team_attention<invocations = 32, depth_invocations = 2, key_teams = 8, rows = 1, keys = 2, split_keys = 3>,
  #pumice.pack<subgroups = 4>]}

}
