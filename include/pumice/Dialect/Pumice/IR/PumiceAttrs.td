#ifndef PUMICE_ATTRS_TD
#define PUMICE_ATTRS_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/TensorEncoding.td"
include "pumice/Dialect/Pumice/IR/PumiceDialect.td"

class Pumice_Attr<string name, string attrMnemonic, list<Trait> traits = []>
    : AttrDef<Pumice_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
}

class Pumice_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::pumice";
}

def Pumice_Activation : Pumice_Enum<"Activation", "activation", [
  I32EnumAttrCase<"Relu", 0, "relu">,
  I32EnumAttrCase<"Sigmoid", 1, "sigmoid">,
  I32EnumAttrCase<"Tanh", 2, "tanh">,
  I32EnumAttrCase<"Gelu", 3, "gelu">,
  I32EnumAttrCase<"GeluTanh", 4, "gelu_tanh">,
  I32EnumAttrCase<"Silu", 5, "silu">,
  I32EnumAttrCase<"Sqrt", 6, "sqrt">,
  I32EnumAttrCase<"Rsqrt", 7, "rsqrt">,
  I32EnumAttrCase<"Neg", 8, "neg">,
  I32EnumAttrCase<"Abs", 9, "abs">,
  I32EnumAttrCase<"Exp", 10, "exp">,
  I32EnumAttrCase<"Log", 11, "log">
]>;

def Pumice_Reduction : Pumice_Enum<"Reduction", "reduction", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Mean", 1, "mean">,
  I32EnumAttrCase<"Max", 2, "max">,
  I32EnumAttrCase<"Min", 3, "min">,
  I32EnumAttrCase<"Product", 4, "product">
]>;

def Pumice_Pooling : Pumice_Enum<"Pooling", "pooling", [
  I32EnumAttrCase<"Max", 0, "max">,
  I32EnumAttrCase<"Average", 1, "average">
]>;

def Pumice_Normalization : Pumice_Enum<"Normalization", "normalization", [
  I32EnumAttrCase<"Layer", 0, "layer">,
  I32EnumAttrCase<"Rms", 1, "rms">,
  I32EnumAttrCase<"L2", 2, "l2">
]>;

def Pumice_Term : Pumice_Enum<"Term", "term of an encoded weight", [
  I32EnumAttrCase<"Codes", 0, "codes">,
  I32EnumAttrCase<"ZeroPoints", 1, "zero_points">,
  I32EnumAttrCase<"Scales", 2, "scales">,
  I32EnumAttrCase<"Offsets", 3, "offsets">
]>;

def Pumice_EncodingAttr : Pumice_Attr<"Encoding", "encoding"> {
  let summary = "How a block of weights is laid out in bytes";
  let description = [{
    The names and layouts are GGUF's: Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, IQ4_NL and
    MXFP4, in blocks of 32 weights, and Q2_K to Q6_K and IQ4_XS, in blocks of 256.

    ```mlir
    #pumice.encoding<"Q4_K">
    ```
  }];
  let parameters = (ins "StringAttr":$name);
  let assemblyFormat = "`<` $name `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = "const BlockFormat &getFormat() const;";
}

def Pumice_DimAttr : Pumice_Attr<"Dim", "dim"> {
  let summary = "A size that is known only at run time";
  let description = [{
    One of `min`, `min + step`, ... `max`, taken from an input's shape. A module
    has at most 64.

    ```mlir
    module attributes {pumice.dims = [#pumice.dim<"batch", 1, 64>,
                                      #pumice.dim<"height", 32, 1280, 32>]}
    ```
  }];
  let parameters = (ins "StringAttr":$name, "int64_t":$min, "int64_t":$max,
                        DefaultValuedParameter<"int64_t", "1">:$step);
  let assemblyFormat = "`<` $name `,` $min `,` $max (`,` $step^)? `>`";
  let genVerifyDecl = 1;
}

