// Products in scalar arithmetic. A workgroup computes one tile:
//
//   stage(fetch(step 0))                     into workgroup memory
//   for each step along K:
//     next = fetch(step + 1)                 into registers
//     barrier
//     for each k of the step, or for bytes each four of them:
//       a = this invocation's rows at k; b = its columns at k
//       sums[i][j] += a[i] * b[j]
//     stage(next)
//   epilogue(sums)
//
// An invocation's sums are 4x4 blocks spread evenly over the tile, so that each
// read of workgroup memory is a chunk, and neighbours read neighbouring chunks.

#include "Stager.h"

namespace mlir::pumice {

constexpr int64_t kBlock = 4;

/// The invocation's row and column among `workers`. Where possible, each 32
/// consecutive ones form a 4x8 patch, which reads the fewest distinct chunks.
static std::pair<Index, Index> placeInvocation(const Index &invocation,
                                               MNK workers) {
  if (workers.m % 4 != 0 || workers.n % 8 != 0)
    return {invocation / workers.n, invocation % workers.n};
  Index patch = invocation / 32;
  return {patch / (workers.n / 8) * 4 + invocation % 32 / 8,
          patch % (workers.n / 8) * 8 + invocation % 8};
}

static void emitTile(ProductTile &tile, const Tiling &tiling) {
  KernelBuilder &b = tile.tiler.b;
  MNK workers = tiling.workers, share = tiling.getShare();
  Index invocation = tile.tiler.getInvocation();
  auto [down, across] = placeInvocation(invocation, workers);
  auto rowAt = [&](int64_t i) {
    return (i / kBlock * workers.m + down) * kBlock + i % kBlock;
  };
  auto columnAt = [&](int64_t j) {
    return (j / kBlock * workers.n + across) * kBlock;
  };

  StepLoop loop(tile, tiling, invocation);
  auto multiply = [&](const StepLoop::Step &step, ValueRange carried) {
    StepLoop::Values sums = carried;
    for (int64_t k = 0; k < share.k / tile.product.getTermsPerWord(); ++k) {
      SmallVector<Value> lhs, rhs;
      for (int64_t i = 0; i < share.m; i += kBlock)
        llvm::append_range(
            lhs, loop.stagers[0].readRows(step.lhs, rowAt(i), k).getScalars());
      for (int64_t j = 0; j < share.n; j += kBlock)
        llvm::append_range(
            rhs,
            loop.stagers[1].readRows(step.rhs, columnAt(j), k).getScalars());
      for (auto [i, sum] : llvm::enumerate(sums))
        sum = tile.accumulate(lhs[i / share.n], rhs[i % share.n], sum);
    }
    return sums;
  };
  StepLoop::Values sums = loop.run(
      getConstant(b, tile.product.getSumType(), 0).expand(share.m * share.n),
      multiply);

  for (int64_t i = 0; i < share.m; ++i) {
    for (int64_t j = 0; j < share.n; j += kBlock)
      tile.finish(rowAt(i), columnAt(j),
                  Vector(b, ArrayRef(sums).slice(i * share.n + j, kBlock)));
    tile.stores.flush();
  }
}

void emitRegisterTile(Tiler &tiler, const Tiling &tiling) {
  ProductTile::launch(tiler, Product(tiler.kernel), tiling.tile.m,
                      tiling.tile.n, tiling.getInvocations(tiler.target),
                      [&](ProductTile &tile) { emitTile(tile, tiling); });
}

} // namespace mlir::pumice
