#include "pumice/Target/Passes.h"
#include "pumice/Target/Targets.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_SETTARGETPASS
#include "pumice/Target/Passes.h.inc"

namespace {

struct SetTargetPass : impl::SetTargetPassBase<SetTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto targets = loadTargets(target);
    if (!targets) {
      emitError(module.getLoc(), targets.error().message);
      return signalPassFailure();
    }
    if (targets->size() != 1) {
      InFlightDiagnostic error = emitError(module.getLoc(), "'")
                                 << target
                                 << "' is several targets; choose from ";
      llvm::interleaveComma(
          *targets, error, [&](const Target &member) { error << member.name; });
      return signalPassFailure();
    }
    setTarget(module, targets->front());
  }
};

} // namespace
} // namespace mlir::pumice
