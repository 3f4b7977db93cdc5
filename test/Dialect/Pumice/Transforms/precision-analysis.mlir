// RUN: pumice-compile %s --target portable --precision f16 --stop-after fuse --remarks -o %t 2>&1 \
// RUN:   | grep 'in f32' | FileCheck %s --implicit-check-not='f32, because'

!m = tensor<32x32xf32>
// A narrow product would compute its left operand itself, and nothing would be stored.
!wide = tensor<32x4096xf32>
!b = tensor<32x32xi1>

// Products are decided before fusion, so their remarks come first.
// CHECK: node 'angles' multiplies in f32, because it leads to an angle, a coordinate or an integer
// CHECK: node 'offsets' multiplies in f32, because it leads to an angle, a coordinate or an integer
// CHECK: node 'squares' multiplies in f32, because it is made from a square or an exponential

// A short product passes the need for digits on to what it reads.
// CHECK: node 'positions': a result is stored in f32, because it leads to an angle
func.func @angles(%p: tensor<32x1xi32>, %f: tensor<1x4096xf32>) -> !wide {
  %0 = arith.sitofp %p : tensor<32x1xi32> to tensor<32x1xf32> loc("positions")
  %1 = pumice.matmul %0, %f : (tensor<32x1xf32>, tensor<1x4096xf32>) -> !wide loc("angles")
  %2 = math.sin %1 : !wide
  return %2 : !wide
}

// A long one is where the digits are made, so the layer before it is narrowed.
// CHECK: node 'layer': a result is stored in f32, because the op that reads it computes in f32
func.func @coordinates(%x: !m) -> tensor<32x32xi32> {
  %0 = pumice.matmul %x, %x : (!m, !m) -> !m loc("layer")
  %1 = pumice.matmul %0, %x : (!m, !m) -> !m loc("offsets")
  %2 = arith.fptosi %1 : !m to tensor<32x32xi32>
  return %2 : tensor<32x32xi32>
}

// Quantization wants fewer digits than f16 has.
func.func @quantized(%x: !m) -> tensor<32x32xi8> {
  %0 = pumice.matmul %x, %x : (!m, !m) -> !m
  %1 = math.roundeven %0 : !m
  %2 = arith.fptosi %1 : !m to tensor<32x32xi8>
  return %2 : tensor<32x32xi8>
}

// CHECK: node 'square': a result is stored in f32, because it is made from a square
func.func @square(%x: !m, %w: !wide) -> !wide {
  %0 = arith.mulf %x, %x : !m loc("square")
  %1 = pumice.matmul %0, %w : (!m, !wide) -> !wide loc("squares")
  return %1 : !wide
}

// An ELU has an exponential, but not its range.
func.func @elu(%x: !m, %negative: !b) -> !m {
  %0 = math.exp %x : !m
  %1 = arith.select %negative, %0, %x : !b, !m
  %2 = pumice.matmul %1, %x : (!m, !m) -> !m
  return %2 : !m
}

// CHECK: 'masked': a result is stored in f32, because it may hold a mask
func.func @given_mask(%x: !m, %mask: !m) -> !m {
  %0 = pumice.matmul %x, %x : (!m, !m) -> !m loc("scores")
  %1 = arith.addf %0, %mask : !m loc("masked")
  %2 = pumice.softmax %1 {axis = 1} : !m
  return %2 : !m
}

// CHECK: 'filled'{{.*}}: a result is stored in f32, because it is made from a constant beyond f16
func.func @constant_mask(%x: !m, %hidden: !b) -> !m {
  %low = arith.constant dense<-1.0e9> : !m
  %0 = pumice.matmul %x, %x : (!m, !m) -> !m loc("scores")
  %1 = arith.select %hidden, %low, %0 : !b, !m loc("filled")
  %2 = pumice.softmax %1 {axis = 1} : !m
  return %2 : !m
}

// CHECK: node 'chances': a result is stored in f32, because it leads to a divisor or a logarithm
func.func @small_values(%x: !m) -> !m {
  %0 = pumice.softmax %x {axis = 1} : !m loc("chances")
  %1 = pumice.softmax %x {axis = 0} : !m
  %2 = arith.divf %1, %0 : !m
  return %2 : !m
}
