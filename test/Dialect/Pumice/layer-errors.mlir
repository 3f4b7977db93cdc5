// RUN: pumice-opt %s --split-input-file --verify-diagnostics

func.func @coefficients_rank(%x: tensor<4xf32>, %c: tensor<2x2xf32>) {
  // expected-error @+1 {{expected coefficients of rank 1, found 2}}
  %0 = pumice.polyval %x, %c : (tensor<4xf32>, tensor<2x2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @coefficients_type(%x: tensor<4xf32>, %c: tensor<2xf64>) {
  // expected-error @+1 {{expected coefficients of 'f32', found 'f64'}}
  %0 = pumice.polyval %x, %c : (tensor<4xf32>, tensor<2xf64>) -> tensor<4xf32>
  return
}

// -----

func.func @mu_shape(%x: tensor<4xf32>, %c: tensor<2xf32>, %mu: tensor<3xf32>) {
  // expected-error @+1 {{expected mu of shape [2], found [3]}}
  %0 = pumice.polyval %x, %c, %mu : (tensor<4xf32>, tensor<2xf32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @polyval_shape(%x: tensor<4xf32>, %c: tensor<2xf32>) {
  // expected-error @+1 {{expected a result of shape [4], found [2]}}
  %0 = pumice.polyval %x, %c : (tensor<4xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @mu_scale(%x: tensor<2xf32>) {
  %mu = arith.constant dense<[1.0, 0.0]> : tensor<2xf32>
  // expected-error @+1 {{the scale in mu is 0}}
  %0 = pumice.polyval %x, %x, %mu : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @batch_norm_rank(%x: tensor<3xf32>, %s: tensor<3xf32>, %b: tensor<3xf32>, %m: tensor<3xf32>, %v: tensor<3xf32>) {
  // expected-error @+1 {{expected an input of rank 2 or more, found 1}}
  %0 = pumice.batch_norm %x, %s, %b, %m, %v {epsilon = 1.0e-5}
      : (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @batch_norm_statistics(%x: tensor<2x3xf32>, %s: tensor<3xf32>, %b: tensor<3xf32>, %m: tensor<3xf32>, %v: tensor<2xf32>) {
  // expected-error @+1 {{expected a variance of shape [3], found [2]}}
  %0 = pumice.batch_norm %x, %s, %b, %m, %v {epsilon = 1.0e-5}
      : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @pool_window(%x: tensor<1x1x4x4xf32>) {
  // expected-error @+1 {{expected the window to be 2 numbers from 1 to 2^31 - 1, found [2]}}
  %0 = pumice.pool max %x {window = array<i64: 2>} : (tensor<1x1x4x4xf32>) -> tensor<1x1x3x3xf32>
  return
}

// -----

func.func @pool_shape(%x: tensor<1x1x4xf32>) {
  // expected-error @+1 {{expected a result of shape [1, 1, 3], found [1, 1, 2]}}
  %0 = pumice.pool average %x {window = array<i64: 2>} : (tensor<1x1x4xf32>) -> tensor<1x1x2xf32>
  return
}

// -----

func.func @reduce_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axis -1 is out of range for rank 2}}
  %0 = pumice.reduce sum %x [-1] : (tensor<2x3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @reduce_order(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected ascending axes, found [1, 0]}}
  %0 = pumice.reduce sum %x [1, 0] : (tensor<2x3xf32>) -> tensor<f32>
  return
}

// -----

func.func @reduce_repeat(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected ascending axes, found [1, 1]}}
  %0 = pumice.reduce sum %x [1, 1] : (tensor<2x3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @integer_mean(%x: tensor<2xi32>) {
  // expected-error @+1 {{has no mean of 'i32'}}
  %0 = pumice.reduce mean %x [0] : (tensor<2xi32>) -> tensor<i32>
  return
}

// -----

func.func @boolean_sum(%x: tensor<2xi1>) {
  // expected-error @+1 {{has no sum of 'i1'}}
  %0 = pumice.reduce sum %x [0] : (tensor<2xi1>) -> tensor<i1>
  return
}

// -----

func.func @reduce_shape(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a result of shape [2], found [2, 1]}}
  %0 = pumice.reduce max %x [1] : (tensor<2x3xf32>) -> tensor<2x1xf32>
  return
}

// -----

func.func @softmax_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axis 2 is out of range for rank 2}}
  %0 = pumice.softmax %x {axis = 2} : tensor<2x3xf32>
  return
}

// -----

func.func @moments_without_their_axis(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{a result}}
  %0 = pumice.moments %x [1] : (tensor<4x8xf32>) -> tensor<4xf32>
  return
}
