// RUN: rm -rf %t && mkdir -p %t/model %t/elsewhere
// RUN: %python %S/../Target/Inputs/write_weights.py %t/model
// DEFINE: %{compile} = pumice-compile --start-from plan

// Beside the input, under its name.
// RUN: cp %s %t/model/sound.mlir && %{compile} %t/model/sound.mlir --target lavapipe -o %t/beside
// RUN: %inspect %t/beside | FileCheck %s
// CHECK: weight w 8 ends 0000803f00000040

// By the module's attribute, relative to the input.
// RUN: sed 's|^module|& attributes {pumice.weights = "../model/sound.safetensors"}|' %s > %t/elsewhere/named.mlir
// RUN: %{compile} %t/elsewhere/named.mlir --target lavapipe -o %t/named && cmp %t/beside %t/named

// The flag overrides the attribute.
// RUN: not %{compile} %t/elsewhere/named.mlir --weights %t/model/short -o %t/flag 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FLAG
// FLAG: model/short: it is too short

// IR that was saved elsewhere remembers its weights, its target and its nodes.
// RUN: %{compile} %t/model/sound.mlir --target lavapipe --stop-after plan -o %t/elsewhere/saved.mlir
// RUN: %{compile} %t/elsewhere/saved.mlir -o %t/resumed && cmp %t/beside %t/resumed

// RUN: not %{compile} %t/elsewhere/saved.mlir --target portable -o %t/other 2>&1 \
// RUN:   | FileCheck %s --check-prefix=RETARGET
// RETARGET: error: this IR is already compiled in part for 'lavapipe'; leave out --target

// RUN: not %{compile} %t/model/sound.mlir -o %t/model/sound.safetensors 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OVERWRITE
// OVERWRITE: error: the output would overwrite {{.*}}sound.safetensors

module {
  spirv.module @k Logical GLSL450 requires #spirv.vce<v1.6, [Shader], []>
      attributes {kernel.launch = #kernel.launch<invocations = 64>} {}

  func.func @main() -> tensor<2xf32> {
    %w = pumice.weight "w" : tensor<2xf32>
    %y = kernel.dispatch @k grid #pumice.sizes<1, 1, 1>(%w)
        : (tensor<2xf32>) -> tensor<2xf32> loc("copy")
    return %y : tensor<2xf32>
  }
}
