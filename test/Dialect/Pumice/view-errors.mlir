// RUN: pumice-opt %s --split-input-file --verify-diagnostics

func.func @reshape(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot reshape [2, 3] to [5]}}
  %0 = pumice.reshape %x : (tensor<2x3xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @repeated_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a permutation of 2 axes, found [0, 0]}}
  %0 = pumice.transpose %x [0, 0] : (tensor<2x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @negative_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a permutation of 2 axes, found [0, -1]}}
  %0 = pumice.transpose %x [0, -1] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @transpose_shape(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a result of shape [3, 2], found [2, 3]}}
  %0 = pumice.transpose %x [1, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @broadcast(%x: tensor<3xf32>) {
  // expected-error @+1 {{cannot broadcast [3] to [3, 1]}}
  %0 = pumice.broadcast %x : (tensor<3xf32>) -> tensor<3x1xf32>
  return
}

// -----

func.func @slice_rank(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected a result of rank 1, found 0}}
  %0 = pumice.slice %x starts [0] steps [1] : (tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @slice_starts(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected starts to be 1 numbers from 0 to 2^31 - 1, found [-1]}}
  %0 = pumice.slice %x starts [-1] steps [1] : (tensor<4xf32>) -> tensor<1xf32>
  return
}

// -----

func.func @slice_past_end(%x: tensor<4xf32>) {
  // expected-error @+1 {{reads from 1 to 5 on axis 0, of size 4}}
  %0 = pumice.slice %x starts [1] steps [2] : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @slice_past_start(%x: tensor<4xf32>) {
  // expected-error @+1 {{reads from 1 to -1 on axis 0, of size 4}}
  %0 = pumice.slice %x starts [1] steps [-1] : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @windows_shape(%x: tensor<1x4x8xf32>) {
  // expected-error @+1 {{expected a result of shape [1, 3, 2, 8], found [1, 4, 2, 8]}}
  %0 = pumice.windows %x {window = array<i64: 2>, strides = array<i64: 1>, dilations = array<i64: 1>}
      : (tensor<1x4x8xf32>) -> tensor<1x4x2x8xf32>
  return
}

// -----

func.func @pad_value(%x: tensor<2xf32>) {
  // expected-error @+1 {{expected a value of 'f32', found 1 : i32}}
  %0 = pumice.pad %x low [1] high [0] {value = 1 : i32} : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @pad_negative(%x: tensor<2xf32>) {
  // expected-error @+1 {{expected high to be 1 numbers from 0 to 2^31 - 1, found [-1]}}
  %0 = pumice.pad %x low [0] high [-1] : (tensor<2xf32>) -> tensor<1xf32>
  return
}

// -----

func.func @pad_shape(%x: tensor<2xf32>) {
  // expected-error @+1 {{expected a result of shape [5], found [4]}}
  %0 = pumice.pad %x low [1] high [2] : (tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @concat_axis(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{axis 1 is out of range for rank 1}}
  %0 = pumice.concat %a, %b {axis = 1} : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @concat_rank(%a: tensor<2xf32>, %b: tensor<2x1xf32>) {
  // expected-error @+1 {{expected an input of rank 1, found 2}}
  %0 = pumice.concat %a, %b {axis = 0} : (tensor<2xf32>, tensor<2x1xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @concat_input(%a: tensor<2x1xf32>, %b: tensor<3x1xf32>) {
  // expected-error @+1 {{expected an input of shape [2, 1], found [3, 1]}}
  %0 = pumice.concat %a, %b {axis = 1} : (tensor<2x1xf32>, tensor<3x1xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @concat_shape(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{expected a result of shape [4], found [5]}}
  %0 = pumice.concat %a, %b {axis = 0} : (tensor<2xf32>, tensor<2xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @roll_of_the_last_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a static axis before the last, and a shift within it}}
  %0 = pumice.roll %x {axis = 1, shift = 1} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @roll_backwards(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a static axis before the last, and a shift within it}}
  %0 = pumice.roll %x {axis = 0, shift = -1} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}
