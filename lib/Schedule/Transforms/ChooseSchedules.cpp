#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Schedule/Key.h"
#include "pumice/Schedule/Problem.h"
#include "pumice/Schedule/Selection.h"
#include "pumice/Schedule/Transforms/Passes.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_CHOOSESCHEDULESPASS
#include "pumice/Schedule/Transforms/Passes.h.inc"

/// Names the weights of a product's right operand; null if it has none.
static Attribute nameWeights(KernelOp kernel) {
  SmallVector<Attribute> names;
  if (auto product = dyn_cast_if_present<MatmulOp>(kernel.getAnchor()))
    for (Value operand : getOperandsRead(kernel, product.getRhs()))
      if (isAtRest(operand))
        operand.getDefiningOp()->walk(
            [&](WeightOp weight) { names.push_back(weight.getNameAttr()); });
  return names.empty() ? nullptr : ArrayAttr::get(kernel.getContext(), names);
}

static bool isPacked(KernelOp kernel) {
  auto matrix =
      dyn_cast_if_present<MatrixScheduleAttr>(kernel.getScheduleAttr());
  return matrix && matrix.getPacked();
}

namespace {
struct ChooseSchedulesPass
    : impl::ChooseSchedulesPassBase<ChooseSchedulesPass> {
  using Base::Base;

  void choose(KernelOp kernel, StringRef kind, const Target &target) {
    // Packing at load time would need another init within this one.
    bool mayPack = packed && !kernel->getParentOfType<InitOp>();
    if (kind == kPackedMatrix && !mayPack)
      kind = kStagedMatrix;
    Attribute &schedule = chosen[{getKernelKey(kernel), kind.str(), mayPack,
                                  canFinishInNorm(kernel, target)}];
    if (!schedule)
      schedule =
          rankSchedules(kernel, target, {kind, mayPack}, 1).front().schedule;
    kernel.setScheduleAttr(schedule);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!prefer.empty() && !llvm::is_contained(getScheduleKinds(), prefer)) {
      module.emitError() << "unknown schedule '" << prefer
                         << "'; expected one of "
                         << llvm::join(getScheduleKinds(), ", ");
      return signalPassFailure();
    }
    Target target = getTarget(module);
    SmallVector<KernelOp> unpacked;
    DenseSet<Attribute> packedWeights;
    for (KernelOp kernel : collect<KernelOp>(module)) {
      // The fall-back program must not depend on fragment order, whoever asked.
      if (isPacked(kernel) && !packed)
        kernel.removeScheduleAttr();
      if (kernel.getScheduleAttr()) {
        if (failed(verifySchedule(kernel, target)))
          return signalPassFailure();
        continue;
      }
      if (failed(verifyBody(kernel)))
        return signalPassFailure();
      choose(kernel, prefer, target);
      if (Attribute weights = nameWeights(kernel); weights && isPacked(kernel))
        packedWeights.insert(weights);
      else if (weights)
        unpacked.push_back(kernel);
    }
    // A second layout would double the weights' memory.
    for (KernelOp kernel : unpacked)
      if (packedWeights.contains(nameWeights(kernel)))
        choose(kernel, kPackedMatrix, target);
  }

  /// By key, and by all else that bears on the choice.
  std::map<std::tuple<std::string, std::string, bool, bool>, Attribute> chosen;
};
} // namespace

} // namespace mlir::pumice
