// What transformers add to products.

def Pumice_AttentionOp : Pumice_TensorOp<"attention",
    [Anchor, Reading, AttrSizedOperandSegments,
     AllElementTypesMatch<["query", "key", "value"]>]> {
  let summary = "Scaled dot-product attention";
  let description = [{
    `softmax(scale * query @ key^T + mask) @ value`, without storing the scores.
    The query is `[B, H, S, D]`, the key `[B, G, T, D]`, the value `[B, G, T, E]`
    and the result `[B, H, S, E]`. D and E are static and at most 1024. Each of
    the G groups serves `H / G` neighbouring heads. The mask broadcasts to
    `[B, H, S, T]`. f16 and bf16 operands may give an f32 result.

    With `mask_replaces`, an element of the mask below -2^28 replaces its score,
    even one that is NaN, as a select does.

    With `causal`, query i sees the keys up to `position + i`, and keys that no
    query sees are not read. `position` is `[B]` or `[1]`, and 0 if absent. A
    query that sees no key gives zeros. With a `window`, a query sees only the
    keys after `position + i - window`.

    The compiler sets `parts` to split the keys. The result is then
    `[parts, B, H, S, E + 4]`: each part's result, then twice its largest
    score and its softmax's denominator.

    ```mlir
    %y = pumice.attention %q, %k, %v position %p {scale = 0.125, causal}
        : (tensor<1x8x1x64xf16>, tensor<1x2x512x64xf16>, tensor<1x2x512x64xf16>,
           tensor<1xi32>) -> tensor<1x8x1x64xf16>
    ```
  }];
  let arguments = (ins Pumice_KernelFloatTensor:$query,
                       Pumice_KernelFloatTensor:$key,
                       Pumice_KernelFloatTensor:$value,
                       Optional<Pumice_KernelFloatTensor>:$mask,
                       Optional<RankedTensorOf<[I32]>>:$position,
                       F64Attr:$scale, UnitAttr:$causal,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$parts,
                       OptionalAttr<ConfinedAttr<I64Attr,
                           [IntPositive, IntMaxValue<268435456>]>>:$window,
                       UnitAttr:$mask_replaces);
  let assemblyFormat = !strconcat([{
    $query `,` $key `,` $value (`mask` $mask^)? (`position` $position^)?
  }], Pumice_TypeFormat);
  let extraClassDeclaration = [{
    static constexpr int64_t kMaxDepth = 1024;
    static constexpr double kReplacingBelow = -0x1p28;
    /// The columns after a part's result.
    static constexpr int64_t kPartColumns = 4;
  }];
}

def Pumice_MergePartsOp : Pumice_TensorOp<"merge_parts", [Anchor, Indexable]> {
  let summary = "The result of a `pumice.attention`, from its `parts`";
  let arguments = (ins RankedTensorOf<[F32]>:$parts);
  let results = (outs RankedTensorOf<[F32]>:$result);
}

def Pumice_RotaryOp : Pumice_TensorOp<"rotary",
    [Indexable, CountedReading, SameOperandsAndResultElementType,
     AllTypesMatch<["input", "result"]>]> {
  let summary = "Rotates pairs of elements";
  let description = [{
    The input is `[..., D]`; `cos` and `sin` broadcast to `[..., D / 2]`. Pair j
    is the elements j and `j + D / 2`, or with `interleaved` 2j and 2j + 1. The
    pair (a, b) becomes `(a cos - b sin, b cos + a sin)`.

    ```mlir
    %y = pumice.rotary %x, %cos, %sin
        : (tensor<8x5x64xf32>, tensor<1x5x32xf32>, tensor<1x5x32xf32>)
        -> tensor<8x5x64xf32>
    ```
  }];
  let arguments = (ins Pumice_FloatTensor:$input, Pumice_FloatTensor:$cos,
                       Pumice_FloatTensor:$sin, UnitAttr:$interleaved);
}
