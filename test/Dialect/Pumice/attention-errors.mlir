// RUN: pumice-opt %s --split-input-file --verify-diagnostics

!q = tensor<2x8xf32>
func.func @rank(%q: !q) {
  // expected-error @+1 {{expected a query of rank 4, found 2}}
  %0 = pumice.attention %q, %q, %q {scale = 1.0} : (!q, !q, !q) -> !q
  return
}

// -----

!q = tensor<1x1x2x8xf32>
!k = tensor<1x1x3x8xf32>
func.func @more_keys_than_values(%q: !q, %k: !k) {
  // expected-error @+1 {{expected a key of shape [1, 1, 2, 8], found [1, 1, 3, 8]}}
  %0 = pumice.attention %q, %k, %q {scale = 1.0} : (!q, !k, !q) -> !q
  return
}

// -----

!q = tensor<1x3x2x8xf32>
!k = tensor<1x2x2x8xf32>
func.func @groups(%q: !q, %k: !k) {
  // expected-error @+1 {{cannot divide [3] heads into [2] groups}}
  %0 = pumice.attention %q, %k, %k {scale = 1.0} : (!q, !k, !k) -> !q
  return
}

// -----

!q = tensor<1x1x2x2048xf32>
func.func @depth(%q: !q) {
  // expected-error @+1 {{expected heads of a static size from 1 to 1024, found [2048]}}
  %0 = pumice.attention %q, %q, %q {scale = 1.0} : (!q, !q, !q) -> !q
  return
}

// -----

!q = tensor<1x1x2x8xf32>
func.func @position(%q: !q, %p: tensor<1xi32>) {
  // expected-error @+1 {{takes a position only if it is causal}}
  %0 = pumice.attention %q, %q, %q position %p {scale = 1.0} : (!q, !q, !q, tensor<1xi32>) -> !q
  return
}

// -----

!q = tensor<1x1x2x8xf32>
func.func @mask(%q: !q) {
  // expected-error @+1 {{cannot broadcast a mask of shape [1, 1, 2, 8] to [1, 1, 2, 2]}}
  %0 = pumice.attention %q, %q, %q mask %q {scale = 1.0} : (!q, !q, !q, !q) -> !q
  return
}

// -----

!x = tensor<3xf32>
func.func @rotary(%x: !x) {
  // expected-error @+1 {{expected a last axis of a static, even size, found [3]}}
  %0 = pumice.rotary %x, %x, %x : (!x, !x, !x) -> !x
  return
}

// -----

!x = tensor<4xf32>
func.func @an_angle_for_each_element(%x: !x) {
  // expected-error @+1 {{cannot broadcast cos of shape [4] to [2]}}
  %0 = pumice.rotary %x, %x, %x : (!x, !x, !x) -> !x
  return
}
