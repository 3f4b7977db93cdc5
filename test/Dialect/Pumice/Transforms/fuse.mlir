// Every kernel is matched, so each case also checks their number.
// RUN: pumice-opt %s --pumice-decompose --pumice-fuse \
// RUN:   | FileCheck %s --implicit-check-not=pumice.kernel

!image = tensor<1x6x6x8xf32>
!m = tensor<8x8xf32>
!v = tensor<8xf32>

// CHECK-LABEL: func @conv_bias_residual_relu
// CHECK: pumice.kernel
// CHECK: pumice.windows
// CHECK: pumice.matmul
// CHECK-COUNT-2: arith.addf
// CHECK: pumice.activation relu
// CHECK-NEXT: pumice.yield
func.func @conv_bias_residual_relu(%x: !image, %w: tensor<8x3x3x8xf32>, %b: !v) -> !image {
  %0 = pumice.conv %x, %w, %b {channels_last, padding = array<i64: 1, 1, 1, 1>}
      : (!image, tensor<8x3x3x8xf32>, !v) -> !image
  %1 = arith.addf %0, %x : !image
  %2 = pumice.activation relu %1 : !image
  return %2 : !image
}

// CHECK-LABEL: func @matmul_bias_gelu
// CHECK: pumice.kernel schedule #pumice.small_batch<invocations = 64, vector = 1>
// CHECK: pumice.matmul %arg{{[0-9]}}, %arg{{[0-9]}} :
// CHECK: pumice.activation gelu
// CHECK-NEXT: pumice.yield
func.func @matmul_bias_gelu(%x: !m, %w: !m, %b: !v) -> !m {
  %0 = pumice.matmul %x, %w {pumice.schedule = #pumice.small_batch<invocations = 64, vector = 1>}
      : (!m, !m) -> !m
  %1 = pumice.broadcast %b : (!v) -> !m
  %2 = arith.addf %0, %1 : !m
  %3 = pumice.activation gelu %2 : !m
  return %3 : !m
}

// CHECK-LABEL: func @elementwise_views_polyval
// CHECK: pumice.kernel
// CHECK: math.exp
// CHECK: pumice.polyval
// CHECK: arith.mulf
// CHECK-NEXT: pumice.yield
func.func @elementwise_views_polyval(%x: !m, %c: tensor<3xf32>) -> tensor<16xf32> {
  %0 = math.exp %x : !m
  %1 = pumice.transpose %0 [1, 0] : (!m) -> !m
  %2 = pumice.polyval %1, %c : (!m, tensor<3xf32>) -> !m
  %3 = pumice.reshape %2 : (!m) -> tensor<64xf32>
  %4 = pumice.slice %3 starts [1] steps [4] : (tensor<64xf32>) -> tensor<14xf32>
  %5 = pumice.pad %4 low [1] high [1] : (tensor<14xf32>) -> tensor<16xf32>
  %6 = arith.mulf %5, %5 : tensor<16xf32>
  return %6 : tensor<16xf32>
}

// A product reads each element many times, so only views go into its loads.
// CHECK-LABEL: func @arithmetic_before_a_product
// CHECK: pumice.kernel
// CHECK: math.exp
// CHECK: pumice.kernel
// CHECK: pumice.transpose
// CHECK: pumice.matmul
func.func @arithmetic_before_a_product(%x: !m, %w: !m) -> !m {
  %0 = math.exp %x : !m
  %1 = pumice.transpose %0 [1, 0] : (!m) -> !m
  %2 = pumice.matmul %1, %w : (!m, !m) -> !m
  return %2 : !m
}

// CHECK-LABEL: func @shared_arithmetic_is_stored
// CHECK: %[[SHARED:.*]] = pumice.kernel
// CHECK: math.exp
// CHECK: pumice.kernel(%[[SHARED]])
// CHECK: pumice.kernel(%[[SHARED]])
func.func @shared_arithmetic_is_stored(%x: !m) -> (!v, !v) {
  %0 = math.exp %x : !m
  %1 = pumice.reduce sum %0 [0] : (!m) -> !v
  %2 = pumice.reduce max %0 [1] : (!m) -> !v
  return %1, %2 : !v, !v
}

// CHECK-LABEL: func @shared_view_is_repeated
// CHECK: pumice.kernel(%arg0)
// CHECK: pumice.transpose
// CHECK: pumice.kernel(%arg0)
// CHECK: pumice.transpose
func.func @shared_view_is_repeated(%x: !m) -> (!v, !v) {
  %0 = pumice.transpose %x [1, 0] : (!m) -> !m
  %1 = pumice.reduce sum %0 [0] : (!m) -> !v
  %2 = pumice.reduce max %0 [1] : (!m) -> !v
  return %1, %2 : !v, !v
}

// CHECK-LABEL: func @two_results
// CHECK: %[[BOTH:.*]]:2 = pumice.kernel
// CHECK: return %[[BOTH]]#0, %[[BOTH]]#1
func.func @two_results(%x: !m, %w: !m) -> (!m, !m) {
  %0 = pumice.matmul %x, %w : (!m, !m) -> !m
  %1 = pumice.activation relu %0 : !m
  return %0, %1 : !m, !m
}

// CHECK-LABEL: func @materialize_divides
// CHECK: pumice.kernel
// CHECK: math.exp
// CHECK: pumice.kernel
// CHECK: math.log
func.func @materialize_divides(%x: !m) -> !m {
  %0 = math.exp %x : !m
  %1 = pumice.materialize %0 : !m
  %2 = math.log %1 : !m
  return %2 : !m
}

// CHECK-LABEL: func @returned_input_is_copied
// CHECK: %[[FIRST:.*]] = pumice.kernel
// CHECK: %[[SECOND:.*]] = pumice.kernel
// CHECK: return %[[FIRST]], %[[SECOND]]
func.func @returned_input_is_copied(%x: !m) -> (!m, !m) {
  return %x, %x : !m, !m
}

// 128 bytes of push constants hold 16 addresses: the parameter block, a result and 14 operands.
// CHECK-LABEL: func @buffer_budget
// CHECK: %[[FRONT:.*]] = pumice.kernel({{(%arg[0-9]+, ){13}%arg13}})
// CHECK: pumice.kernel(%arg14, %arg15, %[[FRONT]])
func.func @buffer_budget(%a: !v, %b: !v, %c: !v, %d: !v, %e: !v, %f: !v, %g: !v, %h: !v,
                         %i: !v, %j: !v, %k: !v, %l: !v, %m: !v, %n: !v, %o: !v, %p: !v)
    -> tensor<128xf32> {
  %0 = pumice.concat %a, %b, %c, %d, %e, %f, %g, %h, %i, %j, %k, %l, %m, %n, %o, %p {axis = 0}
      : (!v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v) -> tensor<128xf32>
  return %0 : tensor<128xf32>
}

!tall = tensor<512x32xf32>
!halves = tensor<512x32xf16>

// CHECK-LABEL: func @narrow_product_scales_as_it_loads
// CHECK: pumice.kernel
// CHECK: arith.mulf
// CHECK: pumice.matmul
func.func @narrow_product_scales_as_it_loads(%x: !tall, %s: tensor<32xf32>, %w: tensor<32x32xf32>) -> !tall {
  %0 = pumice.broadcast %s : (tensor<32xf32>) -> !tall
  %1 = arith.mulf %x, %0 : !tall
  %2 = pumice.matmul %1, %w : (!tall, tensor<32x32xf32>) -> !tall
  return %2 : !tall
}

// CHECK-LABEL: func @wide_product_does_not
// CHECK: pumice.kernel
// CHECK: arith.mulf
// CHECK: pumice.kernel
// CHECK: pumice.matmul
func.func @wide_product_does_not(%x: !tall, %s: !tall, %w: tensor<32x4096xf32>) -> tensor<512x4096xf32> {
  %0 = arith.mulf %x, %s : !tall
  %1 = pumice.matmul %0, %w : (!tall, tensor<32x4096xf32>) -> tensor<512x4096xf32>
  return %1 : tensor<512x4096xf32>
}

// CHECK-LABEL: func @gathers_stay_with_their_arithmetic
// CHECK: pumice.kernel
// CHECK: pumice.gather
// CHECK: arith.addf
// CHECK: pumice.kernel
// CHECK: pumice.matmul
func.func @gathers_stay_with_their_arithmetic(%x: !tall, %i: tensor<512x32xi32>, %w: tensor<32x32xf32>) -> !tall {
  %0 = pumice.gather %x, %i {axis = 0} : (!tall, tensor<512x32xi32>) -> !tall
  %1 = arith.addf %0, %x : !tall
  %2 = pumice.matmul %1, %w : (!tall, tensor<32x32xf32>) -> !tall
  return %2 : !tall
}

// CHECK-LABEL: func @readers_widen
// CHECK: pumice.kernel{{.*}} -> tensor<512x32xf16>
// CHECK: pumice.kernel
// CHECK: arith.extf
// CHECK: pumice.softmax
func.func @readers_widen(%x: !halves, %w: tensor<32x32xf16>) -> !tall {
  %0 = pumice.matmul %x, %w : (!halves, tensor<32x32xf16>) -> !halves
  %1 = arith.extf %0 : !halves to !tall
  %2 = pumice.softmax %1 {axis = 1} : !tall
  return %2 : !tall
}

// CHECK-LABEL: func @reductions_make_their_terms
// CHECK: pumice.kernel{{.*}} -> tensor<512x32xf16>
// CHECK: pumice.kernel
// CHECK: arith.mulf
// CHECK: pumice.reduce
func.func @reductions_make_their_terms(%x: !halves, %w: tensor<32x32xf16>) -> (!halves, tensor<8x32xf32>) {
  %0 = pumice.matmul %x, %w : (!halves, tensor<32x32xf16>) -> !halves
  %1 = arith.extf %0 : !halves to !tall
  %2 = arith.mulf %1, %1 : !tall
  %3 = pumice.reshape %2 : (!tall) -> tensor<8x64x32xf32>
  %4 = pumice.reduce sum %3 [1] : (tensor<8x64x32xf32>) -> tensor<8x32xf32>
  return %0, %4 : !halves, tensor<8x32xf32>
}
