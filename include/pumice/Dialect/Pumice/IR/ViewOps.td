// Ops that move elements without computing. Fused, they only rewrite indices.

class Pumice_ViewOp<string mnemonic, list<Trait> traits = []>
    : Pumice_TensorOp<mnemonic, traits # [
        Free, AllElementTypesMatch<["input", "result"]>,
        DeclareOpInterfaceMethods<ViewOpInterface>]> {
  let hasFolder = 1;
}

defvar Invertible = DeclareOpInterfaceMethods<InvertibleViewOpInterface>;

def Pumice_ReshapeOp : Pumice_ViewOp<"reshape", [Invertible]> {
  let summary = "The same elements in row-major order, under another shape";
  let description = [{
    ```mlir
    %y = pumice.reshape %x : (tensor<2x6xf32>) -> tensor<3x4xf32>
    ```
  }];
  let arguments = (ins Pumice_Tensor:$input);
}

def Pumice_TransposeOp : Pumice_ViewOp<"transpose", [Invertible]> {
  let summary = "Axis i of the result is axis `permutation[i]` of the input";
  let description = [{
    ```mlir
    %y = pumice.transpose %x [2, 0, 1] : (tensor<2x3x4xf32>) -> tensor<4x2x3xf32>
    ```
  }];
  let arguments = (ins Pumice_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = !strconcat("$input $permutation", Pumice_TypeFormat);
  let builders = [OpBuilder<(ins "Value":$input, "ArrayRef<int64_t>":$permutation)>];
  let extraClassDeclaration = [{
    bool keepsLastAxis() {
      return getPermutation().empty() ||
             getPermutation().back() + 1 == std::ssize(getPermutation());
    }
  }];
}

def Pumice_RollOp : Pumice_ViewOp<"roll", [Invertible]> {
  let summary = "Element i of one axis moves to `(i + shift) % size`";
  let description = [{
    The axis is static, and not the last. The compiler finds this op where a
    model joins the end of a tensor to its start.

    ```mlir
    %y = pumice.roll %x {axis = 0, shift = 3} : (tensor<7x8xf32>) -> tensor<7x8xf32>
    ```
  }];
  let arguments = (ins Pumice_Tensor:$input, I64Attr:$axis, I64Attr:$shift);
  let hasFolder = 0;
}

def Pumice_BroadcastOp : Pumice_ViewOp<"broadcast"> {
  let summary = "Repeats the input to the result's shape, as NumPy does";
  let description = [{
    ```mlir
    %y = pumice.broadcast %x : (tensor<3x1xf32>) -> tensor<2x3x4xf32>
    ```
  }];
  let arguments = (ins Pumice_Tensor:$input);
}

def Pumice_SliceOp : Pumice_ViewOp<"slice", [Reading]> {
  let summary = "`result[i] = input[starts + i * steps]`; steps may be negative";
  let description = [{
    ```mlir
    %y = pumice.slice %x starts [0, 1] steps [1, 2]
        : (tensor<2x6xf32>) -> tensor<2x3xf32>
    ```
  }];
  let arguments = (ins Pumice_Tensor:$input, DenseI64ArrayAttr:$starts,
                       DenseI64ArrayAttr:$steps);
  let assemblyFormat = !strconcat("$input `starts` $starts `steps` $steps", Pumice_TypeFormat);
}

def Pumice_WindowsOp : Pumice_ViewOp<"windows", [RereadsOperands]> {
  let summary = "Every position of a window that slides over channels-last data";
  let description = [{
    `[N, H, W, C]` gives `[N, H', W', kH, kW, C]`, and likewise for one or three
    spatial axes. Convolution and pooling read their input through this view.
  }];
  let arguments = (ins Pumice_Tensor:$input, DenseI64ArrayAttr:$window,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations);
  let builders = [OpBuilder<(ins "Value":$input, "const SlidingWindow &":$window)>];
  let hasFolder = 0;
}

def Pumice_PadOp : Pumice_TensorOp<"pad",
    [Free, Indexable, AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Adds `low` and `high` copies of a value, or of zero, on each axis";
  let description = [{
    ```mlir
    %y = pumice.pad %x low [0, 1] high [0, 2] {value = 1.0 : f32}
        : (tensor<2x3xf32>) -> tensor<2x6xf32>
    ```
  }];
  let arguments = (ins Pumice_Tensor:$input, DenseI64ArrayAttr:$low,
                       DenseI64ArrayAttr:$high,
                       OptionalAttr<TypedAttrInterface>:$value);
  let assemblyFormat = !strconcat("$input `low` $low `high` $high", Pumice_TypeFormat);
  let builders = [OpBuilder<(ins "Value":$input, "ArrayRef<int64_t>":$low,
                                 "ArrayRef<int64_t>":$high,
                                 CArg<"TypedAttr", "{}">:$value)>];
  let hasFolder = 1;
}

def Pumice_ConcatOp : Pumice_TensorOp<"concat",
    [Indexable, SameOperandsAndResultElementType]> {
  let summary = "Joins tensors along one axis";
  let description = [{
    ```mlir
    %y = pumice.concat %a, %b {axis = 1}
        : (tensor<2x3xf32>, tensor<2x1xf32>) -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins Variadic<Pumice_Tensor>:$inputs, I64Attr:$axis);
}
