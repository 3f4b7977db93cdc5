#include "pumice/Dialect/Kernel/Transforms/Passes.h"
#include "pumice/Dialect/Kernel/Transforms/Plan.h"
#include "pumice/Dialect/Pumice/IR/PumiceOps.h"
#include "pumice/Target/Targets.h"

#include <map>

namespace mlir::pumice::kernel {

#define GEN_PASS_DEF_VERIFYPLANPASS
#include "pumice/Dialect/Kernel/Transforms/Passes.h.inc"

namespace {

class PlanVerifier {
public:
  PlanVerifier(Dims dims, uint64_t blockBytes)
      : dims(std::move(dims)), blockBytes(blockBytes) {}

  LogicalResult verify(Block &plan) {
    return success(
        succeeded(requirePlacements(plan)) && succeeded(verifyBounds(plan)) &&
        succeeded(verifyLiveness(plan)) && succeeded(verifyBarriers(plan)));
  }

private:
  /// A block, and an offset within it.
  using Address = std::pair<int64_t, int64_t>;
  struct Extent {
    Address begin, end;
  };
  struct Access {
    Extent extent;
    DispatchOp dispatch;
    bool isWrite;
  };

  /// Nothing for a tensor that is empty or outside the arena.
  std::optional<Extent> getExtent(Value tensor) const {
    std::optional<Placement> place = getPlacement(tensor);
    int64_t bytes = place ? dims.getMaxBytes(tensor.getType()) : 0;
    if (!place || bytes == 0)
      return std::nullopt;
    return Extent{{place->block, place->offset},
                  {place->block, place->offset + bytes}};
  }

  LogicalResult verifyBounds(Block &plan);
  LogicalResult verifyLiveness(Block &plan);
  LogicalResult verifyBarriers(Block &plan);
  static LogicalResult verifyConcurrent(MutableArrayRef<Access> accesses);

