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

Vector Team::reduce(Reduction kind, Vector vector) {
  int64_t step = stride, end = stride * size;
  bool fitsShuffle = vector.getType().getIntOrFloatBitWidth() == 32;
  for (; shuffles && fitsShuffle && step < std::min(end, tiler.subgroupSize);
       step *= 2)
    vector = combine(
        kind, vector, Vector::zip(vector, [&](ValueRange own) -> Value {
          return kernel::ShuffleXorOp::create(tiler.b, own.front(), step);
        }));
  for (; step < end; step *= kRadix)
    vector = reduceInMemory(kind, vector, step, std::min(kRadix, end / step));
  return vector;
}

/// Combines the vectors of `count` invocations that are `step` apart.
Vector Team::reduceInMemory(Reduction kind, const Vector &vector, int64_t step,
                            int64_t count) {
  KernelBuilder &b = tiler.b;
  Value &scratch = scratches[vector.size()];
  // An earlier reduction, or loop trip, may still be reading the scratch.
  if (scratch || !isa<kernel::FuncOp>(b.getInsertionBlock()->getParentOp()))
    b.barrier();
  if (!scratch)
    scratch = b.allocate(tiler.invocations * vector.size(), vector.getType());
  for (unsigned component = 0; component < vector.size(); ++component)
    b.write(vector[component], scratch,
            component * tiler.invocations + invocation);
  b.barrier();

  Index first =
      invocation / (step * count) * (step * count) + invocation % step;
  Vector total;
  for (int64_t i = 0; i < count; ++i) {
    Vector part(b, llvm::map_to_vector(
                       llvm::seq(vector.size()), [&](unsigned component) {
                         return b.read(scratch, component * tiler.invocations +
                                                    first + i * step);
                       }));
    total = i == 0 ? part : combine(kind, total, part);
  }
  return total;
}

} // namespace mlir::pumice
