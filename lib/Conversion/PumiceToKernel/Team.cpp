#include "Team.h"

namespace mlir::pumice {

/// The most partial results that one invocation reads between two barriers.
constexpr int64_t kRadix = 16;

Team::Team(Tiler &tiler, int64_t size, int64_t stride)
    : tiler(tiler), size(size), stride(stride) {
  // All teams of a kernel must number its invocations alike.
  int64_t subgroup = tiler.target.subgroupSize;
  bool bySubgroup = tiler.target.has(Feature::SubgroupShuffle) &&
                    tiler.invocations % subgroup == 0;
  shuffles = bySubgroup && llvm::isPowerOf2_64(stride);
  invocation =
      bySubgroup ? tiler.getSubgroup() * subgroup : tiler.getInvocation();
  if (bySubgroup)
    invocation = invocation + tiler.getLane();
  number = invocation / (stride * size) * stride + invocation % stride;
  member = invocation / stride % size;
}

Lanes Team::reduce(Reduction kind, Lanes lanes) {
  int64_t step = stride, end = stride * size;
  bool fitsShuffle = lanes.getType().getIntOrFloatBitWidth() == 32;
  for (; shuffles && fitsShuffle && step < std::min(end, tiler.subgroupSize);
       step *= 2)
    lanes = combine(
        kind, lanes, Lanes::zip(lanes, [&](ValueRange own) -> Value {
          return kernel::ShuffleXorOp::create(tiler.b, own.front(), step);
        }));
  for (; step < end; step *= kRadix)
    lanes = reduceInMemory(kind, lanes, step, std::min(kRadix, end / step));
  return lanes;
}

/// Combines the lanes of `count` invocations that are `step` apart.
Lanes Team::reduceInMemory(Reduction kind, const Lanes &lanes, int64_t step,
                           int64_t count) {
  KernelBuilder &b = tiler.b;
  Value &scratch = scratches[lanes.size()];
  // In a loop, the trip before may still be reading.
  if (scratch || !isa<kernel::FuncOp>(b.getInsertionBlock()->getParentOp()))
    b.barrier();
  if (!scratch)
    scratch = b.allocate(tiler.invocations * lanes.size(), lanes.getType());
  for (unsigned lane = 0; lane < lanes.size(); ++lane)
    b.write(lanes[lane], scratch, lane * tiler.invocations + invocation);
  b.barrier();

  Index first =
      invocation / (step * count) * (step * count) + invocation % step;
  Lanes total;
  for (int64_t i = 0; i < count; ++i) {
    Lanes part(
        b, llvm::map_to_vector(llvm::seq(lanes.size()), [&](unsigned lane) {
          return b.read(scratch, lane * tiler.invocations + first + i * step);
        }));
    total = i == 0 ? part : combine(kind, total, part);
  }
  return total;
}

} // namespace mlir::pumice
