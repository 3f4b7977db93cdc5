// Stores weights in the form that a kernel reads fastest.

#ifndef PUMICE_LIB_SCHEDULE_TRANSFORMS_STOREDWEIGHTS_H
#define PUMICE_LIB_SCHEDULE_TRANSFORMS_STOREDWEIGHTS_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// Puts the right operand of a product in fragment order.
UnpackOp packRhs(KernelOp kernel, const Tiling &tiling, const Target &target);

/// Gives each plane of the blocks that `op` decodes a tensor of its own, if
/// they are known at load time and its kernel can address so many.
void separatePlanes(DecodeOp op, const Target &target);

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_TRANSFORMS_STOREDWEIGHTS_H
