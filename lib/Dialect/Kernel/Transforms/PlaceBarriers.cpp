#include "pumice/Dialect/Kernel/Transforms/Passes.h"
#include "pumice/Dialect/Kernel/Transforms/Plan.h"
#include "pumice/Dialect/Kernel/Transforms/RangeSet.h"

namespace mlir::pumice::kernel {

#define GEN_PASS_DEF_PLACEBARRIERSPASS
#include "pumice/Dialect/Kernel/Transforms/Passes.h.inc"

namespace {

/// The dispatches since the last barrier.
class InFlight {
public:
  explicit InFlight(Dims dims) : dims(std::move(dims)) {}

  bool conflictsWith(DispatchOp dispatch) {
    auto isBeingWritten = [&](Value input) { return written.contains(input); };
    auto isInUse = [&](Value result) {
      if (read.contains(getOverwritten(result)))
        return true;
      std::optional<Placement> place = getPlacement(result);
      return place && touched[place->block].findOverlap(place->offset,
                                                        getEnd(result, *place));
    };
    return llvm::any_of(dispatch.getInputs(), isBeingWritten) ||
           llvm::any_of(dispatch.getResults(), isInUse);
  }

  void add(DispatchOp dispatch) {
    for (Value input : dispatch.getInputs()) {
      touch(input);
      read.insert(input);
    }
    for (Value result : dispatch.getResults()) {
      touch(result);
      written.insert(result);
    }
  }

  void clear() {
    read.clear();
    written.clear();
    touched.clear();
  }

private:
  int64_t getEnd(Value tensor, Placement place) const {
    return llvm::SaturatingAdd<uint64_t>(place.offset,
                                         dims.getMaxBytes(tensor.getType()));
  }

  void touch(Value tensor) {
    if (std::optional<Placement> place = getPlacement(tensor))
      touched[place->block].insert(place->offset, getEnd(tensor, *place));
  }

  Dims dims;
  /// Hazards on live tensors are tracked by value; reused memory, by range.
  DenseSet<Value> read, written;
  /// The bytes of each arena block that these dispatches read or write.
  std::map<int64_t, RangeSet> touched;
};

struct PlaceBarriersPass : impl::PlaceBarriersPassBase<PlaceBarriersPass> {
  void runOnOperation() override {
    auto placeBarriers = [&](Block &plan) {
      if (failed(requirePlacements(plan)))
        return failure();
      InFlight inFlight(Dims(plan.getParentOp()));
      for (Operation *step : getSteps(plan)) {
        auto dispatch = dyn_cast<DispatchOp>(step);
        // The runtime puts barriers around a loop or a branch.
        if (!dispatch) {
          inFlight.clear();
          continue;
        }
        dispatch.setBarrier(inFlight.conflictsWith(dispatch));
        if (dispatch.getBarrier())
          inFlight.clear();
        inFlight.add(dispatch);
      }
      return success();
    };
    if (failed(forEachPlan(getOperation(), placeBarriers)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::pumice::kernel
