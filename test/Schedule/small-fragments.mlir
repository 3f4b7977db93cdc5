// Each of 32 lanes holds two sums of an 8x8 fragment. That is too few for attention, so the
// check of the layout must be a product.
// RUN: echo '{"name": "small", "subgroup_size": 32, \
// RUN:   "features": ["storage16", "float16", "subgroup_shuffle", "cooperative_matrix"], \
// RUN:   "matrices": [{"m": 8, "n": 8, "k": 8, "operand": "f16", "accumulator": "f32"}], \
// RUN:   "layouts": [{"m": 8, "n": 8, "k": 8, "operand": "f16", "accumulator": "f32", \
// RUN:     "lhs": [2, 8, 16, 4, 32, 1], "rhs": [2, 8, 16, 4, 32, 1], "sum": [2, 8, 16, 4, 32, 1]}]}' > %t.json
// RUN: pumice-compile %s --target %t.json --stop-after plan -o - | FileCheck %s

// CHECK: func.func private @lane_layout
!t = tensor<32x32xf16>
func.func @main(%x: !t, %y: !t) -> !t {
  %0 = pumice.matmul %x, %y {pumice.schedule = #pumice.matrix<fragment = 8x8x8,
      tile = 16x32x16, subgroups = 1x1x1, in_registers = true>} : (!t, !t) -> !t
  return %0 : !t
}
