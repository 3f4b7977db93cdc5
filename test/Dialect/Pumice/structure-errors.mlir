// RUN: pumice-opt %s --split-input-file --verify-diagnostics

func.func @init_yield() {
  // expected-error @+1 {{expected a pumice.yield of its result types}}
  %0 = pumice.init -> tensor<2xf32> {
    %w = pumice.weight "w" : tensor<4xf32>
    pumice.yield %w : tensor<4xf32>
  }
  return
}

// -----

func.func @kernel_arguments(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected a block argument like each operand}}
  %0 = pumice.kernel (%x) : (tensor<4xf32>) -> tensor<4xf32> {
    %c = arith.constant dense<0.0> : tensor<4xf32>
    pumice.yield %c : tensor<4xf32>
  }
  return
}

// -----

func.func @kernel_without_result() {
  // expected-error @+1 {{expected a result}}
  pumice.kernel () : () -> () {
    pumice.yield
  }
  return
}

// -----

func.func @two_anchors(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected at most one anchor}}
  %0 = pumice.kernel (%x) : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<4xf32>):
    %b = pumice.softmax %a {axis = 0} : tensor<4xf32>
    %c = pumice.softmax %b {axis = 0} : tensor<4xf32>
    pumice.yield %c : tensor<4xf32>
  }
  return
}

// -----

func.func @pack_fragment(%x: tensor<16x16xf16>) {
  // expected-error @+1 {{expected fragment to be 2 numbers from 8}}
  %0 = pumice.pack %x {fragment = array<i64: 4, 4>, bits = 16}
      : (tensor<16x16xf16>) -> tensor<1x1x32x4xi32>
  return
}

// -----

func.func @pack_bits(%x: tensor<16x16xf16>) {
  // expected-error @+1 {{expected 4, 5, 6, 8 or 16 bits, found 3}}
  %0 = pumice.pack %x {fragment = array<i64: 16, 16>, bits = 3}
      : (tensor<16x16xf16>) -> tensor<1x1x32x4xi32>
  return
}

// -----

func.func @pack_rank(%x: tensor<16x16xf16>) {
  // expected-error @+1 {{expected words of rank 4, found 1}}
  %0 = pumice.pack %x {fragment = array<i64: 16, 16>, bits = 16}
      : (tensor<16x16xf16>) -> tensor<128xi32>
  return
}

// -----

func.func @unpack_without_scales(%x: tensor<1x1x32x4xi32>) {
  // expected-error @+1 {{expected scales and a group size with codes, and only with them}}
  %0 = pumice.unpack %x {bits = 4} : (tensor<1x1x32x4xi32>) -> tensor<16x16xf16>
  return
}

// -----

func.func @custom_without_result() {
  // expected-error @+1 {{expected a result}}
  pumice.custom {source = "", invocations = 1, grid = #pumice.sizes<1, 1, 1>} : () -> ()
  return
}

// -----

func.func @custom_grid() {
  // expected-error @+1 {{expected a grid of three sizes}}
  %0 = pumice.custom {source = "", invocations = 1, grid = #pumice.sizes<1>} : () -> tensor<f32>
  return
}
