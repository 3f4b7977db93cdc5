// RUN: pumice-opt %s --pumice-set-target=target=portable --pumice-flatten-branches=max-branches=1 \
// RUN:   | FileCheck %s
// RUN: pumice-opt %s --pumice-set-target=target=portable --pumice-flatten-branches=max-branches=2 \
// RUN:   | FileCheck %s --check-prefix=KEPT

// A load that is not wanted reads element 0. A store keeps its branch.
// CHECK: %[[I:.+]] = arith.addi
// CHECK-NEXT: %[[INSIDE:.+]] = arith.cmpi
// CHECK-NOT: scf.if
// CHECK: %[[START:.+]] = arith.constant -3
// CHECK-NEXT: %[[AT:.+]] = arith.select %[[INSIDE]], %[[I]], %[[START]]
// CHECK-NEXT: %[[WORD:.+]] = kernel.load 4 from %{{.*}}[%[[AT]] + 3]
// CHECK-NEXT: arith.select %[[INSIDE]], %[[WORD]], %c0_i32
// CHECK-NEXT: scf.if %[[INSIDE]] {
// CHECK-NEXT: kernel.store
// KEPT-COUNT-2: scf.if
kernel.func @guarded <invocations = 1> {
^bb0(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>):
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %five = arith.constant 5 : i32
  %eight = arith.constant 8 : i32
  %lane = kernel.id lane
  scf.for %trip = %zero to %eight step %one : i32 {
    %i = arith.addi %trip, %lane : i32
    %inside = arith.cmpi ult, %i, %five : i32
    %padded = scf.if %inside -> i32 {
      %word = kernel.load 4 from %x[%i + 3] : !kernel.buffer<f32> -> i32
      scf.yield %word : i32
    } else {
      scf.yield %zero : i32
    }
    scf.if %inside {
      kernel.store 4 of %padded to %y[%i + 0] : i32 -> !kernel.buffer<f32>
    }
  }
}

// All lanes load from one address.
// KEPT-LABEL: @shared
// KEPT-NOT: scf.if
kernel.func @shared <invocations = 64> {
^bb0(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>):
  %five = arith.constant 5 : i32
  %i = kernel.id workgroup_x
  %inside = arith.cmpi ult, %i, %five : i32
  %padded = scf.if %inside -> i32 {
    %word = kernel.load 4 from %x[%i + 0] : !kernel.buffer<f32> -> i32
    scf.yield %word : i32
  } else {
    scf.yield %five : i32
  }
  kernel.store 4 of %padded to %y[%i + 0] : i32 -> !kernel.buffer<f32>
}
