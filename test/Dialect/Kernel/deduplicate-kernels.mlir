// RUN: pumice-opt %s --split-input-file --pumice-deduplicate-kernels \
// RUN:   | FileCheck %s --implicit-check-not=@twin

// CHECK: kernel.func @first
kernel.func @first <invocations = 64> {
^bb0(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>):
  %i = kernel.id invocation
  %v = kernel.load 4 from %x[%i + 0] : !kernel.buffer<f32> -> i32
  kernel.store 4 of %v to %y[%i + 0] : i32 -> !kernel.buffer<f32>
}
kernel.func @twin <invocations = 64> {
^bb0(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>):
  %i = kernel.id invocation loc("elsewhere")
  %v = kernel.load 4 from %x[%i + 0] : !kernel.buffer<f32> -> i32
  kernel.store 4 of %v to %y[%i + 0] : i32 -> !kernel.buffer<f32>
}
// CHECK: kernel.func @other_launch
kernel.func @other_launch <invocations = 32> {
^bb0(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>):
  %i = kernel.id invocation
  %v = kernel.load 4 from %x[%i + 0] : !kernel.buffer<f32> -> i32
  kernel.store 4 of %v to %y[%i + 0] : i32 -> !kernel.buffer<f32>
}
// CHECK: kernel.func @other_offset
kernel.func @other_offset <invocations = 64> {
^bb0(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>):
  %i = kernel.id invocation
  %v = kernel.load 4 from %x[%i + 1] : !kernel.buffer<f32> -> i32
  kernel.store 4 of %v to %y[%i + 0] : i32 -> !kernel.buffer<f32>
}
// CHECK: kernel.func @other_direction
kernel.func @other_direction <invocations = 64> {
^bb0(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>):
  %i = kernel.id invocation
  %v = kernel.load 4 from %y[%i + 0] : !kernel.buffer<f32> -> i32
  kernel.store 4 of %v to %x[%i + 0] : i32 -> !kernel.buffer<f32>
}

// CHECK-LABEL: func @main
// CHECK: pumice.init
// CHECK: kernel.dispatch @first
// CHECK: kernel.dispatch @first
// CHECK: kernel.dispatch @other_launch
func.func @main() -> tensor<64xf32> {
  %0 = pumice.init -> tensor<64xf32> {
    %w = pumice.weight "w" : tensor<64xf32>
    %t = kernel.dispatch @twin grid #pumice.sizes<1, 1, 1>(%w) : (tensor<64xf32>) -> tensor<64xf32>
    pumice.yield %t : tensor<64xf32>
  }
  %1 = kernel.dispatch @twin grid #pumice.sizes<1, 1, 1>(%0) : (tensor<64xf32>) -> tensor<64xf32>
  %2 = kernel.dispatch @other_launch grid #pumice.sizes<1, 1, 1>(%1) : (tensor<64xf32>) -> tensor<64xf32>
  return %2 : tensor<64xf32>
}

// -----

// CHECK: spirv.module @first
spirv.module @first Logical GLSL450 {
  spirv.func @main() "None" {
    %0 = spirv.Constant 1 : i32
    spirv.Return
  }
}
spirv.module @twin Logical GLSL450 {
  spirv.func @main() "None" {
    %0 = spirv.Constant 1 : i32
    spirv.Return
  }
}
// CHECK: spirv.module @other_constant
spirv.module @other_constant Logical GLSL450 {
  spirv.func @main() "None" {
    %0 = spirv.Constant 2 : i32
    spirv.Return
  }
}

// CHECK-LABEL: func @lowered
// CHECK: kernel.dispatch @first
func.func @lowered() -> tensor<4xf32> {
  %0 = kernel.dispatch @twin grid #pumice.sizes<1, 1, 1>() : () -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
