// Matrix products, and the ops that decompose into one.

def Pumice_FactorTensor : RankedTensorOf<[Pumice_Float, I8, I32]>;

def Pumice_MatmulOp : Pumice_TensorOp<"matmul", [Product, Indexable]> {
  let summary = "Matrix product";
  let description = [{
    `[..., M, K] x [..., K, N]` gives `[..., M, N]`; batch axes broadcast as in
    NumPy. With `transpose_lhs` or `transpose_rhs`, that operand's last two axes
    are swapped first. f16 and bf16 operands are summed in f32 and may give an
    f32 result. `accumulate_f16` lets cooperative matrices sum f16 in f16, which
    some GPUs do faster, and which can overflow.

    i8 and i32 operands are signed. They are summed in i32, which wraps, and give
    an i32 result. If the right operand is dequantized from 8 bits, `quantize_lhs`
    lets the compiler round each row of the left to 8 bits as well.

    The right operand may be a `pumice.gather` of whole matrices, as in a mixture
    of experts. They are read where they lie, so that tensor may have any size.

    ```mlir
    %c = pumice.matmul %a, %b {transpose_rhs}
        : (tensor<4x8x16xf16>, tensor<32x16xf16>) -> tensor<4x8x32xf32>
    ```
  }];
  let arguments = (ins Pumice_FactorTensor:$lhs, Pumice_FactorTensor:$rhs,
                       UnitAttr:$transpose_lhs, UnitAttr:$transpose_rhs,
                       UnitAttr:$accumulate_f16, UnitAttr:$quantize_lhs);
  let extraClassDeclaration = [{
    /// The axis of each operand that is summed over.
    unsigned getLhsKAxis() {
      return getLhs().getType().getRank() - (getTransposeLhs() ? 2 : 1);
    }
    unsigned getRhsKAxis() {
      return getRhs().getType().getRank() - (getTransposeRhs() ? 1 : 2);
    }
    /// The gather that chooses each batch's right matrix, if there is one.
    GatherOp getChoice();
    /// The right operand, or what it is chosen from.
    Value getMatrices();
    /// The operands' elements that meet, at `k`, in the result's at `index`.
    Indices getLhsIndex(ArrayRef<Index> index, const Index &k);
    Indices getRhsIndex(ArrayRef<Index> index, const Index &k);
  }];
}

def Pumice_DenseOp : Pumice_TensorOp<"dense", [Product]> {
  let summary = "Matrix product, bias and activation";
  let description = [{
    `activation(input @ weights + bias)`. The input is `[..., M, K]`. The weights
    are `[K, N]`, or `[..., K, N]` for a matrix per batch; the bias is `[N]` or
    `[..., N]`. Batch axes broadcast. f16 and bf16 operands may take an f32 bias
    and give an f32 result. `accumulate_f16` is as in `pumice.matmul`.

    ```mlir
    %y = pumice.dense gelu %x, %w, %b
        : (tensor<8x16xf32>, tensor<16x32xf32>, tensor<32xf32>) -> tensor<8x32xf32>
    ```
  }];
  let arguments = (ins Pumice_FloatTensor:$input, Pumice_FloatTensor:$weights,
                       Optional<Pumice_FloatTensor>:$bias,
                       OptionalAttr<Pumice_Activation>:$activation,
                       UnitAttr:$accumulate_f16);
  let assemblyFormat = !strconcat("($activation^)? operands", Pumice_TypeFormat);
}

// The attributes of ops that slide a window over one to three spatial axes.
defvar Pumice_SlidingArguments = (ins
  OptionalAttr<DenseI64ArrayAttr>:$strides,
  OptionalAttr<DenseI64ArrayAttr>:$dilations,
  OptionalAttr<DenseI64ArrayAttr>:$padding,
  UnitAttr:$channels_last);

def Pumice_ConvOp : Pumice_TensorOp<"conv", [Product]> {
  let summary = "Convolution";
  let description = [{
    The input is `[N, Cin, H, W]`, the weights `[Cout, Cin / groups, kH, kW]` and
    the bias `[Cout]`; one and three spatial axes work alike. `strides` and
    `dilations` default to ones. `padding` is zeros at the start of each spatial
    axis and then at the end: `top, left, bottom, right`. f16 and bf16 operands
    may take an f32 bias and give an f32 result. Integers are as in
    `pumice.matmul`, but only of i32.

    The compiler sets `channels_last`, under which axis 1 of the input, the
    weights and the result comes last.

    ```mlir
    %y = pumice.conv %x, %w {strides = array<i64: 2, 2>,
                             padding = array<i64: 1, 1, 1, 1>}
        : (tensor<1x3x8x8xf32>, tensor<16x3x3x3xf32>) -> tensor<1x16x4x4xf32>
    ```
  }];
  let arguments = !con(
      (ins RankedTensorOf<[Pumice_Float, I32]>:$input,
           RankedTensorOf<[Pumice_Float, I32]>:$weights,
           Optional<Pumice_FloatTensor>:$bias),
      Pumice_SlidingArguments,
      (ins DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$groups,
           UnitAttr:$accumulate_f16));
  let extraClassDeclaration = "SlidingWindow getSlidingWindow();";
}

defvar Pumice_QuantizedArguments = (ins
  RankedTensorOf<[I8]>:$weights,
  RankedTensorOf<[F16, BF16, F32]>:$scales,
  Optional<RankedTensorOf<[F16, BF16, F32, I8]>>:$zero_points);
