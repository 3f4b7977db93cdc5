// A long row is split after precision is set. The ops that replace the norm are exempt too.
// RUN: pumice-compile %s --target nvidia-h100 --precision f16 --keep-f32 norm --stop-after fuse \
// RUN:   | FileCheck %s --implicit-check-not=xf16
// CHECK: pumice.moments

!t = tensor<2x1048576xf32>
func.func @main(%x: !t) -> !t {
  %0 = math.tanh %x : !t loc("before")
  %1 = pumice.norm layer %0 [1] {epsilon = 1.0e-5} : (!t) -> !t loc("norm")
  %2 = pumice.softmax %1 {axis = 0} : !t loc("after")
  return %2 : !t
}
