#ifndef PUMICE_SCHEDULE_SIGNATURE_H
#define PUMICE_SCHEDULE_SIGNATURE_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// A hash, stable between runs, that is equal for kernels that compute the same
/// function of their operands and have the same ones known at load time.
std::string getSignature(KernelOp kernel);

} // namespace mlir::pumice

#endif // PUMICE_SCHEDULE_SIGNATURE_H