defvar Pumice_QuantizedAttributes = (ins
  ConfinedAttr<I64Attr, [IntPositive]>:$group_size,
  DefaultValuedAttr<I64Attr, "4">:$bits,
  OptionalAttr<DenseF32ArrayAttr>:$levels);

def Pumice_QuantizedLinearOp
    : Pumice_TensorOp<"quantized_linear", [Product, AttrSizedOperandSegments]> {
  let summary = "A linear layer with 4-bit or 8-bit weights";
  let description = [{
    ```
    y[m, n] = sum over k of x[m, k] * (code(n, k) - zero) * scales[k / group_size, n]
              + bias[n]
    ```

    The input is `[..., K]`. With 4 `bits` the weights are bytes
    `[N, ceil(K / 2)]`, even k in the low nibble, and `zero` is 8; with 8 they are
    `[N, K]` and it is 128. Codes are unsigned. The scales are
    `[ceil(K / group_size), P]` for any `P >= N`. Zero points, floats or unsigned
    bytes shaped like the scales, replace `zero`. This is ExecuTorch's q4gsw
    layout. An f16 or bf16 input may take an f32 bias and give an f32 result; on
    cooperative matrices, each weight is rounded to the input's type.

    With 16 `levels`, as in NF4, `levels[code]` replaces `code - zero`.
    `quantize_input` is `quantize_lhs` of `pumice.matmul`; it has an effect with 8
    `bits` and one group for each output.

    ```mlir
    %y = pumice.quantized_linear %x, %w, %scales bias %b {group_size = 32}
        : (tensor<1x64xf16>, tensor<8x32xi8>, tensor<2x8xf16>, tensor<8xf16>)
        -> tensor<1x8xf16>
    ```
  }];
  let arguments = !con((ins RankedTensorOf<[F16, BF16, F32]>:$input),
                       Pumice_QuantizedArguments,
                       (ins Optional<Pumice_FloatTensor>:$bias),
                       Pumice_QuantizedAttributes,
                       (ins UnitAttr:$quantize_input));
  let assemblyFormat = !strconcat([{
    $input `,` $weights `,` $scales (`zero_points` $zero_points^)? (`bias` $bias^)?
  }], Pumice_TypeFormat);
}

def Pumice_DequantizeOp : Pumice_TensorOp<"dequantize", [Encoded]> {
  let summary = "The `[N, K]` weights of a `pumice.quantized_linear`";
  let description = [{
    Fused into the loads of a product, so the result is never stored.
  }];
  let arguments = !con(Pumice_QuantizedArguments, Pumice_QuantizedAttributes);
}

def Pumice_DecodeOp : Pumice_TensorOp<"decode", [Encoded]> {
  let summary = "Weights from blocks of bytes";
  let description = [{
    `[..., N, blocks, bytes of a block]` gives `[..., N, K]`. It is fused into the
    loads of a product or a gather, so the result is never stored.

    The compiler may cut the blocks into several `planes`, for aligned loads. It
    sets `term` to get only the codes, or the scale or offset of each group.

    ```mlir
    %w = pumice.decode %blocks {encoding = #pumice.encoding<"Q4_0">}
        : (tensor<8x2x18xi8>) -> tensor<8x64xf32>
    ```
  }];
  let arguments = (ins Variadic<StaticShapeTensorOf<[I8]>>:$planes,
                       Pumice_EncodingAttr:$encoding, OptionalAttr<Pumice_Term>:$term);
  let results = (outs Pumice_KernelFloatTensor:$result);
  let assemblyFormat = !strconcat("($term^)? operands", Pumice_TypeFormat);
}

def Pumice_RescaleOp : Pumice_Op<"rescale",
    [Pure, Elementwise, Free, Indexable, SameOperandsAndResultShape]> {
  let summary = "`(input - zero) * scale` of signed bytes";
  let description = [{
    As one op, dequantizing is repeated in each kernel that needs the floats, so
    that only the bytes are stored.

    ```mlir
    %y = pumice.rescale %x {zero = -3 : i32, scale = 0.5 : f32}
        : (tensor<8xi8>) -> tensor<8xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[I8]>:$input, I32Attr:$zero, F32Attr:$scale);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = !strconcat("operands", Pumice_TypeFormat);
}

def Pumice_QuantizeOp : Pumice_Op<"quantize", [Pure, Rowwise, Stored]> {
  let summary = "Rounds each row to signed bytes, with a scale of its own";
  let description = [{
    A row runs along the last axis. Its scale is its largest magnitude over 127,
    and its codes are its elements over the scale, rounded to the nearest. A row
    with a NaN or an infinity gets a scale that is not finite.

    ```mlir
    %codes, %scales = pumice.quantize %x
        : (tensor<4x64xf16>) -> (tensor<4x64xi8>, tensor<4xf32>)
    ```
  }];
  let arguments = (ins RankedTensorOf<[F16, BF16, F32]>:$input);
  let results = (outs RankedTensorOf<[I8]>:$codes, RankedTensorOf<[F32]>:$scales);
  let assemblyFormat = !strconcat("operands", Pumice_TypeFormat);
  let hasVerifier = 1;
  let extraClassDeclaration = "void emitRow(RowEmitter &row);";
}
