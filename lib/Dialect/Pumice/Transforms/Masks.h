// A causal mask that is written out hides the keys beyond a diagonal. Once that
// diagonal is known, attention can be `causal` too, and need not visit them.

#ifndef PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_MASKS_H
#define PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_MASKS_H

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

namespace mlir::pumice {

/// Whether `op` has a mask that might hide whole steps of keys from some
/// queries. One that differs between heads is a bias, and hides nothing.
bool mayHideSteps(AttentionOp op);

/// For each batch, the least `position` at which a causal query still sees
/// every key that `mask` leaves it.
Value findLastDiagonal(GraphBuilder &b, Value mask);

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_MASKS_H
