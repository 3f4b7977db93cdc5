#include "pumice/Dialect/Kernel/Transforms/Passes.h"
#include "pumice/Dialect/Kernel/Transforms/Plan.h"
#include "pumice/Format/Size.h"
#include "pumice/Target/Targets.h"

namespace mlir::pumice::kernel {

#define GEN_PASS_DEF_PLANARENAPASS
#include "pumice/Dialect/Kernel/Transforms/Passes.h.inc"

namespace {

struct PlanArenaPass : impl::PlanArenaPassBase<PlanArenaPass> {
  using Base::Base;

  void runOnOperation() override {
    auto blockBytes = static_cast<int64_t>(
        std::min(getTarget(getOperation()).maxAllocationBytes,
                 ::pumice::maxBufferBytes));
    if (failed(forEachPlan(getOperation(), [&](Block &plan) {
          return planArena(plan, blockBytes);
        })))
      signalPassFailure();
  }

  LogicalResult planArena(Block &plan, int64_t blockBytes);
};

} // namespace

static void setPlacements(Block &plan, ArrayRef<Placement> placements) {
  DenseSet<Value> returned = getReturnedOwners(plan);
  for (Operation *step : getSteps(plan)) {
    SmallVector<int64_t> numbers;
    for (Value result : step->getResults()) {
      Placement placed = placements.consume_front();
      if (Value earlier = getOverwritten(result))
        placed = getPlacement(earlier).value_or(kReturned);
      auto [block, offset] = returned.contains(result) ? kReturned : placed;
      numbers.append({block, offset});
    }
    step->setAttr(kPlacementAttr, Builder(step).getDenseI64ArrayAttr(numbers));
  }
}

LogicalResult PlanArenaPass::planArena(Block &plan, int64_t blockBytes) {
  SmallVector<Operation *> steps = getSteps(plan);
  std::vector<Use> tensors = getUses(plan);
  for (const Use &tensor : tensors)
    if (tensor.bytes > blockBytes)
      return steps[tensor.writer]->emitError("a result of ")
             << tensor.bytes
             << " bytes exceeds the target's max_allocation_bytes of "
             << blockBytes;

  std::vector<size_t> waves = assignWaves(tensors, steps.size());
  std::vector<Lifetime> lifetimes = getLifetimes(tensors, waves);
  if (!reuse)
    for (Lifetime &lifetime : lifetimes)
      lifetime.first = lifetime.last = 0;
  setPlacements(plan, placeLifetimes(lifetimes, blockBytes));

  auto order = llvm::to_vector(llvm::seq(steps.size()));
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(waves[a], a) < std::pair(waves[b], b);
  });
  for (size_t step : order)
    steps[step]->moveBefore(&plan.back());
  return success();
}

} // namespace mlir::pumice::kernel
