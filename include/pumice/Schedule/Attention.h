// What choosing, checking and applying a schedule need to know of attention.

#ifndef PUMICE_SCHEDULE_ATTENTION_H
#define PUMICE_SCHEDULE_ATTENTION_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// A kernel around a `pumice.attention`.
struct Attention {
  explicit Attention(KernelOp kernel);

  /// The queries of all heads that share a group's keys.
  AffineExpr countRows() const { return queries * headsPerGroup; }

  AttentionOp op;
  Type element;
  AffineExpr batch, heads, groups, queries, keys;
  /// The length of a query or a key, and of a value.
  int64_t depth, valueDepth;
  int64_t headsPerGroup, parts;
};

/// How many of `depth` elements each invocation of a team holds.
int64_t getTeamWidth(int64_t depth, TeamAttentionScheduleAttr schedule);

/// What a workgroup holds under a matrix schedule. Its memory has the keys and
/// the values of one or two steps, then a part for each subgroup.
struct AttentionTiles {
  AttentionTiles(const Attention &attention,
                 MatrixAttentionScheduleAttr schedule, const Target &target);

  /// The workgroup's rows; the depth of the keys; and the depth of its part
  /// of the values. All are padded to whole fragments.
  int64_t rows, depth, valueDepth;
  /// One subgroup's share of those two depths.
  int64_t ownDepth, ownValueDepth;
  TileLayout keys, values;
  /// Two stages, where they fit, save a barrier in each step.
  int64_t stages = 1, stageChunks;
  /// `slabChunks` is 0 if the lane layout keeps the scores in registers.
  int64_t slabColumns, slabChunks;
  /// A subgroup's part holds its slab, and in turn the scores that it shares.
  int64_t ownChunks;
  int64_t chunks;
  /// The least that will do on a device whose lane layout is not known.
  int64_t leastChunks;
};

/// How many workgroups share the keys; 1 if the schedule is not for attention.
int64_t getSplitKeys(Attribute schedule);

} // namespace mlir::pumice

#endif // PUMICE_SCHEDULE_ATTENTION_H
