// RUN: pumice-opt %s --pumice-compile-shaders --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: kernel.dispatch @custom grid #pumice.sizes<2, 1, 1>(%arg0) :
// CHECK: kernel.binary @custom {{.*}}invocations = 4, shared_bytes = 64>
func.func @shares(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = pumice.custom %x {
    source = "shared vec4 tile[4]; void main() { tile[0].x = input0[0]; output0[input0_shape[0] - 1] = tile[0].x; }",
    invocations = 4, grid = #pumice.sizes<2, 1, 1>
  } : (tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

func.func @typo() {
  // expected-error @+1 {{does not compile: mine.comp:11: error: 'outptu0' : undeclared identifier}}
  %0 = pumice.custom {
    source = "void main() {\0A  outptu0[0] = 1;\0A}", file = "mine.comp", line = 10,
    invocations = 1, grid = #pumice.sizes<1, 1, 1>
  } : () -> tensor<1xf32>
  return
}

// -----

func.func @binding() {
  // expected-error @+1 {{declares a binding; use input0, output0 and so on instead}}
  %0 = pumice.custom {
    source = "layout(binding = 0) buffer B { float b; }; void main() { output0[0] = b; }",
    invocations = 1, grid = #pumice.sizes<1, 1, 1>
  } : () -> tensor<1xf32>
  return
}
