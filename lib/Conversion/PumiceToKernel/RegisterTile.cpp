// Products in scalar arithmetic. A workgroup computes one tile:
//
//   stage(fetch(step 0))                     into workgroup memory
//   for each step along K:
//     next = fetch(step + 1)                 into registers
//     barrier
//     for each k of the step, or each word of bytes or halves:
//       a = this invocation's rows at k; b = its columns at k
//       sums[i][j] += a[i] * b[j]
//     stage(next)
//   epilogue(sums)
//
// An invocation's sums are 4x4 blocks spread evenly over the tile, so that each
// read of workgroup memory is a chunk, and neighbours read neighbouring chunks.
//
// With `in_halves`, a few steps of the inner loop add to a pair of f16, and
// both halves of that then join the sum in f32.

#include "Stager.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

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

namespace {

class RegisterTileEmitter {
public:
  using Values = KernelBuilder::Values;

  RegisterTileEmitter(ProductTile &tile, const Tiling &tiling)
      : tile(tile), b(tile.tiler.b), tiling(tiling), share(tiling.getShare()),
        invocation(tile.tiler.getInvocation()),
        place(placeInvocation(invocation, tiling.workers)),
        loop(tile, tiling, invocation, 0, getScale()) {}

  void emit() {
    Vector sums(b,
                loop.run(getZeros(tile.product.getSumType()),
                         [&](const StepLoop::Step &step, ValueRange carried) {
                           return multiply(step, carried);
                         }));
    if (tiling.inHalves)
      sums = repairOverflow(sums * (1 / getScale()));
    for (int64_t i = 0; i < share.m; ++i) {
      for (int64_t j = 0; j < share.n; j += kBlock)
        tile.finish(getRow(i), getColumn(j),
                    sums.slice(i * share.n + j, kBlock));
      tile.stores.flush();
    }
  }

private:
  Index getRow(int64_t i) const {
    return (i / kBlock * tiling.workers.m + place.first) * kBlock + i % kBlock;
  }
  Index getColumn(int64_t j) const {
    return (j / kBlock * tiling.workers.n + place.second) * kBlock + j % kBlock;
  }
  Values getZeros(Type type) const {
    return getConstant(b, type, 0).expand(share.m * share.n);
  }

  /// Each of K roundings in f16 may lose what is too small for it. Scaled by
  /// the root of K, they lose no more in all than storing the result does.
  double getScale() const {
    auto root = static_cast<uint64_t>(std::sqrt(tile.product.sizes.k));
    return tiling.inHalves ? static_cast<double>(llvm::bit_ceil(root)) : 1;
  }

  Values multiply(const StepLoop::Step &step, Values sums) {
    int64_t words = share.k / tiling.getTermsPerWord(tile.product);
    if (!tiling.inHalves)
      return multiplyWords(step, 0, words, sums);
    for (int64_t first = 0; first < words; first += Tiling::kHalvesRun) {
      Values pairs = multiplyWords(step, first,
                                   std::min(words, first + Tiling::kHalvesRun),
                                   getZeros(b.getI32Type()));
      for (auto [sum, pair] : llvm::zip(sums, pairs)) {
        Vector halves = b.fromWords(pair, b.getF16Type(), 2);
        sum = (Vector(b, sum) + halves.at(0) + halves.at(1))[0];
      }
    }
    return sums;
  }

  Values multiplyWords(const StepLoop::Step &step, int64_t first, int64_t end,
                       Values sums) {
    for (int64_t k = first; k < end; ++k) {
      Values lhs, rhs;
      for (int64_t i = 0; i < share.m; i += kBlock)
        llvm::append_range(
            lhs, loop.stagers[0].readRows(step.lhs, getRow(i), k).getScalars());
      for (int64_t j = 0; j < share.n; j += kBlock)
        llvm::append_range(
            rhs,
            loop.stagers[1].readRows(step.rhs, getColumn(j), k).getScalars());
      for (auto [i, sum] : llvm::enumerate(sums)) {
        Value left = lhs[i / share.n], right = rhs[i % share.n];
        sum = tiling.inHalves ? kernel::HalvesAddOp::create(b, left, right, sum)
                              : tile.accumulate(left, right, sum);
      }
    }
    return sums;
  }

  /// If any sum is not finite, perhaps only because f16 overflowed on the way,
  /// the invocation computes all its sums again in f32, straight from memory.
  Vector repairOverflow(const Vector &sums) {
    Vector total = sums.at(0);
    for (unsigned i = 1; i < sums.size(); ++i)
      total = total + sums.at(i);
    Vector isFinite = apply<math::AbsFOp>(total) < FLT_MAX;
    Index failed = b.space.getVariable(select(isFinite, 0, b.emitVector(1))[0],
                                       /*count=*/2);
    return b
        .choose(Below{failed, 1}, sums,
                [&] { return SmallVector{Vector(b, multiplyUnstaged())}; })
        .front();
  }

  Values multiplyUnstaged() {
    return b.loop(
        tile.k, getZeros(b.getF32Type()), [&](const Index &k, Values sums) {
          auto lhs = llvm::map_to_vector(llvm::seq(share.m), [&](int64_t i) {
            return tile.readLhs(clamp(tile.firstRow + getRow(i), tile.m), k)[0];
          });
          for (int64_t j = 0; j < share.n; ++j) {
            Vector rhs =
                tile.readRhs(clamp(tile.firstColumn + getColumn(j), tile.n), k);
            for (int64_t i = 0; i < share.m; ++i)
              sums[i * share.n + j] =
                  tile.accumulate(lhs[i], rhs[0], sums[i * share.n + j]);
          }
          return sums;
        });
  }

  ProductTile &tile;
  KernelBuilder &b;
  const Tiling &tiling;
  MNK share;
  Index invocation;
  std::pair<Index, Index> place;
  StepLoop loop;
};

} // namespace

void emitRegisterTile(Tiler &tiler, const Tiling &tiling) {
  ProductTile::launch(
      tiler, Product(tiler.kernel), tiling.tile.m, tiling.tile.n,
      tiling.getInvocations(tiler.target),
      [&](ProductTile &tile) { RegisterTileEmitter(tile, tiling).emit(); });
}

} // namespace mlir::pumice
