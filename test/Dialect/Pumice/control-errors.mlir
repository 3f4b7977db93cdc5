// RUN: pumice-opt %s --split-input-file --verify-diagnostics --pumice-verify-model

func.func @carried_type(%x: tensor<4xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{expected a first operand like each result}}
  %y = pumice.for %x {count = #pumice.sizes<3>} : (tensor<4xf32>) -> tensor<2xf32> {
  ^bb0(%a: tensor<4xf32>, %trip: tensor<i32>):
    pumice.yield %a : tensor<4xf32>
  }
  return %y : tensor<2xf32>
}

// -----

func.func @no_trip_number(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{expected a body that takes 'tensor<4xf32>', 'tensor<i32>'}}
  %y = pumice.for %x {count = #pumice.sizes<3>} : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<4xf32>):
    pumice.yield %a : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

func.func @too_many_trips(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{makes up to 16777217 trips; the limit is 16777216}}
  %y = pumice.for %x {count = #pumice.sizes<16777217>} : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<4xf32>, %trip: tensor<i32>):
    pumice.yield %a : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

func.func @many_conditions(%c: tensor<2xi1>) -> tensor<2xi1> {
  // expected-error @+1 {{expected one i1 as its first operand}}
  %y = pumice.while %c : (tensor<2xi1>) -> tensor<2xi1> {
  ^bb0(%a: tensor<2xi1>):
    pumice.yield %a : tensor<2xi1>
  }
  return %y : tensor<2xi1>
}

// -----

func.func @branches_differ(%c: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{expected a pumice.yield of its result types}}
  %y = pumice.if %c, %x : (tensor<i1>, tensor<f32>) -> tensor<f32> {
  ^bb0(%a: tensor<i1>, %b: tensor<f32>):
    pumice.yield %b : tensor<f32>
  } else {
  ^bb0(%a: tensor<i1>, %b: tensor<f32>):
    pumice.yield %a : tensor<i1>
  }
  return %y : tensor<f32>
}

// -----

func.func @unsupported_inside(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = pumice.for %x {count = #pumice.sizes<3>} : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<4xf32>, %trip: tensor<i32>):
    // expected-error @+1 {{is not supported}}
    %b = math.cbrt %a : tensor<4xf32>
    pumice.yield %b : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

!rows = tensor<?xi32, #pumice.sizes<s0>>
module attributes {pumice.dims = [#pumice.dim<"n", 0, 8>]} {
  func.func @before_its_measure(%count: tensor<i32>) -> !rows {
    // expected-error @+1 {{uses the dimension "n" outside the body of its pumice.measure}}
    %early = pumice.iota {axis = 0} : () -> !rows
    %y = pumice.measure %count, %early {dimension = 0} : (tensor<i32>, !rows) -> !rows {
    ^bb0(%n: tensor<i32>, %a: !rows):
      pumice.yield %a : !rows
    }
    return %y : !rows
  }
}

// -----

func.func @undeclared(%count: tensor<i32>) -> tensor<i32> {
  // expected-error @+1 {{expected a dimension that pumice.dims declares and no input has}}
  %y = pumice.measure %count {dimension = 0} : (tensor<i32>) -> tensor<i32> {
  ^bb0(%n: tensor<i32>):
    pumice.yield %n : tensor<i32>
  }
  return %y : tensor<i32>
}
