// RUN: pumice-opt %s --pumice-group-rows --canonicalize | FileCheck %s

!experts = tensor<4x8x16xf32>

// CHECK-LABEL: func @few_rows
// CHECK-NOT: pumice.scatter
// CHECK: pumice.matmul {{.*}} -> tensor<2x1x8xf32>
func.func @few_rows(%x: tensor<2x1x16xf32>, %w: !experts, %chosen: tensor<2x1x1xi32>) -> tensor<2x1x8xf32> {
  %0 = pumice.gather %w, %chosen {axis = 0} : (!experts, tensor<2x1x1xi32>) -> tensor<2x8x16xf32>
  %1 = pumice.matmul %x, %0 {transpose_rhs} : (tensor<2x1x16xf32>, tensor<2x8x16xf32>) -> tensor<2x1x8xf32>
  return %1 : tensor<2x1x8xf32>
}

// At worst, 32 rows need five tiles of 16. Both products use one sort.
// CHECK-LABEL: func @many_rows
// CHECK: pumice.scatter
// CHECK: %[[W:.*]] = pumice.gather %arg1, {{.*}}skips{{.*}} -> tensor<5x8x16xf32>
// CHECK: pumice.matmul %{{.*}}, %[[W]] {{.*}} -> tensor<5x16x8xf32>
// CHECK-NOT: pumice.scatter
// CHECK: pumice.matmul {{.*}} -> tensor<5x16x8xf32>
!rows = tensor<32x1x16xf32>
!results = tensor<32x1x8xf32>
func.func @many_rows(%x: !rows, %w: !experts, %chosen: tensor<32x1x1xi32>, %y: !rows) -> (!results, !results) {
  %0 = pumice.gather %w, %chosen {axis = 0} : (!experts, tensor<32x1x1xi32>) -> tensor<32x8x16xf32>
  %1 = pumice.matmul %x, %0 {transpose_rhs} : (!rows, tensor<32x8x16xf32>) -> !results
  %2 = pumice.matmul %y, %0 {transpose_rhs} : (!rows, tensor<32x8x16xf32>) -> !results
  return %1, %2 : !results, !results
}
