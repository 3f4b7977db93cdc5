#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Schedule/Key.h"
#include "pumice/Schedule/Transforms/Passes.h"
#include "pumice/Target/Targets.h"
#include "pumice/Target/Tuning.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_APPLYTUNINGPASS
#include "pumice/Schedule/Transforms/Passes.h.inc"

/// Too short to nest deeply enough to trouble the attribute parser.
constexpr size_t kMaxScheduleLength = 512;

static llvm::Expected<Tuning> readTuning(StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return llvm::errorCodeToError(file.getError());
  return parseTuning((*file)->getBuffer());
}

namespace {
struct ApplyTuningPass : impl::ApplyTuningPassBase<ApplyTuningPass> {
  using Base::Base;

  InFlightDiagnostic reject() {
    signalPassFailure();
    return emitError(UnknownLoc::get(&getContext()))
           << "cannot use the tuning file " << file << ": ";
  }

  void runOnOperation() override {
    llvm::Expected<Tuning> tuning = readTuning(file);
    if (!tuning) {
      reject() << llvm::toString(tuning.takeError());
      return;
    }
    Target target = getTarget(getOperation());
    if (tuning->target != target.name) {
      // `portable` follows a device's own target as a matter of course.
      if (target.name != Target().name)
        emitWarning(UnknownLoc::get(&getContext()))
            << "the tuning file " << file << " is for the target "
            << tuning->target << ", not " << target.name;
      return;
    }
    bool matched = false;
    for (KernelOp kernel : collect<KernelOp>(getOperation())) {
      auto tuned = tuning->kernels.find(getKernelKey(kernel));
      if (tuned == tuning->kernels.end() || kernel.getScheduleAttr())
        continue;
      const std::string &text = tuned->second.schedule;
      Attribute schedule = text.size() <= kMaxScheduleLength
                               ? parseAttribute(text, &getContext())
                               : nullptr;
      if (!schedule || !isSchedule(schedule)) {
        reject() << "kernel " << tuned->first << " has no valid schedule";
        return;
      }
      kernel.setScheduleAttr(schedule);
      matched = true;
    }
    if (!matched)
      emitWarning(UnknownLoc::get(&getContext()))
          << "the tuning file " << file << " has none of this model's kernels";
  }
};
} // namespace

} // namespace mlir::pumice
