// Kernels with little parallel work, or too much for one subgroup, still fill an H100.
// RUN: pumice-compile %s --target nvidia-h100 --stop-after schedule -o - | FileCheck %s

// CHECK-LABEL: func @deep_head
!deep = tensor<1x1x4096x512xf16>
func.func @deep_head(%q: !deep, %k: !deep) -> !deep {
  // CHECK: #pumice.matrix_attention<{{.*}}depth_subgroups = 2>
  %0 = pumice.attention %q, %k, %k {scale = 0.1} : (!deep, !deep, !deep) -> !deep
  return %0 : !deep
}

// Each of 132 compute units gets two workgroups.
// CHECK-LABEL: func @long_cache
!query = tensor<1x32x1x128xf16>
!cache = tensor<1x8x16384x128xf16>
func.func @long_cache(%q: !query, %k: !cache, %p: tensor<1xi32>) -> !query {
  // CHECK: pumice.attention {{.*}}parts = 33
  %0 = pumice.attention %q, %k, %k position %p {scale = 0.1, causal}
      : (!query, !cache, !cache, tensor<1xi32>) -> !query
  return %0 : !query
}

// CHECK-LABEL: func @few_rows
!rows = tensor<16x62720xf16>
func.func @few_rows(%x: !rows) -> !rows {
  // CHECK: #pumice.row_reduce<{{.*}}copies = 4>
  %0 = pumice.norm layer %x [1] {epsilon = 1.0e-5} : (!rows) -> !rows
  return %0 : !rows
}
