// What choosing, checking and applying a schedule need to know of attention.

#ifndef PUMICE_SCHEDULE_ATTENTION_H
#define PUMICE_SCHEDULE_ATTENTION_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// A kernel around a `pumice.attention`.
struct Attention {
  explicit Attention(KernelOp kernel);

  AttentionOp op;
  Type element;
  AffineExpr batch, heads, groups, queries, keys;
  /// Of a query or a key, and of a value.
  int64_t depth, valueDepth;
  int64_t headsPerGroup, parts;
};

/// How many of `depth` elements each invocation of a team holds.
int64_t getTeamWidth(int64_t depth, TeamAttentionScheduleAttr schedule);

/// Workgroup memory under a matrix schedule: a step's keys, its values, and a
/// slab for each subgroup. The queries pass through first, over all of it.
struct AttentionLayout {
  AttentionLayout(const Attention &attention,
                  MatrixAttentionScheduleAttr schedule);

  /// Padded to whole fragments.
  int64_t depth, valueDepth;
  TileLayout queries, keys, values;
  /// In turn, a slab holds scores, then weights and a fragment of factors.
  TileLayout scores, weights, factors;
  int64_t slabChunks, chunks;
};

} // namespace mlir::pumice

#endif // PUMICE_SCHEDULE_ATTENTION_H
