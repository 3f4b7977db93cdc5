// RUN: pumice-opt %s --split-input-file --verify-diagnostics

func.func @lhs_rank(%a: tensor<3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{expected a left operand of rank 2 or more, found 1}}
  %0 = pumice.matmul %a, %b : (tensor<3xf32>, tensor<3x4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @rhs_rank(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{expected a right operand of rank 2 or more, found 1}}
  %0 = pumice.matmul %a, %b : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @mixed_operands(%a: tensor<2x3xf32>, %b: tensor<3x4xf16>) {
  // expected-error @+1 {{expected a right operand of 'f32', found 'f16'}}
  %0 = pumice.matmul %a, %b : (tensor<2x3xf32>, tensor<3x4xf16>) -> tensor<2x4xf32>
  return
}

// -----

func.func @narrowed_result(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{expected a result of 'f32', found 'f16'}}
  %0 = pumice.matmul %a, %b : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf16>
  return
}

// -----

func.func @k(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{operands of shapes [2, 3] and [3, 4] disagree on K}}
  %0 = pumice.matmul %a, %b {transpose_rhs} : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @batches(%a: tensor<2x2x3xf32>, %b: tensor<5x3x4xf32>) {
  // expected-error @+1 {{batch axes [2] and [5] do not broadcast}}
  %0 = pumice.matmul %a, %b : (tensor<2x2x3xf32>, tensor<5x3x4xf32>) -> tensor<5x2x4xf32>
  return
}

// -----

func.func @product_shape(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{expected a result of shape [2, 4], found [4, 2]}}
  %0 = pumice.matmul %a, %b : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<4x2xf32>
  return
}

// -----

func.func @dense_bias_type(%x: tensor<2x3xf32>, %w: tensor<3x4xf32>, %b: tensor<4xf16>) {
  // expected-error @+1 {{expected a bias of 'f32', found 'f16'}}
  %0 = pumice.dense %x, %w, %b
      : (tensor<2x3xf32>, tensor<3x4xf32>, tensor<4xf16>) -> tensor<2x4xf32>
  return
}

// -----

func.func @dense_bias_shape(%x: tensor<2x3xf32>, %w: tensor<3x4xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+1 {{expected a bias of shape [4], or one for each batch, found [2, 4]}}
  %0 = pumice.dense %x, %w, %b
      : (tensor<2x3xf32>, tensor<3x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @conv_rank(%x: tensor<1x4xf32>, %w: tensor<2x4xf32>) {
  // expected-error @+1 {{expected an input of rank 3 to 5, found 2}}
  %0 = pumice.conv %x, %w : (tensor<1x4xf32>, tensor<2x4xf32>) -> tensor<1x2xf32>
  return
}

// -----

func.func @conv_weights_rank(%x: tensor<1x4x8xf32>, %w: tensor<2x4x3x3xf32>) {
  // expected-error @+1 {{expected weights of rank 3, found 4}}
  %0 = pumice.conv %x, %w : (tensor<1x4x8xf32>, tensor<2x4x3x3xf32>) -> tensor<1x2x6xf32>
  return
}

// -----

func.func @conv_weights_type(%x: tensor<1x4x8xf32>, %w: tensor<2x4x3xf16>) {
  // expected-error @+1 {{expected weights of 'f32', found 'f16'}}
  %0 = pumice.conv %x, %w : (tensor<1x4x8xf32>, tensor<2x4x3xf16>) -> tensor<1x2x6xf32>
  return
}

// -----

func.func @conv_bias(%x: tensor<1x4x8xf32>, %w: tensor<2x4x3xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{expected a bias of shape [2], found [4]}}
  %0 = pumice.conv %x, %w, %b
      : (tensor<1x4x8xf32>, tensor<2x4x3xf32>, tensor<4xf32>) -> tensor<1x2x6xf32>
  return
}

// -----

func.func @conv_strides(%x: tensor<1x4x8xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{expected strides to be 1 numbers from 1 to 2^31 - 1, found [0]}}
  %0 = pumice.conv %x, %w {strides = array<i64: 0>}
      : (tensor<1x4x8xf32>, tensor<2x4x3xf32>) -> tensor<1x2x6xf32>
  return
}

