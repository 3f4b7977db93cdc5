// Moves work from one kernel to another.

#ifndef PUMICE_LIB_SCHEDULE_TRANSFORMS_MOVING_H
#define PUMICE_LIB_SCHEDULE_TRANSFORMS_MOVING_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// Has another kernel compute `tensor`, at load time if it can, and `kernel`
/// read it from memory. Returns the value that replaces `tensor`.
Value splitOff(KernelOp kernel, Value tensor, Attribute schedule = {});

/// Moves the work of `kernel` into the loads of the first kernel that reads it.
void inlineIntoReader(KernelOp kernel);

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_TRANSFORMS_MOVING_H
