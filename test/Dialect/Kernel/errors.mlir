// RUN: pumice-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected every argument to be a buffer}}
kernel.func @scalar_argument <invocations = 1> {
^bb0(%x: i32):
}

// -----

func.func @grid() {
  // expected-error @+1 {{expected a grid of three sizes}}
  %0 = kernel.dispatch @k grid #pumice.sizes<1>() : () -> tensor<f32>
  return
}

// -----

func.func @in_place() {
  // expected-error @+1 {{expected in_place to have an input, or -1, for each result}}
  %0 = kernel.dispatch @k grid #pumice.sizes<1, 1, 1>() {in_place = array<i64: 0>} : () -> tensor<f32>
  return
}

// -----

func.func @placement() {
  // expected-error @+1 {{expected a block and an offset for each result}}
  %0 = kernel.dispatch @k grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0>} : () -> tensor<f32>
  return
}

// -----

func.func @load_bytes(%b: !kernel.buffer<f32>, %i: i32) {
  // expected-error @+1 {{expected 1, 2, 4, 8 or 16 bytes, found 12}}
  %0 = kernel.load 12 from %b[%i + 0] : !kernel.buffer<f32> -> vector<4xi32>
  return
}

// -----

func.func @store_words(%b: !kernel.buffer<f32>, %i: i32) {
  // expected-error @+1 {{expected 8 bytes to be held in 'vector<2xi32>', found 'i32'}}
  kernel.store 8 of %i to %b[%i + 0] : i32 -> !kernel.buffer<f32>
  return
}

// -----

func.func @pack_scalars(%i: i32) {
  // expected-error @+1 {{scalars do not match elements of 'f16'}}
  %0 = kernel.pack %i, %i as f16 : i32, i32 -> i32
  return
}

// -----

func.func @unpack_words(%i: i32) {
  // expected-error @+1 {{expected 8 bytes to be held in 'vector<2xi32>', found 'i32'}}
  %0:2 = kernel.unpack %i as f32 : i32 -> f32, f32
  return
}

// -----

func.func @read_element(%s: !kernel.shared<8, f32>, %i: i32) {
  // expected-error @+1 {{'i32' does not match elements of 'f32'}}
  %0 = kernel.read %s[%i] : !kernel.shared<8, f32> -> i32
  return
}

// -----

func.func @write_word_of_scalar(%s: !kernel.shared<8, f32>, %i: i32) {
  // expected-error @+1 {{'i32' does not match elements of 'f32'}}
  kernel.write %i to %s[%i, %i] : i32 -> !kernel.shared<8, f32>
  return
}

// -----

!lhs = !kernel.matrix<8, 16, f16, lhs>
!rhs = !kernel.matrix<8, 8, f16, rhs>
!sum = !kernel.matrix<8, 8, f32, accumulator>
func.func @multiply_add(%a: !lhs, %b: !rhs, %c: !sum) {
  // expected-error @+1 {{expected MxK lhs, KxN rhs and MxN accumulator matrices}}
  %0 = kernel.multiply_add %a, %b, %c : !lhs, !rhs -> !sum
  return
}
