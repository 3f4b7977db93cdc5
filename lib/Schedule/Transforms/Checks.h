// Small kernels with known answers, which the runtime tries before it trusts a
// program. Each guards something that Vulkan does not promise.

#ifndef PUMICE_LIB_SCHEDULE_TRANSFORMS_CHECKS_H
#define PUMICE_LIB_SCHEDULE_TRANSFORMS_CHECKS_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// That two pipelines spread a fragment over lanes alike: a product on a packed
/// schedule. Returns its kernel, whose operand is still to be packed.
KernelOp addFragmentCheck(ModuleOp module, MNK fragment, Type element,
                          const Target &target);

/// That lanes hold the elements that the target says, and that `exp2` of minus
/// infinity is 0: a causal attention, or for integers a product.
void addLayoutCheck(ModuleOp module, MNK fragment, Type element);

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_TRANSFORMS_CHECKS_H
