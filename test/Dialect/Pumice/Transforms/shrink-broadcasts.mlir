// RUN: pumice-opt %s --pumice-shrink-broadcasts | FileCheck %s

!full = tensor<4x8xi1>

// CHECK-LABEL: func @mask
// CHECK-NOT: pumice.iota
// CHECK: arith.select {{.*}} tensor<1x8xf32>
// CHECK-NEXT: pumice.broadcast
// CHECK-NEXT: return
func.func @mask(%keys: tensor<8xi1>) -> tensor<4x8xf32> {
  %first = arith.constant dense<0> : tensor<4x8xi32>
  %seen = arith.constant dense<0.0> : tensor<4x8xf32>
  %hidden = arith.constant dense<-1.0e9> : tensor<4x8xf32>
  %0 = pumice.iota {axis = 0} : () -> tensor<4x8xi32>
  %1 = arith.cmpi sge, %0, %first : tensor<4x8xi32>
  %2 = pumice.broadcast %keys : (tensor<8xi1>) -> !full
  %3 = arith.andi %1, %2 : !full
  %4 = arith.select %3, %seen, %hidden : !full, tensor<4x8xf32>
  return %4 : tensor<4x8xf32>
}
