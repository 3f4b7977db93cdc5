// Where tensors come from, and how the compiler groups work.

def Pumice_WeightOp : Pumice_Op<"weight", [Pure]> {
  let summary = "A named tensor in the model's safetensors file";
  let description = [{
    A float tensor may be declared narrower than the file has it, and is then
    rounded when the module is written.

    With a `file`, the elements lie in a file of that name, from the byte `offset`
    on. The compiler does not read it; the runtime maps it when the module loads.

    ```mlir
    %w = pumice.weight "fc.weight" : tensor<512x10xf32>
    ```
  }];
  let arguments = (ins StrAttr:$name, OptionalAttr<StrAttr>:$file,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$offset);
  let builders = [OpBuilder<(ins "Type":$type, "StringRef":$name),
      "build($_builder, $_state, type, name, nullptr, nullptr);">];
  let results = (outs StaticShapeTensorOf<[Pumice_Element]>:$result);
  let assemblyFormat = "$name attr-dict `:` type($result)";
}

def Pumice_MaterializeOp
    : Pumice_Op<"materialize", [Pure, Stored, AllTypesMatch<["input", "result"]>]> {
  let summary = "The input, stored: nothing fuses across this op";
  let arguments = (ins Pumice_Tensor:$input);
  let results = (outs Pumice_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def Pumice_CustomOp : Pumice_Op<"custom", [Pure, Opaque, Stored]> {
  let summary = "A compute shader in GLSL";
  let description = [{
    `source` defines `main`, and runs as `grid` workgroups of `invocations` along
    X. It must write every element of the results. Nothing fuses with it, and
    nothing checks its accesses. These are declared before it:

    | name | meaning |
    |---|---|
    | `input0[]`, `input1[]`, ..., `output0[]`, ... | The elements, in row-major order. An i1 is a `uint8_t`, and a bf16 a `uint16_t`. |
    | `input0_size`, ... | How many there are. |
    | `input0_shape[axis]`, ... | The size along each axis. |

    Errors name `file`, and count the lines of `source` from `line`.

    ```mlir
    %y = pumice.custom %x {
      source = "void main() { uint i = gl_GlobalInvocationID.x; output0[i] = 2 * input0[i]; }",
      invocations = 64, grid = #pumice.sizes<2, 1, 1>
    } : (tensor<128xf32>) -> tensor<128xf32>
    ```
  }];
  let arguments = (ins Variadic<Pumice_Tensor>:$inputs, StrAttr:$source,
                       ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<4096>]>:$invocations,
                       Pumice_SizesAttr:$grid, OptionalAttr<StrAttr>:$file,
                       DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$line);
  let results = (outs Variadic<Pumice_Tensor>:$results);
  let assemblyFormat = !strconcat("operands", Pumice_TypeFormat);
  let hasVerifier = 1;
}

class Pumice_RegionOp<string mnemonic>
    : Pumice_Op<mnemonic, [Pure, IsolatedFromAbove, SingleBlock]> {
  let regions = (region SizedRegion<1>:$region);
  let hasRegionVerifier = 1;
}

def Pumice_InitOp : Pumice_RegionOp<"init"> {
  let summary = "Work on weights alone, done once when the module loads";
  let description = [{
    ```mlir
    %t = pumice.init -> tensor<3x2xf32> {
      %w = pumice.weight "w" : tensor<2x3xf32>
      %0 = pumice.transpose %w [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
      pumice.yield %0 : tensor<3x2xf32>
    }
    ```
  }];
  let results = (outs StaticShapeTensorOf<[Pumice_Element]>:$result);
  let assemblyFormat = "attr-dict-with-keyword `->` type($result) $region";
}

def Pumice_KernelOp : Pumice_RegionOp<"kernel"> {
  let summary = "Ops that run as one dispatch";
  let description = [{
    At most one op, the anchor, is a product, is attention or needs whole rows.
    Ops that lead to it run in its loads, and ops that follow from it in its
    epilogue. A product may also have a prologue: the norm of a single row.
  }];
  let arguments = (ins Variadic<Pumice_Tensor>:$inputs,
                       OptionalAttr<Pumice_AnySchedule>:$schedule);
  let results = (outs Variadic<Pumice_Tensor>:$results);
  let assemblyFormat = [{
    (`schedule` $schedule^)? `(` $inputs `)` attr-dict `:`
    functional-type(operands, results) $region
  }];
  let extraClassDeclaration = [{
    /// Null in a kernel that only maps.
    Operation *getAnchor();
    /// Null unless a norm leads to a product.
    NormOp getPrologue();
    /// Whether `tensor` is what the kernel's norm reads, but for reshapes and widening.
    bool isNormInput(Value tensor);
    /// The input whose memory a result takes over, if any.
    OpOperand *getOverwritten(unsigned result);
    OperandRange getYielded() { return getBody()->back().getOperands(); }
  }];
}

def Pumice_YieldOp : Pumice_Op<"yield",
    [Pure, Terminator, ParentOneOf<["InitOp", "KernelOp", "ForOp", "WhileOp", "IfOp", "MeasureOp"]>]> {
  let summary = "The results of a region";
  let arguments = (ins Variadic<Pumice_Tensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Pumice_PackOp : Pumice_TensorOp<"pack", [Anchor]> {
  let summary = "A product's right operand in fragment order";
  let description = [{
    Cuts `[..., K, N]` into fragments, padded with zeros, and writes each as the
    lanes of a subgroup hold it, `bits` to an element. The result is
    `[..., column of fragments, run along K, lane, 4]` words, where a run is the
    fragments that fill four words of each lane. Floats in fewer than 16
    bits are unsigned integers.

    Codes of 5 or 6 bits give `[..., column of fragments, run, bits, lanes]`. A
    run then holds each lane's words of low four bits, and then its other words.
  }];
  let arguments = (ins RankedTensorOf<[F16, BF16, I8]>:$input,
                       DenseI64ArrayAttr:$fragment, I64Attr:$bits);
  let results = (outs RankedTensorOf<[I32]>:$result);
}

def Pumice_UnpackOp : Pumice_TensorOp<"unpack", [AttrSizedOperandSegments]> {
  let summary = "The `[..., K, N]` operand that a `pumice.pack` holds";
  let description = [{
    Stands only as the right operand of a product with a packed schedule.
    A code stands for `(code - zero) * scale - offset`. Without zero points, `zero`
    is 0 if there are offsets, and otherwise half the number of codes.

    Those terms are `[..., groups, N]`. With `by_lane`, which needs the target's
    lane layout, they are `[..., column of fragments, load along K, set of lanes,
    groups and columns of that set]`, so that a lane finds its own side by side.
  }];
  let arguments = (ins RankedTensorOf<[I32]>:$words,
                       Optional<RankedTensorOf<[F16]>>:$scales,
                       Optional<RankedTensorOf<[F16]>>:$zero_points,
                       Optional<RankedTensorOf<[F16]>>:$offsets,
                       I64Attr:$bits, OptionalAttr<I64Attr>:$group_size,
                       UnitAttr:$by_lane);
  let assemblyFormat = !strconcat([{
    $words (`scales` $scales^)? (`zero_points` $zero_points^)?
    (`offsets` $offsets^)?
  }], Pumice_TypeFormat);
}
