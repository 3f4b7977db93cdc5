// Small kernels with known answers, which the runtime tries before it trusts a
// program. Most guard something that Vulkan does not promise.

#ifndef PUMICE_LIB_SCHEDULE_TRANSFORMS_CHECKS_H
#define PUMICE_LIB_SCHEDULE_TRANSFORMS_CHECKS_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// Checks that the driver can multiply such matrices at all.
void addMatrixCheck(ModuleOp module, MNK fragment, Type element);

/// Checks that all pipelines spread a fragment over lanes alike, by a packed
/// product. Returns its kernel, whose operand is still to be packed.
KernelOp addFragmentCheck(ModuleOp module, MNK fragment, Type element,
                          const Target &target);

/// Likewise checks the right operand's layout, by which lanes find their
/// scales.
KernelOp addScaleLayoutCheck(ModuleOp module, MNK fragment, Type element,
                             const Target &target);

/// Checks the target's lane layout of sums, by a product that keeps them in
/// registers.
void addSumLayoutCheck(ModuleOp module, MNK fragment, Type element);

/// Checks the layout of operands too, and that `exp2(-inf)` is 0, by a small
/// causal attention.
void addAttentionLayoutCheck(ModuleOp module, MNK fragment, Type element);

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_TRANSFORMS_CHECKS_H
