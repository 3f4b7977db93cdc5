#include "GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Schedule/Problem.h"
#include "pumice/Schedule/Selection.h"
#include "pumice/Schedule/Signature.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_CHOOSESCHEDULESPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

namespace {
struct ChooseSchedulesPass
    : impl::ChooseSchedulesPassBase<ChooseSchedulesPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!prefer.empty() && !llvm::is_contained(getScheduleKinds(), prefer)) {
      module.emitError() << "unknown schedule '" << prefer
                         << "'; expected one of "
                         << llvm::join(getScheduleKinds(), ", ");
      return signalPassFailure();
    }
    Target target = getTarget(module);
    llvm::StringMap<Attribute> chosen;
    for (KernelOp kernel : collect<KernelOp>(module)) {
      if (failed(verifyBody(kernel)))
        return signalPassFailure();
      // The fall-back program must not depend on fragment order, whoever asked.
      if (auto matrix =
              dyn_cast_if_present<MatrixScheduleAttr>(kernel.getScheduleAttr());
          matrix && matrix.getPacked() && !packed)
        kernel.removeScheduleAttr();
      if (!kernel.getScheduleAttr()) {
        // Packing at load time would need another init within this one.
        bool mayPack = packed && !kernel->getParentOfType<InitOp>();
        StringRef kind = prefer == "packed_matrix" && !mayPack
                             ? StringRef("staged_matrix")
                             : prefer;
        Attribute &schedule =
            chosen[getSignature(kernel) + (mayPack ? "p" : "") + (canFinishInNorm(kernel, target) ? "n" : "")];
        if (!schedule)
          schedule = rankSchedules(kernel, target, {kind, mayPack}, 1)
                         .front()
                         .schedule;
        kernel.setScheduleAttr(schedule);
      }
      if (failed(verifySchedule(kernel, target)))
        return signalPassFailure();
    }
  }
};
} // namespace

} // namespace mlir::pumice
