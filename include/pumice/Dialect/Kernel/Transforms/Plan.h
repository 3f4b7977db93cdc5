// A plan is the body of a function or of a `pumice.init`, once all its work has
// become dispatches.

#ifndef PUMICE_DIALECT_KERNEL_TRANSFORMS_PLAN_H
#define PUMICE_DIALECT_KERNEL_TRANSFORMS_PLAN_H

#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Dialect/Kernel/Transforms/Arena.h"
#include "pumice/Dialect/Pumice/IR/Sizes.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::pumice::kernel {

/// What stands in `placement` for a result that is returned.
inline constexpr Placement kReturned = {-1, -1};

/// Stops at the first failure. Refuses a body that is not yet a plan: one that
/// holds anything but weights, constants, inits and dispatches, or that returns
/// anything but distinct results of dispatches.
LogicalResult forEachPlan(ModuleOp module,
                          function_ref<LogicalResult(Block &)> callback);

/// Refuses a plan in which a dispatch lacks its `placement`.
LogicalResult requirePlacements(Block &plan);

/// The input whose memory `tensor` takes over; null if it has its own.
Value getOverwritten(Value tensor);
/// The first tensor to have the memory of `tensor`.
Value getOwner(Value tensor);
/// The owners of the tensors that `plan` returns.
DenseSet<Value> getReturnedOwners(Block &plan);

/// Where a tensor lies in the arena; nothing if it lies elsewhere.
std::optional<Placement> getPlacement(Value tensor);

/// The results of a plan's dispatches, in order, with each dispatch as a step.
/// Uses of no bytes follow them, which keep reads before writes in place.
std::vector<Use> getUses(Block &plan);

} // namespace mlir::pumice::kernel

#endif // PUMICE_DIALECT_KERNEL_TRANSFORMS_PLAN_H