// -----

func.func @conv_dilations(%x: tensor<1x4x8xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{expected dilations to be 1 numbers from 1 to 2^31 - 1, found [1, 1]}}
  %0 = pumice.conv %x, %w {dilations = array<i64: 1, 1>}
      : (tensor<1x4x8xf32>, tensor<2x4x3xf32>) -> tensor<1x2x6xf32>
  return
}

// -----

func.func @conv_padding(%x: tensor<1x4x8xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{expected padding to be 2 numbers from 0 to 2^31 - 1, found [1, -1]}}
  %0 = pumice.conv %x, %w {padding = array<i64: 1, -1>}
      : (tensor<1x4x8xf32>, tensor<2x4x3xf32>) -> tensor<1x2x6xf32>
  return
}

// -----

func.func @conv_dynamic_weights(%x: tensor<1x4x8xf32>, %w: tensor<2x4x?xf32, #pumice.sizes<s0>>) {
  // expected-error @+1 {{expected weights of a static shape}}
  %0 = pumice.conv %x, %w
      : (tensor<1x4x8xf32>, tensor<2x4x?xf32, #pumice.sizes<s0>>) -> tensor<1x2x6xf32>
  return
}

// -----

func.func @conv_channels(%x: tensor<1x4x8xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{expected an input with [8] channels, found [4]}}
  %0 = pumice.conv %x, %w {groups = 2} : (tensor<1x4x8xf32>, tensor<2x4x3xf32>) -> tensor<1x2x6xf32>
  return
}

// -----

func.func @conv_groups(%x: tensor<1x4x8xf32>, %w: tensor<3x2x3xf32>) {
  // expected-error @+1 {{2 groups do not divide [3] output channels}}
  %0 = pumice.conv %x, %w {groups = 2} : (tensor<1x4x8xf32>, tensor<3x2x3xf32>) -> tensor<1x3x6xf32>
  return
}

// -----

func.func @conv_empty_window(%x: tensor<1x4x8xf32>, %w: tensor<2x4x0xf32>) {
  // expected-error @+1 {{expected the window to be 1 numbers from 1}}
  %0 = pumice.conv %x, %w : (tensor<1x4x8xf32>, tensor<2x4x0xf32>) -> tensor<1x2x9xf32>
  return
}

// -----

func.func @conv_large_window(%x: tensor<1x4x2xf32>, %w: tensor<2x4x5xf32>) {
  // expected-error @+1 {{the window is larger than the padded input}}
  %0 = pumice.conv %x, %w : (tensor<1x4x2xf32>, tensor<2x4x5xf32>) -> tensor<1x2x0xf32>
  return
}

// -----

func.func @conv_shape(%x: tensor<1x4x8xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{expected a result of shape [1, 2, 6], found [1, 2, 8]}}
  %0 = pumice.conv %x, %w : (tensor<1x4x8xf32>, tensor<2x4x3xf32>) -> tensor<1x2x8xf32>
  return
}

// -----

