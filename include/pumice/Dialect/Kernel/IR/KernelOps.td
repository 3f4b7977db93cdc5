#ifndef KERNEL_OPS_TD
#define KERNEL_OPS_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::mlir::pumice::kernel";
  let summary = "How a model is computed";
  let description = [{
    A kernel is what one invocation does, in `scf` and scalar `arith` and `math`
    on i1, i32, i64, f32 and f64, plus the ops here. Narrower elements exist only
    in memory, in matrices and in 32-bit words.
  }];
  let dependentDialects = ["::mlir::pumice::PumiceDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Kernel_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::pumice::kernel";
}

def Kernel_Id : Kernel_Enum<"Id", "built-in index", [
  I32EnumAttrCase<"WorkgroupX", 0, "workgroup_x">,
  I32EnumAttrCase<"WorkgroupY", 1, "workgroup_y">,
  I32EnumAttrCase<"Invocation", 2, "invocation">,
  I32EnumAttrCase<"Subgroup", 3, "subgroup">,
  I32EnumAttrCase<"Lane", 4, "lane">
]>;

def Kernel_Scope : Kernel_Enum<"Scope", "scope", [
  I32EnumAttrCase<"Workgroup", 0, "workgroup">,
  I32EnumAttrCase<"Subgroup", 1, "subgroup">
]>;

def Kernel_Role : Kernel_Enum<"Role", "role in a multiply-add", [
  I32EnumAttrCase<"Lhs", 0, "lhs">,
  I32EnumAttrCase<"Rhs", 1, "rhs">,
  I32EnumAttrCase<"Accumulator", 2, "accumulator">
]>;

def Kernel_Combiner : Kernel_Enum<"Combiner", "elementwise operation", [
  I32EnumAttrCase<"Subtract", 0, "subtract">,
  I32EnumAttrCase<"Multiply", 1, "multiply">
]>;

def Kernel_LaunchAttr : AttrDef<Kernel_Dialect, "Launch"> {
  let mnemonic = "launch";
  let summary = "The shape of a kernel's workgroups";
  let description = [{
    A `subgroup_size` of 0 means that any will do. Lowering keeps this on the
    `spirv.module`, as `kernel.launch`.
  }];
  let parameters = (ins "int64_t":$invocations,
                        DefaultValuedParameter<"int64_t", "0">:$subgroup_size,
                        DefaultValuedParameter<"int64_t", "0">:$shared_bytes);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    static constexpr llvm::StringLiteral kName = "kernel.launch";
  }];
}

def Kernel_Sizes
    : Attr<CPred<"::llvm::isa<::mlir::pumice::SizesAttr>($_self)">, "sizes"> {
  let storageType = "::mlir::pumice::SizesAttr";
  let returnType = storageType;
  let convertFromStorage = "$_self";
}

class Kernel_Type<string name, string typeMnemonic>
    : TypeDef<Kernel_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def Kernel_Buffer : Kernel_Type<"Buffer", "buffer"> {
  let summary = "device memory, aligned to 16 bytes";
  let parameters = (ins "Type":$elementType);
  let assemblyFormat = "`<` $elementType `>`";
}

def Kernel_Shared : Kernel_Type<"Shared", "shared"> {
  let summary = "an array in workgroup memory";
  let parameters = (ins "int64_t":$size, "Type":$elementType);
  let assemblyFormat = "`<` $size `,` $elementType `>`";
}

def Kernel_Matrix : Kernel_Type<"Matrix", "matrix"> {
  let summary = "a matrix spread over the lanes of a subgroup";
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "Type":$elementType,
                        EnumParameter<Kernel_Role>:$role);
  let assemblyFormat = "`<` $rows `,` $columns `,` $elementType `,` $role `>`";
}

def Kernel_Bits : AnyTypeOf<[I32, FixedVectorOfLengthAndType<[2, 4], [I32]>],
                            "one, two or four words">;
def Kernel_Scalar : AnyTypeOf<[I1, I32, I64, F32, F64]>;

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Kernels and their dispatches
//===----------------------------------------------------------------------===//

