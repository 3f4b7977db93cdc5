#ifndef PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_SPLITROWS_H
#define PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_SPLITROWS_H

#include "mlir/IR/Operation.h"

namespace mlir::pumice {

/// Rewrites the reductions, norms and softmaxes under `root` whose rows are too
/// few and too long to fill a device, so that many workgroups share each row.
void splitLongRows(Operation *root);

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_SPLITROWS_H
