#ifndef PUMICE_SCHEDULE_KEY_H
#define PUMICE_SCHEDULE_KEY_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// A hash, stable between runs, that is equal for kernels that compute the same
/// function of their operands and have the same ones known at load time.
std::string getKernelKey(KernelOp kernel);

} // namespace mlir::pumice

#endif // PUMICE_SCHEDULE_KEY_H
