#ifndef PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_PROJECTION_H
#define PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_PROJECTION_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"
#include "pumice/Target/Targets.h"

namespace mlir::pumice {

/// A product with weights, and the bias and reshapes after it.
struct Projection {
  /// How many may be merged. More would keep results alive long before they are
  /// needed.
  static constexpr int64_t kMaxSiblings = 4;

  static std::optional<Projection> match(MatmulOp op, const Target &target);

  /// The half-split rotation that alone uses the result, if any.
  RotaryOp findRotary() const;
  /// The first op with other operands that the result reaches, elementwise.
  Operation *findMeeting() const;
  /// Whether one product could have the weights of both.
  bool isLike(const Projection &other) const;

  MatmulOp op;
  DequantizeOp codes;
  Value bias, result;
  int64_t columns;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_PROJECTION_H
