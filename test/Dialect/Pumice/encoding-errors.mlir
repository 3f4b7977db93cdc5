// RUN: pumice-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{unknown encoding "IQ1_S"; expected one of Q4_0, Q4_1,}}
#e = #pumice.encoding<"IQ1_S">

// -----

func.func @block_size(%b: tensor<8x2x20xi8>) {
  // expected-error @+1 {{expected blocks of shape [8, 2, 18], found [8, 2, 20]}}
  %0 = pumice.decode %b {encoding = #pumice.encoding<"Q4_0">} : (tensor<8x2x20xi8>) -> tensor<8x64xf32>
  return
}

// -----

func.func @result(%b: tensor<8x2x144xi8>) {
  // expected-error @+1 {{expected a result of shape [8, 512], found [8, 64]}}
  %0 = pumice.decode %b {encoding = #pumice.encoding<"Q4_K">} : (tensor<8x2x144xi8>) -> tensor<8x64xf32>
  return
}

// -----

!t = tensor<8x2x72xi8>
func.func @planes(%b: !t) {
  // expected-error @+1 {{expected whole blocks, or the 1 planes of Q4_K}}
  %0 = pumice.decode %b, %b {encoding = #pumice.encoding<"Q4_K">} : (!t, !t) -> tensor<8x512xf32>
  return
}

// -----

func.func @term(%b: tensor<8x2x18xi8>) {
  // expected-error @+1 {{Q4_0 has no offsets}}
  %0 = pumice.decode offsets %b {encoding = #pumice.encoding<"Q4_0">} : (tensor<8x2x18xi8>) -> tensor<8x2xf32>
  return
}

// -----

!t = tensor<1x1x4x8xf32>
func.func @window(%x: !t) {
  // expected-error @+1 {{takes a window only if it is causal}}
  %0 = pumice.attention %x, %x, %x {scale = 1.0, window = 2} : (!t, !t, !t) -> !t
  return
}
