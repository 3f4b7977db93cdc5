#ifndef PUMICE_TRANSFORMS_PASSES_TD
#define PUMICE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Pumice_Pass<string name> : Pass<"pumice-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlir::pumice::PumiceDialect"];
}

def AppendInPlacePass : Pumice_Pass<"append-in-place"> {
  let summary = "Write only what is new in a state that grows";
  let description = [{
    A decoder slices the filled part from a cache, joins new tokens to it, and
    scatters the result back to the start of the cache. This becomes a scatter
    of the new tokens alone, and a slice of its result. The pass runs before
    `pumice-verify-model`, because the filled length is often a difference of
    two dimensions, whose bounds allow it to be negative.
  }];
}

def VerifyModelPass : Pumice_Pass<"verify-model"> {
  let summary = "Refuse what the compiler cannot take";
  let description = [{
    Checks what no single op can: that every op and type is supported, that
    sizes are within bounds and limits, and that the target has the features
    that the model's types need.
  }];
  let options = [
    Option<"compiled", "compiled", "bool", "false",
           "Take IR that some stages have been run on">
  ];
}

def SinkWeightsPass : Pumice_Pass<"sink-weights"> {
  let summary = "Move weights into the loops and branches that use them";
  let description = [{
    An operand of a loop or a branch that depends on weights alone is computed
    again inside it. Later passes then see a weight, which they can narrow, fold
    and pack at load time. Operands that no body uses are dropped.
  }];
}

def ShrinkBroadcastsPass : Pumice_Pass<"shrink-broadcasts"> {
  let summary = "Compute before broadcasting, not after";
  let description = [{
    An elementwise op whose operands all repeat along an axis is computed once
    along it. An attention mask, for one, then keeps the size of its input.
  }];
}

def RecognizeLayersPass : Pumice_Pass<"recognize-layers"> {
  let summary = "Find the layers that an exporter spelled out";
  let description = [{
    Layer and RMS norm, both forms of GELU, SiLU, rotary embedding, and attention
    with its scales and masks each become one op.
  }];
}

def FoldBatchNormPass : Pumice_Pass<"fold-batch-norm"> {
  let summary = "Fold batch normalization into the weights before it";
  let description = [{
    After a convolution, or a dense layer without activation, it scales the
    weights and shifts the bias. Elsewhere it becomes a multiply and an add,
    as it does where the scaled weights would not suit f16.
  }];
}

def FoldUpsamplingPass : Pumice_Pass<"fold-upsampling"> {
  let summary = "Convolve before upsampling, not after";
  let description = [{
    After nearest upsampling, several taps of a window meet the same pixel. Their
    weights are added beforehand, and the small image is convolved once for each
    phase of the large. A 3x3 window after doubling keeps 4 of its 9 taps.
  }];
}

def ChannelsLastPass : Pumice_Pass<"channels-last"> {
  let summary = "Give convolutions, and what lies between them, channels last";
  let description = [{
    Transposes remain only where the layout really changes: norms, reductions
    and views that keep a pixel's channels together are converted too. An input with 3, 5,
    6 or 7 channels is padded to 4 or 8, so that a pixel is one aligned load.
  }];
}

def DecomposePass : Pumice_Pass<"decompose"> {
  let summary = "Rewrite layers as a product or a reduction over views";
  let description = [{
    Dense, convolution and quantized linear become `pumice.matmul` with
    elementwise ops after it and, before it, a `pumice.windows` or a
    `pumice.dequantize`, which fusion turns into loads. Pooling, and convolution
    whose groups have at most 8 channels, become `pumice.reduce` over windows.
  }];
}

def SetPrecisionPass : Pumice_Pass<"set-precision"> {
  let summary = "Store weights, and multiply matrices, in f16 or bf16";
  let description = [{
    Narrows the operands of f32 products and attention, and f32 weights of two or
    more axes, except where `PrecisionAnalysis` finds that they cannot bear it.
    Everything else still computes in f32; `pumice-narrow-activations` narrows
    what fusion leaves in memory.
  }];
  let options = [
    Option<"precision", "precision", "std::string", "", "f32, f16 or bf16">,
    ListOption<"keepF32", "keep-f32", "std::string", "Globs of exempt nodes">,
    Option<"calibrating", "calibrating", "bool", "false",
           "Use bf16 in place of f16, and report values that come near f16's limit">
  ];
}