def Kernel_FuncOp : Kernel_Op<"func",
    [Symbol, IsolatedFromAbove, SingleBlock, NoTerminator,
     HasParent<"::mlir::ModuleOp">]> {
  let summary = "A kernel";
  let description = [{
    Its arguments are buffers: a dispatch's inputs, its results, and the
    parameter block if the dispatch passes it.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, Kernel_LaunchAttr:$launch);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name $launch attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def Kernel_BinaryOp : Kernel_Op<"binary", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A kernel that is SPIR-V already: a user's shader, compiled";
  let arguments = (ins SymbolNameAttr:$sym_name, Kernel_LaunchAttr:$launch,
                       DenseI32ArrayAttr:$capabilities, DenseI32ArrayAttr:$words);
  let assemblyFormat = "$sym_name $launch attr-dict";
}

def Kernel_DispatchOp : Kernel_Op<"dispatch", [Pure]> {
  let summary = "Runs a `kernel.func`, the `spirv.module` that it became, or a binary";
  let description = [{
    `grid` counts workgroups along X, Y and Z. With `parameters`, the last
    argument is the parameter block: a status word, then the dimensions' values.
    With `sets_status`, the kernel checks indices and may write that word.
    `schedule`, `flops` and `untouched_bytes` describe the work, for profiles.
    The last is how much of the tensors the kernel neither reads nor writes.

    `in_place` has, for each result, the number of the input whose memory it
    takes over, or -1.

    Planning adds `placement`, an arena block and a byte offset for each result
    (-1, -1 for one in an output or a state), and `barrier` where earlier
    dispatches must finish first.
  }];
  let arguments = (ins
      FlatSymbolRefAttr:$kernel, Variadic<AnyRankedTensor>:$inputs,
      Kernel_Sizes:$grid,
      UnitAttr:$parameters, UnitAttr:$sets_status, OptionalAttr<AnyAttr>:$schedule,
      DefaultValuedAttr<I64Attr, "0">:$flops,
      DefaultValuedAttr<I64Attr, "0">:$untouched_bytes,
      OptionalAttr<DenseI64ArrayAttr>:$in_place,
      OptionalAttr<DenseI64ArrayAttr>:$placement, UnitAttr:$barrier);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $kernel `grid` qualified($grid) `(` $inputs `)` attr-dict `:`
    functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def Kernel_IdOp : Kernel_Op<"id", [Pure]> {
  let summary = "Which workgroup, invocation, subgroup or lane this is";
  let arguments = (ins Kernel_Id:$kind);
  let results = (outs I32:$result);
  let assemblyFormat = "$kind attr-dict";
}

def Kernel_WatchOp : Kernel_Op<"watch"> {
  let summary = "Notes whether a finite value is `limit` or more in magnitude";
  let description = [{
    The invocation keeps that note, so loops and branches need not carry it. A
    kernel has one limit.
  }];
  let arguments = (ins Variadic<F32>:$values, F32Attr:$limit);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Kernel_OverflowedOp : Kernel_Op<"overflowed"> {
  let summary = "Whether a `kernel.watch` of this invocation has seen such a value";
  let arguments = (ins F32Attr:$limit);
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_BarrierOp : Kernel_Op<"barrier"> {
  let summary = "Waits for the scope, and orders its use of workgroup memory";
  let arguments = (ins Kernel_Scope:$scope);
  let assemblyFormat = "$scope attr-dict";
}

def Kernel_ShuffleXorOp
    : Kernel_Op<"shuffle_xor", [AllTypesMatch<["value", "result"]>]> {
  let summary = "The value that lane `lane ^ mask` holds";
  let arguments = (ins AnyTypeOf<[I32, F32]>:$value, I32Attr:$mask);
  let results = (outs AnyTypeOf<[I32, F32]>:$result);
  let assemblyFormat = "$value `,` $mask attr-dict `:` type($value)";
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

def Kernel_LoadOp : Kernel_Op<"load", [MemoryEffects<[MemRead]>]> {
  let summary = "Loads `bytes` bytes from element `index + offset` on";
  let description = [{
    The address is a multiple of `bytes`. Fewer than four fill the low end of a
    word. The offset stands apart so that it can become part of the instruction.
  }];
  let arguments = (ins Kernel_Buffer:$buffer, I32:$index, I64Attr:$offset,
                       I64Attr:$bytes);
  let results = (outs Kernel_Bits:$result);
  let assemblyFormat = [{
    $bytes `from` $buffer `[` $index `+` $offset `]` attr-dict `:`
    qualified(type($buffer)) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_StoreOp : Kernel_Op<"store", [MemoryEffects<[MemWrite]>]> {
  let summary = "The reverse of `kernel.load`";
  let arguments = (ins Kernel_Bits:$value, Kernel_Buffer:$buffer, I32:$index,
                       I64Attr:$offset, I64Attr:$bytes);
  let assemblyFormat = [{
    $bytes `of` $value `to` $buffer `[` $index `+` $offset `]` attr-dict `:`
    type($value) `->` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Kernel_ToWordsOp : Kernel_Op<"pack", [Pure]> {
  let summary = "Rounds scalars to `element` and lays them out in words";
  let description = [{
    The first takes the lowest bits. An i1 takes a byte.
  }];
  let arguments = (ins Variadic<Kernel_Scalar>:$values, TypeAttr:$element);
  let results = (outs Kernel_Bits:$result);
  let assemblyFormat = [{
    $values `as` $element attr-dict `:` type($values) `->` type($result)
  }];
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Kernel_FromWordsOp : Kernel_Op<"unpack", [Pure]> {
  let summary = "The reverse of `kernel.pack`";
  let description = [{
    Floats widen to f32. i8 and i16 extend their sign to i32.
  }];
  let arguments = (ins Kernel_Bits:$words, TypeAttr:$element);
  let results = (outs Variadic<Kernel_Scalar>:$values);
  let assemblyFormat = [{
    $words `as` $element attr-dict `:` type($words) `->` type($values)
  }];
  let hasVerifier = 1;
}

def Kernel_AllocOp : Kernel_Op<"alloc", [HasParent<"FuncOp">]> {
  let summary = "Workgroup memory";
  let results = (outs Res<Kernel_Shared, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Kernel_ReadOp : Kernel_Op<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads an element of workgroup memory, or one word of it";
  let arguments = (ins Kernel_Shared:$shared, I32:$index, Optional<I32>:$word);
  let results = (outs AnyTypeOf<[Kernel_Bits, Kernel_Scalar]>:$result);
  let assemblyFormat = [{
    $shared `[` $index (`,` $word^)? `]` attr-dict `:`
    qualified(type($shared)) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_WriteOp : Kernel_Op<"write", [MemoryEffects<[MemWrite]>]> {
  let summary = "The reverse of `kernel.read`";
  let arguments = (ins AnyTypeOf<[Kernel_Bits, Kernel_Scalar]>:$value,
                       Kernel_Shared:$shared, I32:$index, Optional<I32>:$word);
  let assemblyFormat = [{
    $value `to` $shared `[` $index (`,` $word^)? `]` attr-dict `:`
    type($value) `->` qualified(type($shared))
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Cooperative matrices
//===----------------------------------------------------------------------===//

def Kernel_MatrixSplatOp : Kernel_Op<"matrix_splat", [Pure]> {
  let summary = "A matrix with one value everywhere";
  let arguments = (ins F64Attr:$value);
  let results = (outs Kernel_Matrix:$result);
  let assemblyFormat = "$value attr-dict `:` qualified(type($result))";
}

def Kernel_MatrixLoadOp : Kernel_Op<"matrix_load", [MemoryEffects<[MemRead]>]> {
  let summary = "Loads a matrix whose rows, or columns, are `stride` apart";
  let description = [{
    `index` and `stride` count elements of `source`, and amount to multiples of
    16 bytes. A stride of 0 repeats one row.
  }];
  let arguments = (ins AnyTypeOf<[Kernel_Shared, Kernel_Buffer]>:$source,
                       I32:$index, I32Attr:$stride, UnitAttr:$column_major);
  let results = (outs Kernel_Matrix:$result);
  let assemblyFormat = [{
    $source `[` $index `]` `stride` $stride attr-dict `:`
    type($source) `->` qualified(type($result))
  }];
}

def Kernel_MatrixStoreOp : Kernel_Op<"matrix_store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Stores a matrix to workgroup memory, row by row";
  let arguments = (ins Kernel_Matrix:$value, Kernel_Shared:$shared, I32:$index,
                       I32Attr:$stride);
  let assemblyFormat = [{
    $value `to` $shared `[` $index `]` `stride` $stride attr-dict `:`
    qualified(type($value)) `->` qualified(type($shared))
  }];
}

def Kernel_MatrixFromWordsOp : Kernel_Op<"matrix_from_words", [Pure]> {
  let summary = "A matrix from the elements that this lane holds";
  let arguments = (ins Variadic<I32>:$words);
  let results = (outs Kernel_Matrix:$result);
  let assemblyFormat = "$words attr-dict `:` qualified(type($result))";
}

def Kernel_MatrixToWordsOp : Kernel_Op<"matrix_to_words", [Pure]> {
  let summary = "The reverse of `kernel.matrix_from_words`";
  let arguments = (ins Kernel_Matrix:$matrix);
  let results = (outs Variadic<I32>:$words);
  let assemblyFormat = "$matrix attr-dict `:` qualified(type($matrix)) `->` type($words)";
}

def Kernel_MatrixCombineOp
    : Kernel_Op<"matrix_combine", [Pure, AllTypesMatch<["lhs", "rhs", "result"]>]> {
  let summary = "Combines two matrices element by element";
  let arguments = (ins Kernel_Combiner:$kind, Kernel_Matrix:$lhs, Kernel_Matrix:$rhs);
  let results = (outs Kernel_Matrix:$result);
  let assemblyFormat = "$kind $lhs `,` $rhs attr-dict `:` qualified(type($result))";
}

def Kernel_DotAddOp : Kernel_Op<"dot_add", [Pure]> {
  let summary = "`sum` plus the products of the four signed bytes of two words";
  let arguments = (ins I32:$lhs, I32:$rhs, I32:$sum);
  let results = (outs I32:$result);
  let assemblyFormat = "operands attr-dict";
}

def Kernel_HalvesAddOp : Kernel_Op<"halves_add", [Pure]> {
  let summary = "`lhs * rhs + sum` in f16, for each half of three words";
  let arguments = (ins I32:$lhs, I32:$rhs, I32:$sum);
  let results = (outs I32:$result);
  let assemblyFormat = "operands attr-dict";
}

def Kernel_MultiplyAddOp
    : Kernel_Op<"multiply_add", [Pure, AllTypesMatch<["sum", "result"]>]> {
  let summary = "`lhs x rhs + sum`";
  let arguments = (ins Kernel_Matrix:$lhs, Kernel_Matrix:$rhs, Kernel_Matrix:$sum);
  let results = (outs Kernel_Matrix:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $sum attr-dict `:` qualified(type($lhs)) `,`
    qualified(type($rhs)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

#endif // KERNEL_OPS_TD