func.func @quantized_scalar(%x: tensor<f32>, %w: tensor<3x4xi8>, %s: tensor<2x3xf32>) {
  // expected-error @+1 {{expected an input of rank 1 or more, found 0}}
  %0 = pumice.quantized_linear %x, %w, %s {group_size = 4}
      : (tensor<f32>, tensor<3x4xi8>, tensor<2x3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @quantized_bits(%x: tensor<1x8xf32>, %w: tensor<3x2xi8>, %s: tensor<2x3xf32>) {
  // expected-error @+1 {{expected 4 or 8 bits, found 2}}
  %0 = pumice.quantized_linear %x, %w, %s {group_size = 4, bits = 2}
      : (tensor<1x8xf32>, tensor<3x2xi8>, tensor<2x3xf32>) -> tensor<1x3xf32>
  return
}

// -----

func.func @quantized_dynamic(%x: tensor<?xf32, #pumice.sizes<s0>>, %w: tensor<3x4xi8>, %s: tensor<2x3xf32>) {
  // expected-error @+1 {{expected N and K to be static}}
  %0 = pumice.quantized_linear %x, %w, %s {group_size = 4}
      : (tensor<?xf32, #pumice.sizes<s0>>, tensor<3x4xi8>, tensor<2x3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @quantized_weights(%x: tensor<1x7xf32>, %w: tensor<3x3xi8>, %s: tensor<2x3xf32>) {
  // expected-error @+1 {{expected weights of shape [3, 4], found [3, 3]}}
  %0 = pumice.quantized_linear %x, %w, %s {group_size = 4}
      : (tensor<1x7xf32>, tensor<3x3xi8>, tensor<2x3xf32>) -> tensor<1x3xf32>
  return
}

// -----

func.func @quantized_scales(%x: tensor<1x8xf32>, %w: tensor<3x4xi8>, %s: tensor<2x2xf32>) {
  // expected-error @+1 {{expected scales of shape [2, 3], found [2, 2]}}
  %0 = pumice.quantized_linear %x, %w, %s {group_size = 4}
      : (tensor<1x8xf32>, tensor<3x4xi8>, tensor<2x2xf32>) -> tensor<1x3xf32>
  return
}

// -----

func.func @quantized_zero_points(%x: tensor<1x8xf32>, %w: tensor<3x4xi8>, %s: tensor<2x4xf32>, %z: tensor<2x3xi8>) {
  // expected-error @+1 {{expected zero points of shape [2, 4], found [2, 3]}}
  %0 = pumice.quantized_linear %x, %w, %s zero_points %z {group_size = 4}
      : (tensor<1x8xf32>, tensor<3x4xi8>, tensor<2x4xf32>, tensor<2x3xi8>) -> tensor<1x3xf32>
  return
}

// -----

func.func @quantized_bias(%x: tensor<1x8xf32>, %w: tensor<3x4xi8>, %s: tensor<2x4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{expected a bias of shape [3], found [4]}}
  %0 = pumice.quantized_linear %x, %w, %s bias %b {group_size = 4}
      : (tensor<1x8xf32>, tensor<3x4xi8>, tensor<2x4xf32>, tensor<4xf32>) -> tensor<1x3xf32>
  return
}

// -----

func.func @quantized_shape(%x: tensor<1x8xf32>, %w: tensor<3x4xi8>, %s: tensor<2x4xf32>) {
  // expected-error @+1 {{expected a result of shape [1, 3], found [1, 4]}}
  %0 = pumice.quantized_linear %x, %w, %s {group_size = 4}
      : (tensor<1x8xf32>, tensor<3x4xi8>, tensor<2x4xf32>) -> tensor<1x4xf32>
  return
}

// -----

func.func @dequantize_type(%w: tensor<3x4xi8>, %s: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a result of f16, bf16 or f32}}
  %0 = pumice.dequantize %w, %s {group_size = 4}
      : (tensor<3x4xi8>, tensor<2x3xf32>) -> tensor<3x8xf64>
  return
}

// -----

func.func @sums_of_bytes(%a: tensor<2x2xi8>) {
  // expected-error @+1 {{expected a result of 'i32', found 'i8'}}
  %0 = pumice.matmul %a, %a : (tensor<2x2xi8>, tensor<2x2xi8>) -> tensor<2x2xi8>
  return
}

// -----

func.func @few_levels(%w: tensor<2x4xi8>, %scales: tensor<1x2xf32>) {
  // expected-error @+1 {{expected 16 levels, for 4 bits without zero points}}
  %0 = pumice.dequantize %w, %scales {group_size = 8, levels = array<f32: 0.0, 1.0>}
      : (tensor<2x4xi8>, tensor<1x2xf32>) -> tensor<2x8xf32>
  return
}

// -----

func.func @scales_of_rows(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{expected scales of shape [2], found [4]}}
  %0:2 = pumice.quantize %x : (tensor<2x4xf32>) -> (tensor<2x4xi8>, tensor<4xf32>)
  return
}