def RegularizePass : Pumice_Pass<"regularize"> {
  let summary = "Reshape work that no schedule does well as it stands";
  let description = [{
    Multiplies operands that were both widened from f16 on f16 matrices.
    Merges a product's batch into its rows when the right operand is shared.
    Pads an unaligned K with zeros, in a copy of the left operand, when that is
    read many times. Makes a `pumice.roll` of a tensor's end joined to its start.

    Shares a few very long rows among many workgroups. A reduction first reduces
    parts of its rows, and then the parts. A norm merges the `pumice.moments` of
    parts, and is applied by a map. A softmax becomes two such reductions.
  }];
}

def MergeProjectionsPass : Pumice_Pass<"merge-projections"> {
  let summary = "Multiply one input by several weights in one product";
  let description = [{
    Query, key and value weights are joined side by side. Columns that an
    epilogue needs together become neighbours: those of two products that meet
    in an elementwise op, as in a gated layer, and the pairs of a rotation.
    So do those of a product that the model itself joined, and cuts into slices.
  }];
}

def SimplifyHeadsPass : Pumice_Pass<"simplify-heads"> {
  let summary = "Drop the views that attention does not need on its operands";
  let description = [{
    Keys and values that are repeated for each head of a group become the
    op's own groups, which are read once. Queries and keys whose depth is
    shuffled alike, as `pumice-merge-projections` leaves them after a rotation,
    give the same scores without that, and can then be read in whole chunks.
  }];
}

def MultiplyBytesPass : Pumice_Pass<"multiply-bytes"> {
  let summary = "Multiply 8-bit codes as integers, and dequantize the sums";
  let description = [{
    It applies to a product, and so to a convolution, both of whose operands are
    `(codes - zero) * scale` with a zero point and a scale that do not vary along
    K. Under `quantize_lhs`, a left operand of floats gets a `pumice.quantize`.
    Gathers from a dequantized table read its bytes, and other readers of a
    quantized activation get a `pumice.rescale`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def FuseQuantizationPass : Pumice_Pass<"fuse-quantization"> {
  let summary = "Have a norm's kernel also quantize the rows that it holds";
}

def HoistWeightsPass : Pumice_Pass<"hoist-weights"> {
  let summary = "Move work on weights alone into `pumice.init`";
  let description = [{
    Broadcasts, widening and dequantizing stay where they are used, since their
    results are larger than the weights.

    Attention whose mask is known at load time also becomes `causal`, at the
    position beyond which that mask hides every key.
  }];
}

def SpecializeSizesPass : Pumice_Pass<"specialize-sizes"> {
  let summary = "Copy each entry point for smaller bounds of its dimensions";
  let description = [{
    No one schedule suits a product of 1 to 512 rows. Each copy is fused and
    scheduled for its own bounds, and a run takes the smallest that it fits.
  }];
}

def GroupRowsPass : Pumice_Pass<"group-rows"> {
  let summary = "Group the rows that choose the same matrix";
  let description = [{
    In a mixture of experts, each row of a product chooses its own matrix. If there
    are at least as many rows as matrices, they are sorted into tiles that each
    have one matrix, and the results are gathered back.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def FusePass : Pumice_Pass<"fuse"> {
  let summary = "Group ops into kernels";
  let description = [{
    Each anchor takes the elementwise ops, reshapes and transposes after it as
    its epilogue. Each kernel then takes the ops before it into its loads, unless
    that would compute them more than once; views and casts are always taken. A
    kernel has at most 1024 ops, and as many buffers as push constants can address.

    A product's epilogue may also cut its columns into parts or pairs, rotate
    pairs and scatter, and its prologue may be the norm of a single row.
  }];
  let options = [
    Option<"separate", "separate", "bool", "false",
           "Store every result that is not a view">
  ];
}

def NarrowActivationsPass : Pumice_Pass<"narrow-activations"> {
  let summary = "Store tensors between kernels at the module's precision";
  let description = [{
    Results of the model and statistics of whole rows stay in f32, and so does
    every tensor for which `PrecisionAnalysis` has a reason.
  }];
}

#endif // PUMICE_TRANSFORMS_PASSES_TD
