// Elementwise functions, pooling and reductions.

def Pumice_ActivationOp
    : Pumice_Op<"activation", [Pure, Elementwise, AllTypesMatch<["input", "result"]>,
                               Indexable]> {
  let summary = "A named function of each element";
  let description = [{
    One of relu, sigmoid, tanh, gelu (by erf), gelu_tanh, silu, sqrt, rsqrt, neg,
    abs, exp and log. All of them keep NaN.

    ```mlir
    %y = pumice.activation silu %x : tensor<8xf32>
    ```
  }];
  let arguments = (ins Pumice_Activation:$kind, Pumice_FloatTensor:$input);
  let results = (outs Pumice_FloatTensor:$result);
  let assemblyFormat = "$kind $input attr-dict `:` type($input)";
}

def Pumice_PolyvalOp : Pumice_TensorOp<"polyval", [Indexable, CountedReading]> {
  let summary = "A polynomial of each element";
  let description = [{
    Horner's rule over `coefficients`, highest power first; none give zeros.
    With `mu`, which holds a mean and a scale, x becomes `(x - mean) / scale`.

    ```mlir
    %y = pumice.polyval %x, %c : (tensor<4x4xf64>, tensor<3xf64>) -> tensor<4x4xf64>
    ```
  }];
  let arguments = (ins RankedTensorOf<[F32, F64]>:$input,
                       RankedTensorOf<[F32, F64]>:$coefficients,
                       Optional<RankedTensorOf<[F32, F64]>>:$mu);
}

def Pumice_BatchNormOp : Pumice_TensorOp<"batch_norm"> {
  let summary = "Batch normalization with fixed statistics";
  let description = [{
    `(input - mean) / sqrt(variance + epsilon) * scale + bias` along axis 1.
  }];
  let arguments = (ins Pumice_FloatTensor:$input, Pumice_FloatTensor:$scale,
                       Pumice_FloatTensor:$bias, Pumice_FloatTensor:$mean,
                       Pumice_FloatTensor:$variance, F64Attr:$epsilon);
}

def Pumice_PoolOp : Pumice_TensorOp<"pool", [Anchor]> {
  let summary = "The maximum or average of a sliding window";
  let description = [{
    Over `[N, C, ...]`, with the attributes of `pumice.conv`. Padding never wins
    a maximum, and counts toward an average only with `count_padding`.

    ```mlir
    %y = pumice.pool max %x {window = array<i64: 2, 2>, strides = array<i64: 2, 2>}
        : (tensor<1x8x4x4xf32>) -> tensor<1x8x2x2xf32>
    ```
  }];
  let arguments = !con(
      (ins Pumice_Pooling:$kind, Pumice_FloatTensor:$input,
           DenseI64ArrayAttr:$window),
      Pumice_SlidingArguments, (ins UnitAttr:$count_padding));
  let assemblyFormat = !strconcat("$kind operands", Pumice_TypeFormat);
  let extraClassDeclaration = "SlidingWindow getSlidingWindow();";
}

def Pumice_ReduceOp : Pumice_TensorOp<"reduce", [Indexable, Rowwise]> {
  let summary = "Sum, mean, max, min or product over some axes";
  let description = [{
    The axes ascend, and are absent from the result. Maximum and minimum keep
    NaN. Integers are signed, and have no mean.

    ```mlir
    %y = pumice.reduce mean %x [2, 3] : (tensor<1x8x4x4xf32>) -> tensor<1x8xf32>
    ```
  }];
  let arguments = (ins Pumice_Reduction:$kind, Pumice_Tensor:$input,
                       DenseI64ArrayAttr:$axes);
  let assemblyFormat = !strconcat("$kind $input $axes", Pumice_TypeFormat);
  let builders = [OpBuilder<(ins "Reduction":$kind, "Value":$input,
                                 "ArrayRef<int64_t>":$axes)>];
  let extraClassDeclaration = "void emitRow(RowEmitter &row);";
}

def Pumice_SoftmaxOp : Pumice_Op<"softmax",
    [Pure, AllTypesMatch<["input", "result"]>, Rowwise]> {
  let summary = "Softmax, or with `log` its logarithm, along one axis";
  let description = [{
    ```mlir
    %y = pumice.softmax %x {axis = 1} : tensor<4x10xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[F16, BF16, F32]>:$input, I64Attr:$axis,
                       UnitAttr:$log);
  let results = (outs Pumice_FloatTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasVerifier = 1;
  let extraClassDeclaration = "void emitRow(RowEmitter &row);";
}

def Pumice_NormOp : Pumice_TensorOp<"norm",
    [AllTypesMatch<["input", "result"]>, Rowwise]> {
  let summary = "Layer, RMS or L2 normalization over some axes";
  let description = [{
    `rms` gives `x / sqrt(mean(x * x) + epsilon)`; `layer` first subtracts the
    mean from x. `l2` gives `x / max(sqrt(sum(x * x)), epsilon)`. The axes ascend.
    A scale and a bias are ops of their own, which fuse with this one.

    ```mlir
    %y = pumice.norm layer %x [1] {epsilon = 1.0e-5}
        : (tensor<4x8xf32>) -> tensor<4x8xf32>
    ```
  }];
  let arguments = (ins Pumice_Normalization:$kind, Pumice_FloatTensor:$input,
                       DenseI64ArrayAttr:$axes, F64Attr:$epsilon);
  let assemblyFormat = !strconcat("$kind $input $axes", Pumice_TypeFormat);
  let extraClassDeclaration = "void emitRow(RowEmitter &row);";
}

def Pumice_MomentsOp : Pumice_TensorOp<"moments", [Rowwise, AttrSizedOperandSegments]> {
  let summary = "The count, the mean and the variance over some axes";
  let description = [{
    The result has these three along a new first axis, and lacks `axes`.

    With `counts` and `variances`, each element of the input is the mean of that
    many others, which vary that much. So the moments of the parts of a long row
    merge into those of the whole, and no difference of large sums cancels.

    ```mlir
    %m = pumice.moments %x [1] : (tensor<4x8xf32>) -> tensor<3x4xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[F32]>:$input, DenseI64ArrayAttr:$axes,
                       Optional<RankedTensorOf<[F32]>>:$counts,
                       Optional<RankedTensorOf<[F32]>>:$variances);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = !strconcat([{
    $input $axes (`counts` $counts^)? (`variances` $variances^)?
  }], Pumice_TypeFormat);
  let builders = [OpBuilder<(ins "Value":$input, "ArrayRef<int64_t>":$axes,
                                 "Value":$counts, "Value":$variances)>];
  let extraClassDeclaration = [{
    /// Along the result's first axis.
    enum Moment : uint8_t { Count, Mean, Variance };
    void emitRow(RowEmitter &row);
  }];
}
