// Loops, branches, and sizes that depend on data.

class Pumice_ControlOp<string mnemonic>
    : Pumice_Op<mnemonic, [Pure, Opaque, Stored, IsolatedFromAbove, SingleBlock,
                           ControlOpInterface]> {
  // Planning places the results, as it does those of a `kernel.dispatch`.
  dag commonArguments = (ins Variadic<Pumice_Tensor>:$inputs,
                             OptionalAttr<DenseI64ArrayAttr>:$placement);
  let arguments = commonArguments;
  let results = (outs Variadic<Pumice_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = !strconcat("operands", Pumice_TypeFormat, " $region");
  let hasRegionVerifier = 1;
  code loopDeclaration = "unsigned getNumCarried() { return getNumResults(); }";
  let extraClassDeclaration = loopDeclaration;
}

def Pumice_ForOp : Pumice_ControlOp<"for"> {
  let summary = "Runs its body `count` times";
  let description = [{
    The first operands, one for each result, are *carried*: the body yields
    their values for the next trip, and the results are their last values. The
    other operands stay the same. The body has an argument for each operand, and
    then the trip number, which counts from zero. A carried tensor that only
    scatters change is not copied from trip to trip. `count` is at most 2^24.

    ```mlir
    %power = pumice.for %one, %x {count = #pumice.sizes<s0>}
        : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32> {
    ^bb0(%product: tensor<8xf32>, %factor: tensor<8xf32>, %trip: tensor<i32>):
      %next = arith.mulf %product, %factor : tensor<8xf32>
      pumice.yield %next : tensor<8xf32>
    }
    ```
  }];
  let arguments = !con(commonArguments, (ins Pumice_SizesAttr:$count));
  let extraClassDeclaration = loopDeclaration # [{
    AffineExpr getTrips() { return getCount().getSizes().front(); }
    BlockArgument getTrip() { return getBody()->getArguments().back(); }
  }];
}

def Pumice_WhileOp : Pumice_ControlOp<"while"> {
  let summary = "Runs its body while a condition holds";
  let description = [{
    Like `pumice.for`, without a trip number. The first carried tensor is one
    i1, which the host reads before each trip.

    ```mlir
    %y:2 = pumice.while %large, %x
        : (tensor<i1>, tensor<f32>) -> (tensor<i1>, tensor<f32>) {
    ^bb0(%go: tensor<i1>, %now: tensor<f32>):
      %two = arith.constant dense<2.0> : tensor<f32>
      %next = math.sqrt %now : tensor<f32>
      %again = arith.cmpf ogt, %next, %two : tensor<f32>
      pumice.yield %again, %next : tensor<i1>, tensor<f32>
    }
    ```
  }];
}

def Pumice_IfOp : Pumice_ControlOp<"if"> {
  let summary = "Runs one of two bodies";
  let description = [{
    The first operand is one i1, which the host reads. Each body has an argument
    for each operand, and yields the results.

    ```mlir
    %y = pumice.if %flag, %x : (tensor<i1>, tensor<8xf32>) -> tensor<8xf32> {
    ^bb0(%true: tensor<i1>, %a: tensor<8xf32>):
      %root = math.sqrt %a : tensor<8xf32>
      pumice.yield %root : tensor<8xf32>
    } else {
    ^bb0(%false: tensor<i1>, %a: tensor<8xf32>):
      pumice.yield %a : tensor<8xf32>
    }
    ```
  }];
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat =
      !strconcat("operands", Pumice_TypeFormat, " $thenRegion `else` $elseRegion");
  let extraClassDeclaration = "unsigned getNumCarried() { return 0; }";
}

def Pumice_MeasureOp : Pumice_ControlOp<"measure"> {
  let summary = "Gives a dimension a value that the model has computed";
  let description = [{
    The first operand is one i32, which the host reads. It becomes the value of
    the module's dimension number `dimension`, and then the body runs, with an
    argument for each operand. A value outside the dimension's bounds fails the
    run. Tensors of that size start in the body, and may be its results. A
    measure may stand in a loop or a branch, whose results cannot have that size.

    ```mlir
    %y = pumice.measure %count {dimension = 0}
        : (tensor<i32>) -> tensor<?xi32, #pumice.sizes<s0>> {
    ^bb0(%n: tensor<i32>):
      %i = pumice.iota {axis = 0} : () -> tensor<?xi32, #pumice.sizes<s0>>
      pumice.yield %i : tensor<?xi32, #pumice.sizes<s0>>
    }
    ```
  }];
  let arguments = !con(commonArguments, (ins I64Attr:$dimension));
  let extraClassDeclaration = "unsigned getNumCarried() { return 0; }";
}