def Pumice_SizesAttr : Pumice_Attr<"Sizes", "sizes",
    [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let summary = "Sizes as expressions of the module's dimensions";
  let description = [{
    As a tensor's encoding, it has one expression for each `?`, in order.
    These are affine expressions, in which dimensions may also multiply and
    divide one another, and `min(a, b)` and `max(a, b)` may stand.

    ```mlir
    tensor<?x3x?xf32, #pumice.sizes<min(s0, 8), (s1 - 3) floordiv 2 + 1>>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"AffineExpr">:$sizes);
  let hasCustomAssemblyFormat = 1;
}

//===----------------------------------------------------------------------===//
// Schedules
//===----------------------------------------------------------------------===//

class Pumice_Schedule<string name, string attrMnemonic>
    : Pumice_Attr<name # "Schedule", attrMnemonic> {
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Pumice_MNK : AttrParameter<"::mlir::pumice::MNK", "sizes written MxNxK">;

def Pumice_AnySchedule : Attr<CPred<"::mlir::pumice::isSchedule($_self)">,
                              "a schedule"> {
  let returnType = "::mlir::Attribute";
  let convertFromStorage = "$_self";
}

def Pumice_MapScheduleAttr : Pumice_Schedule<"Map", "map"> {
  let summary = "Each invocation computes its own elements of the result";
  let description = [{
    An invocation takes `unroll` runs of `vector` neighbouring elements. Short
    reductions, such as pooling windows, are loops within the invocation. With a
    `strip`, it takes that many neighbours along the last axis but one as well,
    and loads only once what their windows have in common.
  }];
  let parameters = (ins "int64_t":$invocations, "int64_t":$vector,
                        DefaultValuedParameter<"int64_t", "1">:$unroll,
                        DefaultValuedParameter<"int64_t", "1">:$strip);
}

def Pumice_RowReduceScheduleAttr : Pumice_Schedule<"RowReduce", "row_reduce"> {
  let summary = "Several invocations share each row of a reduction";
  let description = [{
    `row_invocations` of a workgroup's `invocations` walk one row, `vector`
    elements at a time. With `across_rows`, vectors and neighbouring invocations
    span neighbouring rows instead, which coalesces a reduction of columns.

    A norm or a softmax of few rows can have several `copies` of each workgroup.
    Each reduces the whole row, and computes only its share of the results.
  }];
  let parameters = (ins "int64_t":$invocations, "int64_t":$row_invocations,
                        "int64_t":$vector,
                        DefaultValuedParameter<"bool", "false">:$across_rows,
                        DefaultValuedParameter<"int64_t", "1">:$copies);
}

def Pumice_SmallBatchScheduleAttr : Pumice_Schedule<"SmallBatch", "small_batch"> {
  let summary = "Many small products, with no sharing between invocations";
  let description = [{
    An invocation computes `vector` neighbouring elements of one matrix.
  }];
  let parameters = (ins "int64_t":$invocations, "int64_t":$vector);
}

def Pumice_GemvScheduleAttr : Pumice_Schedule<"Gemv", "gemv"> {
  let summary = "Few rows times a large matrix, which is read once";
  let description = [{
    `k_invocations` invocations split K for `rows` by `columns` results, reading
    `vector` elements along K at a time. With `along_n`, the matrix is read
    `columns` at a time along N. With `in_integers`, each vector of the left
    operand becomes 16-bit integers, which dot products multiply by the codes of
    a quantized matrix.
  }];
  let parameters = (ins "int64_t":$invocations, "int64_t":$k_invocations,
                        "int64_t":$rows, "int64_t":$columns, "int64_t":$vector,
                        DefaultValuedParameter<"bool", "false">:$along_n,
                        DefaultValuedParameter<"bool", "false">:$in_integers);
}

def Pumice_RegisterTileScheduleAttr
    : Pumice_Schedule<"RegisterTile", "register_tile"> {
  let summary = "Scalar multiply-adds on tiles staged in workgroup memory";
  let description = [{
    A workgroup steps through K by `tile`, with its invocations arranged as
    `invocations`. Each keeps its share of the tile's sums in registers. With
    `in_halves`, it multiplies pairs of f16, and adds eight terms at a time in
    f16 before they join the sums in f32.
  }];
  let parameters = (ins Pumice_MNK:$tile, Pumice_MNK:$invocations,
                        DefaultValuedParameter<"int64_t", "1">:$split_k,
                        DefaultValuedParameter<"bool", "false">:$in_halves);
}

def Pumice_MatrixScheduleAttr : Pumice_Schedule<"Matrix", "matrix"> {
  let summary = "Cooperative matrices";
  let description = [{
    A workgroup steps through K by `tile`, with its subgroups arranged as
    `subgroups`, each multiplying matrices of the shape `fragment`. The left
    operand is staged in workgroup memory. So is the right, unless it is
    `packed`: rewritten beforehand in the order in which lanes hold it.
    `split_k` workgroups share each tile, and a second kernel adds their sums.

    With `in_registers`, the epilogue runs on the sums where they are, if the
    target records its lane layout. With `halo`, a convolution stages a few more
    rows than the tile has, and the taps along its last axis all read those, so
    a step is `tile` deep for each of them.
  }];
  let parameters = (ins Pumice_MNK:$fragment, Pumice_MNK:$tile,
                        Pumice_MNK:$subgroups,
                        DefaultValuedParameter<"bool", "false">:$packed,
                        DefaultValuedParameter<"int64_t", "1">:$split_k,
                        DefaultValuedParameter<"bool", "false">:$in_registers,
                        DefaultValuedParameter<"bool", "false">:$halo);
}

def Pumice_MatrixAttentionScheduleAttr
    : Pumice_Schedule<"MatrixAttention", "matrix_attention"> {
  let summary = "Attention on cooperative matrices";
  let description = [{
    Each of `subgroups` takes `rows` fragments of a head's queries. Together they
    step through the keys and values, staging `keys` of them at a time.
    `value_parts` workgroups divide the depth of the values, and each computes
    the scores for itself, so that the sums of a deep head fit in registers.
    `split_keys` workgroups take turns at the keys, and a second kernel merges
    their results. `depth_subgroups` of the subgroups take the same rows. They
    divide the depth of the keys as well as of the values, and add their scores
    in workgroup memory.
  }];
  let parameters = (ins Pumice_MNK:$fragment, "int64_t":$subgroups, "int64_t":$keys,
                        DefaultValuedParameter<"int64_t", "1">:$rows,
                        DefaultValuedParameter<"int64_t", "1">:$depth_subgroups,
                        DefaultValuedParameter<"int64_t", "1">:$value_parts,
                        DefaultValuedParameter<"int64_t", "1">:$split_keys);
}

def Pumice_TeamAttentionScheduleAttr
    : Pumice_Schedule<"TeamAttention", "team_attention"> {
  let summary = "Attention in scalar arithmetic, above all for few queries";
  let description = [{
    `depth_invocations` invocations divide the depth of `rows` queries that have
    their keys in common. `key_teams` such teams share those rows, each taking
    `keys` keys at a time. `split_keys` workgroups share them too, and a second
    kernel merges their results.
  }];
  let parameters = (ins "int64_t":$invocations, "int64_t":$depth_invocations,
                        "int64_t":$key_teams, "int64_t":$rows, "int64_t":$keys,
                        DefaultValuedParameter<"int64_t", "1">:$split_keys);
}

def Pumice_PackScheduleAttr : Pumice_Schedule<"Pack", "pack"> {
  let summary = "Each subgroup rewrites matrices in fragment order";
  let parameters = (ins "int64_t":$subgroups);
}

#endif // PUMICE_ATTRS_TD
