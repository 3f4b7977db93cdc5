#ifndef PUMICE_DIALECT_PUMICE_IR_PUMICEOPS_H
#define PUMICE_DIALECT_PUMICE_IR_PUMICEOPS_H

#include "pumice/CodeGen/Index.h"
#include "pumice/CodeGen/Vector.h"
#include "pumice/Dialect/Pumice/IR/Sizes.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::pumice {

class ElementEmitter;
class RowEmitter;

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

/// Whether `value` is a weight, a constant or computed at load time.
bool isAtRest(Value value);

/// The name of the state that a function's argument is; null for other values.
StringAttr getStateName(Value value);

inline bool isNarrowFloat(Type type) { return type.isF16() || type.isBF16(); }

} // namespace mlir::pumice

#include "pumice/Dialect/Pumice/IR/PumiceInterfaces.h.inc"

#define GET_OP_CLASSES
#include "pumice/Dialect/Pumice/IR/PumiceOps.h.inc"

#endif // PUMICE_DIALECT_PUMICE_IR_PUMICEOPS_H
