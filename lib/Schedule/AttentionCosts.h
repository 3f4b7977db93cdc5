#ifndef PUMICE_LIB_SCHEDULE_ATTENTIONCOSTS_H
#define PUMICE_LIB_SCHEDULE_ATTENTIONCOSTS_H

#include "pumice/Schedule/Attention.h"
#include "pumice/Target/Rates.h"

namespace mlir::pumice {

/// Estimates, in clock cycles, that serve only to rank attention's schedules.
class AttentionCosts {
public:
  AttentionCosts(KernelOp kernel, const Target &target, const Rates &rates);

  /// Infinite if the schedule is illegal, or would spill or unroll too far.
  double estimate(MatrixAttentionScheduleAttr schedule);
  double estimate(TeamAttentionScheduleAttr schedule);

  /// How many workgroups take each part of the keys, if each takes so many
  /// rows.
  int64_t countWorkgroups(int64_t rowsEach) const {
    return groups * llvm::divideCeilSigned(allRows, rowsEach);
  }

  Attention attention;
  /// Upper bounds. The groups are those of the whole batch, and the rows are
  /// the queries of a group's heads. For a cache, `keys` is a guess at how many
  /// it holds.
  int64_t groups, queries, allRows, keys;

private:
  double countSteps(double stride) const;
  double countRegisters(MatrixAttentionScheduleAttr schedule,
                        const AttentionTiles &tiles, double chunks);
  double addFixedCosts(double cycles, int64_t split, int64_t valueParts) const;

  const Target &target;
  const Rates &rates;
  bool isGuessed;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_ATTENTIONCOSTS_H
