#ifndef PUMICE_SCHEDULE_FITTER_H
#define PUMICE_SCHEDULE_FITTER_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

struct TimedKernel {
  KernelOp kernel;
  /// Legal schedules, and the microseconds that each took.
  SmallVector<std::pair<Attribute, double>> timings;
};

struct Fit {
  /// The timings of kernels that have an estimate, which alone were used.
  size_t timings = 0;
  /// How many times as long the schedule with the least estimate takes as the
  /// fastest one: the geometric mean over kernels, before and after the fit.
  double lossBefore = 1, lossAfter = 1;
};

/// Changes the rates of `target` so that estimates follow the timings.
Fit fitRates(ArrayRef<TimedKernel> kernels, Target &target);

} // namespace mlir::pumice

#endif // PUMICE_SCHEDULE_FITTER_H
