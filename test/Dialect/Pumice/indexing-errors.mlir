// RUN: pumice-opt %s --split-input-file --verify-diagnostics

func.func @iota_axis() {
  // expected-error @+1 {{axis 1 is out of range for rank 1}}
  %0 = pumice.iota {axis = 1} : () -> tensor<4xi32>
  return
}

// -----

func.func @two_sizes() {
  // expected-error @+1 {{expected one size}}
  %0 = pumice.size {value = #pumice.sizes<1, 2>} : () -> tensor<i32>
  return
}

// -----

func.func @gather_rank(%x: tensor<4x4xf32>, %i: tensor<2xi32>) {
  // expected-error @+1 {{expected indices of rank 2, found 1}}
  %0 = pumice.gather %x, %i {axis = 0} : (tensor<4x4xf32>, tensor<2xi32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @gather_from_nothing(%x: tensor<0xf32>, %i: tensor<2xi32>) {
  // expected-error @+1 {{has indices into axis 0, which is empty}}
  %0 = pumice.gather %x, %i {axis = 0} : (tensor<0xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @gather_shapes(%x: tensor<4x4xf32>, %i: tensor<2x3xi32>) {
  // expected-error @+1 {{cannot broadcast indices of shape [2, 3] with data of shape [4, 4]}}
  %0 = pumice.gather %x, %i {axis = 0} : (tensor<4x4xf32>, tensor<2x3xi32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @scatter_mean(%x: tensor<4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{has no mean of 'f32'}}
  %0 = pumice.scatter mean %x, %i, %x {axis = 0} : (tensor<4xf32>, tensor<4xi32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @scatter_indices(%x: tensor<4xf32>, %i: tensor<3xi32>) {
  // expected-error @+1 {{cannot broadcast indices of shape [3] to [4]}}
  %0 = pumice.scatter %x, %i, %x {axis = 0} : (tensor<4xf32>, tensor<3xi32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @overwrites_no_buffer(%x: tensor<4xf32>) {
  %0 = pumice.kernel(%x) : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<4xf32>):
    %1 = arith.negf %a : tensor<4xf32>
    // expected-error @+1 {{expected to write into an input of its kernel}}
    %2 = pumice.overwrite %1, %a : tensor<4xf32>
    pumice.yield %2 : tensor<4xf32>
  }
  return
}

// -----

func.func @insert_past_the_end(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{expected the updates to lie within a static axis}}
  %0 = pumice.insert %x {axis = 1, start = 9} : (tensor<2x4xf32>) -> tensor<2x12xf32>
  return
}

// -----

func.func @insert_of_other_rows(%x: tensor<3x4xf32>) {
  // expected-error @+1 {{updates}}
  %0 = pumice.insert %x {axis = 1, start = 8} : (tensor<3x4xf32>) -> tensor<2x12xf32>
  return
}
