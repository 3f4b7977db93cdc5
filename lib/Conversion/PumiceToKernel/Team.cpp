#include "Team.h"

namespace mlir::pumice {

/// The most partial results that one invocation reads between two barriers.
constexpr int64_t kRadix = 16;

Team::Team(Tiler &tiler, int64_t size, bool interleaved)
    : tiler(tiler), size(size),
      stride(interleaved ? tiler.invocations / size : 1) {
  int64_t subgroup = tiler.target.subgroupSize;
  shuffles = tiler.target.has(Feature::SubgroupShuffle) && size > 1 &&
             stride < subgroup && llvm::isPowerOf2_64(stride) &&
             tiler.invocations % subgroup == 0;
  invocation =
      shuffles ? tiler.getSubgroup() * subgroup : tiler.getInvocation();
  if (shuffles)
    invocation = invocation + tiler.getLane();
  number = interleaved ? invocation % stride : invocation / size;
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
  if (scratch)
    b.barrier();
  else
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
