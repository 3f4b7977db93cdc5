// How much a kernel does, at the upper bounds of its sizes, for profiles.

#ifndef PUMICE_LIB_CONVERSION_PUMICETOKERNEL_WORK_H
#define PUMICE_LIB_CONVERSION_PUMICETOKERNEL_WORK_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// Two for each multiply-add of a product, a convolution or attention.
int64_t countFlops(KernelOp kernel);
/// How much of its operands and results the kernel neither reads nor writes,
/// such as the rest of a table that it gathers from.
int64_t countUntouchedBytes(KernelOp kernel);

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_PUMICETOKERNEL_WORK_H
