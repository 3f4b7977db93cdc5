#ifndef PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_PROJECTION_H
#define PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_PROJECTION_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"
#include "pumice/Target/Targets.h"

namespace mlir::pumice {

/// Some columns of a product with weights, and the bias and reshapes after it.
struct Projection {
  /// How many may be merged. More would keep results alive long before they are
  /// needed.
  static constexpr int64_t kMaxSiblings = 4;

  static std::optional<Projection> match(MatmulOp op, const Target &target);

  /// The projections that an exporter joined into this one and cuts apart
  /// again, if their columns should be reordered. Otherwise none.
  std::vector<Projection> divide() const;
  /// The half-split rotation that alone uses the result, if any.
  RotaryOp findRotary() const;
  /// Whether one product could have the weights of both.
  bool isLike(const Projection &other) const;

  MatmulOp op;
  EncodedOpInterface codes;
  Value bias, result;
  int64_t columns, start = 0;
};

/// Whether `parts` are two projections that meet elementwise, as in SwiGLU.
bool areGated(ArrayRef<Projection> parts);

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_PROJECTION_H