  Dims dims;
  uint64_t blockBytes;
};

struct VerifyPlanPass : impl::VerifyPlanPassBase<VerifyPlanPass> {
  void runOnOperation() override {
    uint64_t blockBytes = getTarget(getOperation()).maxAllocationBytes;
    if (failed(forEachPlan(getOperation(), [&](Block &plan) {
          return PlanVerifier(Dims(plan.getParentOp()), blockBytes)
              .verify(plan);
        })))
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace

static InFlightDiagnostic emitError(OpResult result) {
  return result.getOwner()->emitOpError("result #")
         << result.getResultNumber() << ' ';
}

LogicalResult PlanVerifier::verifyBounds(Block &plan) {
  DenseSet<Value> returned = getReturnedOwners(plan);
  SmallVector<Operation *> steps = getSteps(plan);
  // No plan needs more blocks than it has tensors.
  int64_t numBlocks = 0;
  for (Operation *step : steps)
    numBlocks += step->getNumResults();

  for (Operation *step : steps) {
    for (OpResult result : step->getResults()) {
      std::optional<Placement> place = getPlacement(result);
      Value earlier = getOverwritten(result);
      if (earlier && (isAtRest(earlier) ||
                      (isa<BlockArgument>(earlier) && !getStateName(earlier) &&
                       !isCarriedInPlace(earlier))))
        return emitError(result) << "overwrites a weight or an input";
      if (earlier && place != getPlacement(earlier))
        return emitError(result)
               << "must be placed where the input that it overwrites is";
      if (!earlier && place.has_value() == returned.contains(result))
        return emitError(result)
               << "must be placed at -1, -1 if and only if it is returned";
      if (!place)
        continue;
      if (place->block < 0 || place->block >= numBlocks)
        return emitError(result) << "is in block " << place->block
                                 << "; expected 0 to " << numBlocks - 1;
      if (place->offset < 0 || place->offset % kArenaAlignment != 0)
        return emitError(result)
               << "is at offset " << place->offset
               << "; expected a multiple of " << kArenaAlignment;
      uint64_t end = static_cast<uint64_t>(place->offset) +
                     dims.getMaxBytes(result.getType());
      if (end > blockBytes)
        return emitError(result)
               << "ends at byte " << end
               << ", beyond the target's max_allocation_bytes of "
               << blockBytes;
    }
  }
  return success();
}

LogicalResult PlanVerifier::verifyLiveness(Block &plan) {
  struct Live {
    Address begin;
    Value tensor;
    unsigned usesLeft;
  };
  std::map<Address, Live> liveByEnd;
  for (Operation *step : getSteps(plan)) {
    for (OpResult result : step->getResults()) {
      std::optional<Extent> extent = getExtent(result);
      if (Value earlier = getOverwritten(result);
          earlier && llvm::any_of(earlier.getUsers(), [&](Operation *user) {
            return step->isBeforeInBlock(user);
          }))
        return emitError(result) << "overwrites a tensor that is still needed";
      if (!extent)
        continue;
      if (getOverwritten(result)) {
        liveByEnd.at(extent->end).usesLeft += result.getNumUses() + 1;
        continue;
      }
      auto next = liveByEnd.upper_bound(extent->begin);
      if (next != liveByEnd.end() && next->second.begin < extent->end)
        return emitError(result)
            .append("overlaps a live tensor")
            .attachNote(next->second.tensor.getLoc())
            .append("that tensor is written here");
      // Being written counts as a use.
      liveByEnd[extent->end] = {extent->begin, result, result.getNumUses() + 1};
    }
    for (ValueRange tensors :
         {ValueRange(step->getOperands()), ValueRange(step->getResults())})
      for (Value tensor : tensors)
        if (std::optional<Extent> extent = getExtent(tensor))
          if (--liveByEnd.at(extent->end).usesLeft == 0)
            liveByEnd.erase(extent->end);
  }
  return success();
}

LogicalResult PlanVerifier::verifyConcurrent(MutableArrayRef<Access> accesses) {
  llvm::sort(accesses, [](const Access &a, const Access &b) {
    return a.extent.begin < b.extent.begin;
  });
  // Of the accesses so far, and of the writes, the one that reaches furthest.
  const Access *furthest = nullptr, *furthestWrite = nullptr;
  for (const Access &access : accesses) {
    const Access *rival = access.isWrite ? furthest : furthestWrite;
    if (rival && access.extent.begin < rival->extent.end) {
      DispatchOp earlier = rival->dispatch, later = access.dispatch;
      if (later->isBeforeInBlock(earlier))
        std::swap(earlier, later);
      return later
          .emitOpError("needs a barrier: it shares written memory "
                       "with an earlier dispatch")
          .attachNote(earlier.getLoc())
          .append("that dispatch is here");
    }
    if (!furthest || furthest->extent.end < access.extent.end)
      furthest = &access;
    if (access.isWrite)
      furthestWrite = &access;
  }
  return success();
}

LogicalResult PlanVerifier::verifyBarriers(Block &plan) {
  // Returned tensors lie outside the arena, so give each an imaginary block.
  DenseMap<Value, Extent> returned;
  for (auto [index, value] : llvm::enumerate(plan.back().getOperands())) {
    int64_t block = -1 - static_cast<int64_t>(index);
    returned[getOwner(value)] = {{block, 0}, {block, 1}};
  }

  SmallVector<Access> accesses;
  for (Operation *step : getSteps(plan)) {
    auto dispatch = dyn_cast<DispatchOp>(step);
    if (!dispatch || dispatch.getBarrier()) {
      if (failed(verifyConcurrent(accesses)))
        return failure();
      accesses.clear();
    }
    if (!dispatch)
      continue;
    auto add = [&](Value tensor, bool isWrite) {
      if (std::optional<Extent> extent = getExtent(tensor))
        accesses.push_back({*extent, dispatch, isWrite});
      else if (auto own = returned.find(getOwner(tensor));
               own != returned.end())
        accesses.push_back({own->second, dispatch, isWrite});
    };
    auto overwritten =
        llvm::map_to_vector(dispatch.getResults(), getOverwritten);
    for (Value input : dispatch.getInputs())
      if (!llvm::is_contained(overwritten, input))
        add(input, /*isWrite=*/false);
    for (Value result : dispatch.getResults())
      add(result, /*isWrite=*/true);
  }
  return verifyConcurrent(accesses);
}

} // namespace mlir::pumice::kernel
