#ifndef PUMICE_DIALECT_TD
#define PUMICE_DIALECT_TD

include "mlir/IR/OpBase.td"

def Pumice_Dialect : Dialect {
  let name = "pumice";
  let cppNamespace = "::mlir::pumice";
  let summary = "What a model computes";
  let description = [{
    A model is a module whose public functions are its entry points. Each takes
    and returns ranked tensors and has one block. Plain elementwise work is
    `arith` and `math` on tensors of one shape; the rest is in this dialect.

    Elements are f16, bf16, f32, f64, i1, i8, i16, i32 or i64. A tensor has at
    most 16 axes and fewer than 2^31 elements. Within a kernel, arithmetic on
    f16 and bf16 is done in f32, and rounds only at an `arith.truncf` or a store.

    | attribute | on | meaning |
    |---|---|---|
    | `pumice.version` | module | Version of this format; 1 if absent. |
    | `pumice.weights` | module | The safetensors file, relative to the model. |
    | `pumice.dims` | module | An array of `#pumice.dim`: `s0`, `s1`, ... in sizes. |
    | `pumice.metadata` | module | A dictionary of strings, kept in the compiled module. |
    | `pumice.target` | module | The target description, as a dictionary. |
    | `pumice.name` | argument, result | The name that callers use. |
    | `pumice.unsigned` | argument, result | Callers see unsigned integers. |
    | `pumice.state` | argument, result | The name of a state, in place of `pumice.name`. |
    | `pumice.schedule` | any op | The schedule for the kernel that takes the op. |

    A state is a tensor of static shape that a session keeps between runs. It is
    an argument of each entry point that reads it, and a result of each that
    changes it. Callers neither pass nor receive it.

    A named location, `loc("layer1/conv")`, gives an op the model's own node name.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    static constexpr int64_t kVersion = 1;
    static constexpr llvm::StringLiteral kVersionAttr = "pumice.version";
    static constexpr llvm::StringLiteral kWeightsAttr = "pumice.weights";
    static constexpr llvm::StringLiteral kDimsAttr = "pumice.dims";
    static constexpr llvm::StringLiteral kMetadataAttr = "pumice.metadata";
    static constexpr llvm::StringLiteral kNameAttr = "pumice.name";
    static constexpr llvm::StringLiteral kUnsignedAttr = "pumice.unsigned";
    static constexpr llvm::StringLiteral kStateAttr = "pumice.state";
    static constexpr llvm::StringLiteral kScheduleAttr = "pumice.schedule";
    /// On a module: the type that f32 tensors between kernels are stored in.
    static constexpr llvm::StringLiteral kPrecisionAttr = "pumice.precision";
    /// On an op: exempt from that.
    static constexpr llvm::StringLiteral kKeepF32Attr = "pumice.keep_f32";
    /// On a module: kernels report finite values of this magnitude or more that
    /// they narrow to that type.
    static constexpr llvm::StringLiteral kOverflowLimitAttr = "pumice.overflow_limit";
    /// On a dispatch that may report one: the nodes that it would blame. Its
    /// kernel's last argument is then a word of its own, to set.
    static constexpr llvm::StringLiteral kOverflowNodesAttr = "pumice.overflow_nodes";
    /// On a function: a known-answer check, `{inputs = [...], outputs = [...]}`.
    static constexpr llvm::StringLiteral kCheckAttr = "pumice.check";

    /// On a function: the entry point that it stands for within the function's
    /// own, narrower, `pumice.dims`.
    static constexpr llvm::StringLiteral kVariantAttr = "pumice.variant_of";

    void registerAttributes();
  }];
}

class Pumice_Op<string mnemonic, list<Trait> traits = []>
    : Op<Pumice_Dialect, mnemonic, traits>;

def Pumice_Float : AnyTypeOf<[F16, BF16, F32, F64]>;
def Pumice_Element : AnyTypeOf<[F16, BF16, F32, F64, I1, I8, I16, I32, I64]>;
def Pumice_Tensor : RankedTensorOf<[Pumice_Element]>;
def Pumice_FloatTensor : RankedTensorOf<[Pumice_Float]>;
// The floats that kernels compute in f32.
def Pumice_KernelFloatTensor : RankedTensorOf<[F16, BF16, F32]>;
def Pumice_IndexTensor : RankedTensorOf<[I32, I64]>;

#endif // PUMICE_DIALECT_TD
