// A plan is the body of a function, a `pumice.init`, a loop or a branch, once
// all its work has become dispatches. Its steps are these, and the loops and
// branches in it. Each plan is placed on its own, in blocks of its own.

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
/// holds anything but weights, constants, inits and steps, or that returns
/// anything but distinct results of steps.
LogicalResult forEachPlan(ModuleOp module,
                          function_ref<LogicalResult(Block &)> callback);

/// The attribute of a step with a block and an offset for each result.
inline constexpr llvm::StringLiteral kPlacementAttr = "placement";

SmallVector<Operation *> getSteps(Block &plan);

/// Refuses a plan in which a step lacks its `placement`.
LogicalResult requirePlacements(Block &plan);

/// The input whose memory `tensor` takes over; null if it has its own.
Value getOverwritten(Value tensor);
/// Whether `value` is a carried tensor that its loop's body updates in place.
bool isCarriedInPlace(Value value);
/// The first tensor to have the memory of `tensor`.
Value getOwner(Value tensor);
/// The owners of the tensors that `plan` returns.
DenseSet<Value> getReturnedOwners(Block &plan);

/// Where a tensor lies in the arena; nothing if it lies elsewhere.
std::optional<Placement> getPlacement(Value tensor);

/// A Use for each result of the plan's steps, in order. After them come Uses of
/// no bytes, which order each write in place after the reads before it.
std::vector<Use> getUses(Block &plan);

} // namespace mlir::pumice::kernel

#endif // PUMICE_DIALECT_KERNEL_TRANSFORMS_PLAN_H
