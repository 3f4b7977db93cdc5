// The IR after each stage parses back, and compiling on from it gives the same kernels and plan.
// RUN: rm -rf %t && mkdir %t
// DEFINE: %{options} = --precision f16 --schedule packed_matrix
// RUN: pumice-compile %s --target lavapipe %{options} --stop-after plan -o %t/direct.mlir
// RUN: pumice-opt %t/direct.mlir -o %t/want.mlir

// DEFINE: %{after} =
// DEFINE: %{next} =
// DEFINE: %{resume} = \
// DEFINE:   pumice-compile %s --target lavapipe %{options} --stop-after %{after} -o %t/%{after}.mlir && \
// DEFINE:   pumice-compile %t/%{after}.mlir %{options} --start-from %{next} --stop-after plan \
// DEFINE:     | pumice-opt | diff - %t/want.mlir

// REDEFINE: %{after} = simplify
// REDEFINE: %{next} = fuse
// RUN: %{resume}
// REDEFINE: %{after} = fuse
// REDEFINE: %{next} = schedule
// RUN: %{resume}
// REDEFINE: %{after} = schedule
// REDEFINE: %{next} = tile
// RUN: %{resume}
// REDEFINE: %{after} = tile
// REDEFINE: %{next} = lower
// RUN: %{resume}
// REDEFINE: %{after} = lower
// REDEFINE: %{next} = plan
// RUN: %{resume}

// RUN: pumice-compile %t/lower.mlir --start-from plan -o %t/model.pumice
// RUN: pumice-run %t/model.pumice --input 'x=2x8x2x2xf32=1' --expect 'y=2x8x2x2xf32=0.125'

!x = tensor<?x8x2x2xf32, #pumice.sizes<s0>>
module attributes {pumice.dims = [#pumice.dim<"batch", 1, 4>]} {
  func.func @main(%x: !x {pumice.name = "x"}) -> (!x {pumice.name = "y"}) {
    %w = arith.constant dense<0.25> : tensor<8x8x3x3xf32>
    %0 = pumice.conv %x, %w {padding = array<i64: 1, 1, 1, 1>} : (!x, tensor<8x8x3x3xf32>) -> !x
    %1 = math.tanh %0 : !x
    %2 = pumice.softmax %1 {axis = 1} : !x
    return %2 : !x
  }
}
