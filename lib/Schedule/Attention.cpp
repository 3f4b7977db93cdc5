#include "pumice/Schedule/Attention.h"

#include "pumice/Schedule/LaneLayout.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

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

int64_t getSplitKeys(Attribute schedule) {
  return llvm::TypeSwitch<Attribute, int64_t>(schedule)
      .Case<MatrixAttentionScheduleAttr, TeamAttentionScheduleAttr>(
          [](auto own) { return own.getSplitKeys(); })
      .Default(int64_t{1});
}

int64_t getTeamWidth(int64_t depth, TeamAttentionScheduleAttr schedule) {
  int64_t vector = getVectorWidth(depth, 8);
  return llvm::divideCeilSigned(depth,
                                vector * schedule.getDepthInvocations()) *
         vector;
}

static int64_t roundUp(int64_t size, int64_t unit) {
  return llvm::divideCeilSigned(size, unit) * unit;
}

/// Rows of `columns` elements, `perChunk` to a chunk.
static TileLayout layOutRows(int64_t rows, int64_t columns, int64_t perChunk) {
  return {rows, rows, columns, perChunk, /*alongK=*/true};
}

static bool needsSlab(MNK fragment, Type element, const Target &target) {
  std::optional<LaneLayout> sums =
                                LaneLayout::ofSums(fragment, element, target),
                            lhs = LaneLayout::ofLhs(fragment, element, target);
  return !sums || !lhs || !lhs->hasCornersOf(*sums);
}

/// The scores that a subgroup hands to the others that take its rows. Each lane
/// writes its own, even where the layout repeats them.
static int64_t countSharedScores(MatrixAttentionScheduleAttr schedule,
                                 Type element, const Target &target) {
  if (schedule.getDepthSubgroups() == 1)
    return 0;
  MNK fragment = schedule.getFragment();
  std::optional<LaneLayout> sums =
      LaneLayout::ofSums(fragment, element, target);
  return schedule.getKeys() / fragment.n *
         (sums ? std::ssize(sums->getElements()) * target.subgroupSize
               : fragment.m * fragment.n);
}

AttentionTiles::AttentionTiles(const Attention &attention,
                               MatrixAttentionScheduleAttr schedule,
                               const Target &target)
    : rows(schedule.getSubgroups() / schedule.getDepthSubgroups() *
           schedule.getRows() * schedule.getFragment().m),
      depth(roundUp(attention.depth, schedule.getDepthSubgroups() *
                                         std::lcm(schedule.getFragment().n,
                                                  schedule.getFragment().k))),
      valueDepth(
          roundUp(llvm::divideCeilSigned(attention.valueDepth,
                                         schedule.getValueParts()),
                  schedule.getDepthSubgroups() * schedule.getFragment().n)),
      ownDepth(depth / schedule.getDepthSubgroups()),
      ownValueDepth(valueDepth / schedule.getDepthSubgroups()),
      keys(depth, depth, schedule.getKeys(), 8, /*alongK=*/false),
      values(valueDepth, valueDepth, schedule.getKeys(), 8, /*alongK=*/false),
      stageChunks(keys.chunks + values.chunks),
      slabColumns(schedule.getKeys()) {
  MNK fragment = schedule.getFragment();
  int64_t room = target.sharedMemoryBytes / kChunkBytes,
          narrowest = std::lcm(fragment.n, fragment.k);
  int64_t scoreChunks =
      countSharedScores(schedule, attention.element, target) / 4;
  auto withSlabs = [&](int64_t columns) {
    return stageChunks +
           schedule.getSubgroups() *
               std::max(layOutRows(fragment.m, columns, 4).chunks, scoreChunks);
  };
  leastChunks = withSlabs(narrowest);
  while (slabColumns > narrowest && withSlabs(slabColumns) > room)
    slabColumns -= narrowest;
  slabChunks = needsSlab(fragment, attention.element, target)
                   ? layOutRows(fragment.m, slabColumns, 4).chunks
                   : 0;
  ownChunks = std::max(slabChunks, scoreChunks);
  chunks = stageChunks + schedule.getSubgroups() * ownChunks;
  if (chunks + stageChunks <= room &&
      Dims(attention.op).getMax(attention.keys) >
          schedule.getKeys() * attention.parts * schedule.getSplitKeys()) {
    stages = 2;
    chunks += stageChunks;
  }
}

} // namespace mlir::pumice
