// RUN: pumice-opt %s --pumice-verify-model --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @largest
func.func @largest(%x: tensor<2147483647xf32>) -> tensor<2147483647xf32> {
  return %x : tensor<2147483647xf32>
}

// -----

!sum = tensor<65536x65537xf32>
func.func @indices_would_wrap(%x: tensor<65536x1xf32>, %y: tensor<1x65537xf32>) -> !sum {
  // expected-error @+1 {{has up to 4295032832 elements; the limit of 32-bit indices is 2^31 - 1}}
  %0 = pumice.broadcast %x : (tensor<65536x1xf32>) -> !sum
  %1 = pumice.broadcast %y : (tensor<1x65537xf32>) -> !sum
  %2 = arith.addf %0, %1 : !sum
  return %2 : !sum
}

// -----

// expected-error @+1 {{size [s0] uses a dimension that pumice.dims does not declare}}
func.func @undeclared(%x: tensor<?xf32, #pumice.sizes<s0>>) { return }

// -----

module attributes {pumice.dims = [#pumice.dim<"n", 1, 8>]} {
  // expected-error @+1 {{size [s0 - 2] ranges from -1 to 6; the limits are 0 and 2^31 - 1}}
  func.func @negative(%x: tensor<?xf32, #pumice.sizes<s0 - 2>>) { return }
}

// -----

// expected-error @+1 {{expected #pumice.sizes on a dynamic tensor and no other encoding}}
func.func @unbounded(%x: tensor<?xf32>) { return }

// -----

// expected-error @+1 {{expected a tensor of at most 16 axes, found 'f32'}}
func.func @scalar(%x: f32) { return }

// -----

// expected-error @+1 {{expected a tensor of at most 16 axes}}
func.func @deep(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) { return }

// -----

// expected-error @+1 {{elements of 'i4' are not supported}}
func.func @nibbles(%x: tensor<2xi4>) { return }

// -----

module attributes {pumice.target = {name = "plain"}} {
  // expected-error @+1 {{'f64' needs the feature float64, which the target plain lacks}}
  func.func @doubles(%x: tensor<2xf64>) { return }
}

// -----

!x = tensor<?xf32, #pumice.sizes<s0>>
!even = tensor<?xf32, #pumice.sizes<(s0 + 1) floordiv 2>>
module attributes {pumice.dims = [#pumice.dim<"n", 1, 8>]} {
  // CHECK-LABEL: func @every_other
  func.func @every_other(%x: !x) -> !even {
    %0 = pumice.slice %x starts [0] steps [2] : (!x) -> !even
    return %0 : !even
  }
}

// -----

!x = tensor<?xf32, #pumice.sizes<s0>>
module attributes {pumice.dims = [#pumice.dim<"n", 1, 8>]} {
  func.func @slice_past_the_least_size(%x: !x) {
    // expected-error @+1 {{may read outside axis 0, of size [s0]}}
    %0 = pumice.slice %x starts [0] steps [1] : (!x) -> tensor<2xf32>
    return
  }
}

// -----

func.func @init() {
  // expected-error @+1 {{is made by the compiler, and cannot stand in a model}}
  %0 = pumice.init -> tensor<2xf32> {
    %w = pumice.weight "w" : tensor<2xf32>
    pumice.yield %w : tensor<2xf32>
  }
  return
}

// -----

func.func @unsupported(%x: tensor<2xf32>) {
  // expected-error @+1 {{'math.atan' op is not supported}}
  %0 = math.atan %x : tensor<2xf32>
  return
}

// -----

func.func @sparse() {
  // expected-error @+1 {{expected dense elements}}
  %0 = arith.constant sparse<[[1]], [2.0]> : tensor<4xf32>
  return
}

// -----

// CHECK-LABEL: func @logic
func.func @logic(%x: tensor<2xi1>, %y: tensor<2xi1>) {
  %0 = arith.xori %x, %y : tensor<2xi1>
  %1 = arith.cmpi ne, %x, %y : tensor<2xi1>
  %2 = arith.extui %x : tensor<2xi1> to tensor<2xi32>
  %3 = arith.uitofp %x : tensor<2xi1> to tensor<2xf32>
  return
}

// -----

func.func @sum_of_booleans(%x: tensor<2xi1>) {
  // expected-error @+1 {{does not take or give i1; extend to i32 first}}
  %0 = arith.addi %x, %x : tensor<2xi1>
  return
}

// -----

func.func @order_of_booleans(%x: tensor<2xi1>) {
  // expected-error @+1 {{does not take or give i1; extend to i32 first}}
  %0 = arith.cmpi ult, %x, %x : tensor<2xi1>
  return
}

// -----

func.func @float_to_boolean(%x: tensor<2xf32>) {
  // expected-error @+1 {{does not take or give i1; extend to i32 first}}
  %0 = arith.fptosi %x : tensor<2xf32> to tensor<2xi1>
  return
}

// -----

func.func @transcendental(%x: tensor<2xf64>) {
  %0 = pumice.activation sqrt %x : tensor<2xf64>
  // expected-error @+1 {{has no f64 form on Vulkan; use f32}}
  %1 = pumice.activation gelu %x : tensor<2xf64>
  return
}

// -----

// expected-error @+1 {{expected to be public, with a body of one block}}
func.func private @helper() { return }

// -----

// expected-error @+1 {{cannot stand outside a function}}
%0 = pumice.weight "w" : tensor<2xf32>

// -----

// expected-error @+1 {{state "s" is both 'tensor<2xf32>' and 'tensor<2xf16>'}}
func.func @state_types(%s: tensor<2xf32> {pumice.state = "s"}, %x: tensor<2xf16>)
    -> (tensor<2xf16> {pumice.state = "s"}) {
  return %x : tensor<2xf16>
}

// -----

// expected-error @+1 {{state "s" appears twice}}
func.func @state_twice(%a: tensor<2xf32> {pumice.state = "s"}, %b: tensor<2xf32> {pumice.state = "s"}) {
  return
}

// -----

module attributes {pumice.dims = [#pumice.dim<"n", 1, 8>]} {
  // expected-error @+1 {{expected state "s" to have a static shape}}
  func.func @dynamic_state(%s: tensor<?xf32, #pumice.sizes<s0>> {pumice.state = "s"}) {
    return
  }
}

// -----

module attributes {pumice.dims = [#pumice.dim<"n", 1, 8>]} {
  func.func @unknown_size() -> tensor<i32> {
    // expected-error @+1 {{uses the dimension "n", which no input has}}
    %0 = pumice.size {value = #pumice.sizes<s0>} : () -> tensor<i32>
    return %0 : tensor<i32>
  }
}

// -----

!whole = tensor<?xf32, #pumice.sizes<s0>>
!half = tensor<?xf32, #pumice.sizes<s0 - s0 floordiv 2>>
module attributes {pumice.dims = [#pumice.dim<"n", 4, 30>]} {
  // CHECK-LABEL: func @larger_half
  func.func @larger_half(%x: !whole) -> !half {
    %0 = pumice.slice %x starts [0] steps [1] : (!whole) -> !half
    return %0 : !half
  }
}

// -----

func.func @larger_boolean(%x: tensor<2xi1>) {
  // expected-error @+1 {{does not take or give i1; extend to i32 first}}
  %0 = arith.maxui %x, %x : tensor<2xi1>
  return
}

// -----

func.func @rounding_mode(%x: tensor<2xf32>) {
  // expected-error @+1 {{cannot choose how it rounds}}
  %0 = arith.truncf %x toward_zero : tensor<2xf32> to tensor<2xf16>
  return
}

// -----

!tall = tensor<?x4xf32, #pumice.sizes<s0>>
!wide = tensor<4x?xf32, #pumice.sizes<s0>>
module attributes {pumice.dims = [#pumice.dim<"n", 1, 8>]} {
  func.func @shapes_that_upstream_finds_compatible(%x: !tall, %y: !wide) {
    // expected-error @+1 {{expected operands of shape [s0, 4], found [4, s0]}}
    %0 = "arith.addf"(%x, %y) : (!tall, !wide) -> !tall
    return
  }
}

// -----

// expected-error @+1 {{cannot have the attribute "pumice.precision"}}
func.func @module_attribute_on_a_function() attributes {pumice.precision = f16} { return }

// -----

func.func @module_attribute_on_an_op(%x: tensor<2xf32>) {
  // expected-error @+1 {{cannot have the attribute "pumice.dims"}}
  %0 = math.exp %x {pumice.dims = []} : tensor<2xf32>
  return
}
