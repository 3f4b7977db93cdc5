// The two uses of a tuning file: its choices, and its timings.

#include "pumice/Dialect/Pumice/IR/Remarks.h"
#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Schedule/Fitter.h"
#include "pumice/Schedule/Key.h"
#include "pumice/Schedule/Selection.h"
#include "pumice/Schedule/Transforms/Passes.h"
#include "pumice/Target/Targets.h"
#include "pumice/Target/Tuning.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_APPLYTUNINGPASS
#define GEN_PASS_DEF_FITRATESPASS
#include "pumice/Schedule/Transforms/Passes.h.inc"

/// Too short to nest deeply enough to trouble the attribute parser.
constexpr size_t kMaxScheduleLength = 512;

static InFlightDiagnostic reject(Operation *op, StringRef file) {
  return emitError(UnknownLoc::get(op->getContext()))
         << "cannot use the tuning file " << file << ": ";
}

static FailureOr<Tuning> readTuning(ModuleOp module, StringRef file) {
  auto text = llvm::MemoryBuffer::getFile(file);
  if (!text)
    return reject(module, file) << text.getError().message();
  llvm::Expected<Tuning> tuning = parseTuning((*text)->getBuffer());
  if (!tuning)
    return reject(module, file) << llvm::toString(tuning.takeError());
  return *tuning;
}

static LogicalResult setSchedule(KernelOp kernel, StringRef text,
                                 StringRef file) {
  Attribute schedule = text.size() <= kMaxScheduleLength
                           ? parseAttribute(text, kernel.getContext())
                           : nullptr;
  if (!schedule || !isSchedule(schedule))
    return reject(kernel, file)
           << "kernel " << getKernelKey(kernel) << " has no valid schedule";
  kernel.setScheduleAttr(schedule);
  return success();
}

namespace {

struct ApplyTuningPass : impl::ApplyTuningPassBase<ApplyTuningPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Tuning> tuning = readTuning(getOperation(), file);
    if (failed(tuning))
      return signalPassFailure();
    Target target = getTarget(getOperation());
    if (tuning->target != target.name) {
      // No warning for `portable`, which is routinely added as a fall-back.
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
      if (failed(setSchedule(kernel, tuned->second.schedule, file)))
        return signalPassFailure();
      explain(kernel, "schedule", "took its schedule from the tuning file");
      matched = true;
    }
    if (!matched)
      emitWarning(UnknownLoc::get(&getContext()))
          << "the tuning file " << file << " has none of this model's kernels";
  }
};

struct FitRatesPass : impl::FitRatesPassBase<FitRatesPass> {
  using Base::Base;

  LogicalResult fit(ModuleOp module, Tuning tuning) {
    Target target = getTarget(module);
    if (tuning.target != target.name)
      return reject(module, file) << "it is for the target " << tuning.target
                                  << ", not " << target.name;
    std::vector<TimedKernel> kernels;
    for (KernelOp kernel : collect<KernelOp>(module)) {
      auto tuned = tuning.kernels.extract(getKernelKey(kernel));
      if (!tuned || kernel.getScheduleAttr())
        continue;
      kernels.push_back({kernel, {}});
      for (const auto &[text, time] : tuned.mapped().times) {
        if (failed(setSchedule(kernel, text, file)) ||
            failed(verifySchedule(kernel, target)))
          return failure();
        kernels.back().timings.emplace_back(kernel.removeScheduleAttr(), time);
      }
    }
    Fit fit = fitRates(kernels, target);
    if (fit.timings == 0)
      return reject(module, file)
             << "it has no product or attention of this model with two timings";
    setTarget(module, target);
    emitRemark(UnknownLoc::get(&getContext()))
        << llvm::formatv("fitted to {0} timings: the schedules with the least "
                         "estimates take "
                         "{1:F3} times as long as the fastest, and took {2:F3} "
                         "times before",
                         fit.timings, fit.lossAfter, fit.lossBefore)
               .str();
    return success();
  }

  void runOnOperation() override {
    FailureOr<Tuning> tuning = readTuning(getOperation(), file);
    if (failed(tuning) || failed(fit(getOperation(), *tuning)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::pumice
