// IR that skips the first stage is held to the limits that that stage checks.
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: pumice-compile %s --target portable --stop-after simplify -o simplified.mlir
// RUN: pumice-compile %s --target portable --stop-after schedule -o scheduled.mlir
// RUN: pumice-compile %s --target portable --stop-after lower -o lowered.mlir
// DEFINE: %{resume} = not pumice-compile - -o model.pumice --start-from

// RUN: sed 's/"n", 4, 8/"n", 2, 8/' simplified.mlir | %{resume} fuse 2>&1 | FileCheck %s --check-prefix=SLICE
// RUN: sed 's/"n", 4, 8/"n", 2, 8/' scheduled.mlir | %{resume} tile 2>&1 | FileCheck %s --check-prefix=SLICE
// SLICE: error: {{.*}}may read outside axis 0

// RUN: sed 's/<s0>/<s3>/' scheduled.mlir | %{resume} tile 2>&1 | FileCheck %s --check-prefix=DIM
// RUN: sed 's/sizes<s0>/sizes<s3>/' lowered.mlir | %{resume} plan 2>&1 | FileCheck %s --check-prefix=DIM
// DIM: error: {{.*}}uses a dimension that pumice.dims does not declare

// RUN: sed 's/xf32/xf80/g' simplified.mlir | not pumice-compile - -o model.pumice --start-from fuse
// RUN: sed 's/math.exp/math.atan/' scheduled.mlir | %{resume} tile 2>&1 | FileCheck %s --check-prefix=OP
// OP: error: 'math.atan' op is not supported

!x = tensor<?xf32, #pumice.sizes<s0>>
module attributes {pumice.dims = [#pumice.dim<"n", 4, 8>]} {
  func.func @main(%x: !x) -> tensor<4xf32> {
    %0 = pumice.slice %x starts [0] steps [1] : (!x) -> tensor<4xf32>
    %1 = math.exp %0 : tensor<4xf32>
    return %1 : tensor<4xf32>
  }
}
