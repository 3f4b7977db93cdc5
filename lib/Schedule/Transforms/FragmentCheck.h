#ifndef PUMICE_LIB_SCHEDULE_TRANSFORMS_FRAGMENTCHECK_H
#define PUMICE_LIB_SCHEDULE_TRANSFORMS_FRAGMENTCHECK_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// Adds a function that multiplies two known matrices on a packed schedule.
/// Vulkan does not promise that two pipelines spread a fragment over lanes
/// alike, and this finds out. Returns the function's kernel.
KernelOp addFragmentCheck(ModuleOp module, MNK fragment, Type element,
                          const Target &target);

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_TRANSFORMS_FRAGMENTCHECK_H
