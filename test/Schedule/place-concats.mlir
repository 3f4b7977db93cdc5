// RUN: pumice-opt %s --pumice-set-target=target=portable --pumice-fuse \
// RUN:   --pumice-choose-schedules --pumice-place-concats | FileCheck %s

!part = tensor<4x8xf32>
!whole = tensor<4x16xf32>

// CHECK-LABEL: @producers_write_the_whole
// CHECK: %[[FIRST:.*]] = pumice.kernel
// CHECK: pumice.insert %{{.*}} {axis = 1 : i64, start = 0 : i64}
// CHECK: pumice.kernel {{.*}}%[[FIRST]]
// CHECK: pumice.insert %{{.*}} into %{{.*}} {axis = 1 : i64, start = 8 : i64}
// CHECK-NOT: pumice.concat
func.func @producers_write_the_whole(%x: !part, %z: !part) -> !whole {
  %a = pumice.softmax %x {axis = 1} : !part
  %b = pumice.softmax %z {axis = 1} : !part
  %c = pumice.concat %a, %b {axis = 1} : (!part, !part) -> !whole
  return %c : !whole
}

// The loop writes over what it carries, and %a is read after it.
// CHECK-LABEL: @carried_by_a_loop
// CHECK-NOT: pumice.insert
// CHECK: pumice.concat
func.func @carried_by_a_loop(%x: !part, %z: !part) -> !part {
  %a = pumice.softmax %x {axis = 1} : !part
  %b = pumice.softmax %z {axis = 1} : !part
  %c = pumice.concat %a, %b {axis = 1} : (!part, !part) -> !whole
  %last = pumice.for %c {count = #pumice.sizes<3>} : (!whole) -> !whole {
  ^bb0(%carried: !whole, %trip: tensor<i32>):
    %next = arith.addf %carried, %carried : !whole
    pumice.yield %next : !whole
  }
  %half = pumice.slice %last starts [0, 0] steps [1, 1] : (!whole) -> !part
  %y = arith.addf %half, %a : !part
  return %y : !part
}
