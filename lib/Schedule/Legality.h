// Why a schedule cannot be applied; null if it can.

#ifndef PUMICE_LIB_SCHEDULE_LEGALITY_H
#define PUMICE_LIB_SCHEDULE_LEGALITY_H

#include "pumice/Schedule/Attention.h"

namespace mlir::pumice {

constexpr const char *kNoSuchMatrix =
    "the target has no such cooperative matrix for the operands' type";
constexpr const char *kNoPrologue = "it has no room for a prologue";

const char *findFault(const Tiling &tiling, const Product &product,
                      const Target &target);
const char *findFault(GemvScheduleAttr schedule, const Product &product,
                      const Target &target);
const char *findFault(MatrixAttentionScheduleAttr schedule,
                      const Attention &attention, const Target &target);
const char *findFault(TeamAttentionScheduleAttr schedule,
                      const Attention &attention, const Target &target);

/// Whether an axis can be taken in strips of this length.
bool holdsStrip(AffineExpr size, int64_t strip, const Dims &dims);

/// Whether several workgroups may reduce one row, and share its results.
bool mayHaveCopies(KernelOp kernel);

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_LEGALITY_H
