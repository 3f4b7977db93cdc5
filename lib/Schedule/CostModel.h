#ifndef PUMICE_LIB_SCHEDULE_COSTMODEL_H
#define PUMICE_LIB_SCHEDULE_COSTMODEL_H

#include "pumice/Schedule/Problem.h"
#include "pumice/Target/Rates.h"

#include <cmath>

namespace mlir::pumice {

/// The bytes of workgroup memory that a workgroup takes beyond its own arrays.
constexpr double kSharedOverhead = 1 << 10;

inline double up(double a, double b) { return std::ceil(a / b); }
/// A smooth maximum, for times that overlap only in part.
inline double longerOf(std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times)
    sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

/// The registers of an invocation, past which a driver spills.
inline double getRegisterLimit(const Target &target, const Rates &rates) {
  return target.registers != 0 ? target.registers
                               : target.maxAccumulators + rates.spareRegisters;
}

/// The same in a workgroup of that size. Its subgroups are spread over the
/// schedulers, each of which has its own registers.
inline double getRegisterLimit(const Target &target, const Rates &rates,
                               double invocations) {
  double lanes = rates.issueWidth * rates.unitSchedulers;
  return std::min(getRegisterLimit(target, rates),
                  rates.unitRegisters / lanes / up(invocations, lanes));
}

/// How many of a compute unit's `subgroups` a scheduler has: between the mean
/// and the most, since the others share the busiest one's memory.
inline double countOnScheduler(double subgroups, double towardsMost,
                               const Rates &rates) {
  return std::lerp(subgroups / rates.unitSchedulers,
                   up(subgroups, rates.unitSchedulers), towardsMost);
}

/// The counts of registers were fitted to NVIDIA's driver. In kernels with
/// matrices Intel's takes up to this many more, and the second number again for
/// a halo. Both are kept free wherever a target forbids spills.
constexpr double kMatrixRegisterMargin = 48, kHaloRegisterMargin = 24;

/// Estimates, in clock cycles, that serve only to rank a product's schedules.
class CostModel {
public:
  CostModel(KernelOp kernel, const Product &product, const Target &target);

  /// Infinite if the tiling would spill heavily or unroll too far.
  double estimate(const Tiling &tiling) const;
  double estimate(GemvScheduleAttr schedule) const;
  double estimate(SmallBatchScheduleAttr schedule) const;

  /// The target's, unless the fitter is trying others.
  Rates rates;

private:
  struct Workgroup;
  const TileRates &getRates(const Tiling &tiling) const {
    return tiling.usesMatrices() ? rates.matrix : rates.scalar;
  }

  double countRegisters(const Tiling &tiling, const Workgroup &group) const;
  double estimateStep(const Tiling &tiling, const Workgroup &group) const;
  double estimateEpilogue(const Tiling &tiling, const Workgroup &group) const;

  Product product;
  const Target &target;
  double elementBytes, rhsBytes;
  /// Whether the left operand is a convolution's windows, and how many loads a
  /// chunk of it takes.
  bool windowed = false;
  double lhsLoads = 1;
  /// For each element of the result.
  double epilogueBytes = 0;
  /// Whether the weights are too large to stay in the cache between runs.
  bool coldWeights;
  /// Whether splitting K adds no dispatch.
  bool finishesInNorm;
  bool hasPrologue;
  /// What must come from memory, or go there.
  double memoryBytes = 0;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_COSTMODEL_H
