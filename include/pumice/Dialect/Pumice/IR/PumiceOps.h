#ifndef PUMICE_DIALECT_PUMICE_IR_PUMICEOPS_H
#define PUMICE_DIALECT_PUMICE_IR_PUMICEOPS_H

#include "pumice/Dialect/Pumice/IR/Encoding.h"
#include "pumice/Dialect/Pumice/IR/Index.h"
#include "pumice/Dialect/Pumice/IR/Sizes.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::pumice {

// Only lib/CodeGen defines and calls the methods that take these.
class ElementEmitter;
class RowEmitter;
class Vector;

namespace trait {
/// The op decides how the invocations of its kernel share the work.
template <typename OpT>
struct Anchor : OpTrait::TraitBase<OpT, Anchor> {};
/// The op's `emitAt` computes its result at any one index.
template <typename OpT>
struct Indexable : OpTrait::TraitBase<OpT, Indexable> {};
/// The op shares no kernel with another, so its operands lie in memory.
template <typename OpT>
struct Opaque : OpTrait::TraitBase<OpT, Opaque> {};
/// The op reads every operand as `Reading::Repeated`.
template <typename OpT>
struct RereadsOperands : OpTrait::TraitBase<OpT, RereadsOperands> {};
/// The op's results always lie in memory, so nothing after it fuses with it.
template <typename OpT>
struct Stored : OpTrait::TraitBase<OpT, Stored> {};
} // namespace trait

/// A product's epilogue holds at most this many neighbouring columns at once,
/// from a multiple of their number.
constexpr int64_t kEpilogueColumns = 8;

/// How an op reads one of its operands, which decides what can share a kernel.
enum class Reading {
  Pointwise, ///< An element bears only on the result's at the same index.
  Update,    ///< Each element is written in place, on its own.
  Columns,   ///< The last axis is cut at multiples of kEpilogueColumns.
  Grouped,   ///< Neighbours along the last axis are needed together.
  Crop,      ///< Axes before the last are cut short at their ends.
  Repeated,  ///< Each element is read for many of the result.
  Other
};
Reading getReading(OpOperand &use);
/// How many neighbours, from a multiple of their number, `use` needs together:
/// two for a gate or a rotation, four for an LSTM, and 1 unless it is Grouped.
int64_t countGrouped(OpOperand &use);
/// Whether the op reads `use` at its result's own index, as in an epilogue.
bool keepsIndex(OpOperand &use);

/// Whether `op` is an `arith` or `math` op that kernels can apply to scalars.
bool isSupportedArithmetic(Operation *op);
/// The value that changes nothing in a reduction of `element`s.
TypedAttr getIdentity(Reduction kind, Type element);
/// The sizes of `tensor` along `axes`.
Shape getSizes(Value tensor, ArrayRef<int64_t> axes);

/// Whether `tensor` is a gather of whole matrices that only products read, as
/// their right operand. It is never stored.
bool isChoiceOfMatrices(Value tensor);

/// The geometry of a convolution or a pool, with defaults filled in: one entry
/// for each spatial axis.
struct SlidingWindow {
  SmallVector<int64_t, 3> sizes, strides, dilations, low, high;

  /// How many places the window takes along each axis of `extents`.
  Shape getPositions(ArrayRef<AffineExpr> extents) const;
};

/// `tensor` with elements of another type.
inline RankedTensorType withElement(Type tensor, Type element) {
  return cast<RankedTensorType>(tensor).clone(element);
}

/// Looks through views, and through casts between floats.
Value skipViewsAndCasts(Value value);
/// Whether `value` is a weight, a constant or computed at load time.
bool isAtRest(Value value);

/// The name of the state that a function's argument is; null for other values.
StringAttr getStateName(Value value);

/// The blocks of the functions, loops and branches under `root`, inner first.
SmallVector<Block *> getRunBodies(Operation *root);
/// Whether `value` is the last argument of the body of a `pumice.for`.
bool isTripNumber(Value value);

/// The `pumice.overflow_limit` that holds for `op`, if it is a cast from f32 to
/// the module's precision.
std::optional<float> getOverflowLimit(Operation *op);
/// How many of the push constants' addresses a kernel of the module around `op`
/// may need for other things than tensors.
unsigned countReservedAddresses(Operation *op);

inline bool isNarrowFloat(Type type) { return type.isF16() || type.isBF16(); }

} // namespace mlir::pumice

#include "pumice/Dialect/Pumice/IR/PumiceInterfaces.h.inc"

#define GET_OP_CLASSES
#include "pumice/Dialect/Pumice/IR/PumiceOps.h.inc"

#endif // PUMICE_DIALECT_PUMICE_IR_PUMICEOPS_H
