#include "pumice/Schedule/Attention.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace mlir::pumice {

Attention::Attention(KernelOp kernel)
    : op(cast<AttentionOp>(kernel.getAnchor())),
      element(getElementTypeOrSelf(op.getQuery())),
      depth(op.getQuery().getType().getDimSize(3)),
      valueDepth(op.getValue().getType().getDimSize(3)),
      parts(op.getPartsAttr() ? op.getPartsAttr().getInt() : 1) {
  Shape query = getShape(op.getQuery()), value = getShape(op.getValue());
  batch = query[0];
  heads = query[1];
  queries = query[2];
  groups = value[1];
  keys = value[2];
  headsPerGroup = areEqual(heads, groups)
                      ? 1
                      : op.getQuery().getType().getDimSize(1) /
                            op.getValue().getType().getDimSize(1);
}

int64_t getTeamWidth(int64_t depth, TeamAttentionScheduleAttr schedule) {
  int64_t vector = getVectorWidth(depth, 8);
  return llvm::divideCeilSigned(depth,
                                vector * schedule.getDepthInvocations()) *
         vector;
}

static int64_t padDepth(int64_t depth, MNK fragment) {
  int64_t unit = std::lcm(fragment.n, fragment.k);
  return llvm::divideCeilSigned(depth, unit) * unit;
}

/// Rows of `columns` elements, `perChunk` to a chunk.
static TileLayout layOutRows(int64_t rows, int64_t columns, int64_t perChunk) {
  return {rows, rows, columns, perChunk, /*alongK=*/true};
}

AttentionLayout::AttentionLayout(const Attention &attention,
                                 MatrixAttentionScheduleAttr schedule)
    : depth(padDepth(attention.depth, schedule.getFragment())),
      valueDepth(padDepth(attention.valueDepth, schedule.getFragment())),
      queries(layOutRows(schedule.getSubgroups() * schedule.getFragment().m,
                         depth, 8)),
      keys(layOutRows(schedule.getKeys(), depth, 8)),
      values(layOutRows(schedule.getKeys(), valueDepth, 8)),
      scores(layOutRows(schedule.getFragment().m, schedule.getKeys(), 4)),
      weights(layOutRows(schedule.getFragment().m, schedule.getKeys(), 8)),
      factors(
          layOutRows(schedule.getFragment().m, schedule.getFragment().n, 4)),
      slabChunks(std::max(scores.chunks, weights.chunks + factors.chunks)),
      chunks(
          std::max(queries.chunks, keys.chunks + values.chunks +
                                       schedule.getSubgroups() * slabChunks)) {}

} // namespace mlir::pumice
