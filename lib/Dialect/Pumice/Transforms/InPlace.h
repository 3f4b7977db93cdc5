#ifndef PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_INPLACE_H
#define PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_INPLACE_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// Makes it safe for every scatter to write into its data, by copying what
/// something else still needs, and makes each state's next value a write into
/// that state.
void prepareInPlaceWrites(Block &body);

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_INPLACE_H
