#include "CostModel.h"

#include <cmath>

namespace mlir::pumice {

constexpr double kLoadLatency = 600;
constexpr double kDispatch = 3800;
constexpr double kMatrixFlops = 2600;
constexpr double kScalarFlops = 200;
constexpr double kSharedBytes = 128;
constexpr double kCacheBytes = 32;
constexpr double kMemoryBytes = 12;
constexpr double kResidentInvocations = 2048;

static double up(double a, double b) { return std::ceil(a / b); }

double estimateCycles(const Tiling &tiling, const Product &product,
                      const Target &target) {
  MNK tile = tiling.tile, share = tiling.getShare(), sizes = product.sizes;
  bool matrices = tiling.usesMatrices();
  double invocations = tiling.getInvocations(target),
         budget = target.maxAccumulators;
  double lhsBytes =
      std::min(tile.m, sizes.m) * tile.k * getElementBytes(product.element);
  double rhsBytes = tile.n * tile.k * product.rhsBits / 8.;
  double rhsStaged =
      tiling.packed ? 0 : tile.n * tile.k * getElementBytes(product.element);
  double sums = tile.m * tile.n * tiling.workers.k / invocations;
  double registers =
      40 + sums + (lhsBytes + rhsStaged) / invocations / 4 +
      (tiling.packed ? rhsBytes * tiling.workers.m / invocations / 4 : 0);
  double unrolled = matrices ? share.volume() * 128. : share.volume() * 8.;
  if (sums > budget || registers > budget + 110 ||
      registers * invocations > 65536 || unrolled > budget * budget ||
      (lhsBytes + rhsStaged) / invocations / 4 > budget / 2)
    return HUGE_VAL;

  double workgroups = product.batches * up(sizes.m, tile.m) *
                      up(sizes.n, tile.n) * tiling.splitK;
  double perUnit = up(workgroups, target.computeUnits);
  double shared = tiling.getStageChunks(product) *
                  tiling.getStageCount(product, target) * kChunkBytes;
  double resident = std::max(
      1.,
      std::floor(std::min({65536 / (registers * invocations),
                           kResidentInvocations / invocations,
                           2. * target.sharedMemoryBytes / shared, perUnit})));
  double steps = up(sizes.k, tile.k * tiling.splitK);

  double multiply =
      2. * tile.volume() / (matrices ? kMatrixFlops : kScalarFlops);
  multiply *= std::max(1., 128 / (invocations * resident));
  double reads = matrices
                     ? 2. * tile.k *
                           (tile.m * tiling.workers.n +
                            (tiling.packed ? 0 : tile.n * tiling.workers.m))
                     : invocations * tile.k * (share.m + share.n) * 1.5;
  double staging = (lhsBytes + rhsStaged + reads +
                    (tiling.packed ? rhsBytes * tiling.workers.m : 0)) /
                   kSharedBytes;
  double fetch =
      (lhsBytes + rhsBytes) / kCacheBytes * (tile.k < 64 && matrices ? 1.3 : 1);
  double dequantize =
      product.groupSize
          ? tile.n * tile.k * (tiling.packed ? tiling.workers.m * 2 : 6) / 64.
          : 0;
  double step = std::cbrt(std::pow(multiply, 3) + std::pow(staging, 3) +
                          std::pow(fetch, 3) + std::pow(dequantize, 3)) +
                40 * (3 - tiling.getStageCount(product, target));
  double epilogue =
      tile.m * tile.n * (tiling.workers.k * 8 / kSharedBytes + 2 / kCacheBytes);
  double rounds = up(perUnit, resident);
  double busy = perUnit * (steps * step + epilogue);
  double waiting =
      rounds * ((steps + 2) * kLoadLatency + (matrices ? share.m * 150 : 0));
  double memory = product.batches * sizes.k * sizes.n * product.rhsBits / 8. /
                  kMemoryBytes / target.computeUnits;
  double cycles = std::max(std::hypot(busy, waiting), memory) + 0.01 * busy;
  if (tiling.splitK > 1)
    cycles += kDispatch + 2 * kLoadLatency +
              8. * product.batches * sizes.m * sizes.n * tiling.splitK /
                  kCacheBytes / target.computeUnits;
  if (tiling.packed && !product.rhsAtRest)
    cycles += kDispatch + 2 * kLoadLatency + 2.5 * memory;
  return cycles;
}

double estimateCycles(GemvScheduleAttr schedule, const Product &product,
                      const Target &target) {
  MNK sizes = product.sizes;
  double team = schedule.getKInvocations(), rows = schedule.getRows(),
         columns = schedule.getColumns();
  double slots = schedule.getInvocations() / team;
  double workgroups =
      product.batches * up(sizes.m, rows) * up(sizes.n, slots * columns);
  double trips = up(sizes.k, team * schedule.getVector());
  double perUnit = up(workgroups, target.computeUnits);
  double elements =
      perUnit * schedule.getInvocations() * trips * schedule.getVector();
  double neighbours =
      (schedule.getAlongN() ? slots * columns : team * schedule.getVector()) *
      product.rhsBits / 8;
  double bytes =
      elements * columns * product.rhsBits / 8 * std::max(1., 64 / neighbours);
  double arithmetic =
      elements * (columns * (rows + (product.groupSize ? 4 : 1)) + rows) / 100 +
      perUnit * schedule.getInvocations() * rows * columns * std::log2(team) /
          32;
  double waiting =
      up(perUnit * schedule.getInvocations(), kResidentInvocations / 2) *
      (up(trips, 2) + 2) * kLoadLatency;
  double memory = bytes / (sizes.m > rows ? kCacheBytes : kMemoryBytes);
  return std::hypot(std::max(memory, arithmetic), waiting);
}

double estimateCycles(SmallBatchScheduleAttr schedule, const Product &product,
                      const Target &target) {
  MNK sizes = product.sizes;
  double invocations =
      up(product.batches * sizes.m * sizes.n / schedule.getVector(),
         target.computeUnits);
  double busy = invocations * sizes.k * (4 + schedule.getVector() * 4) /
                kSharedBytes * (product.rhsAlongK ? 4 : 1);
  return std::hypot(busy, up(invocations, kResidentInvocations) *
                              (up(sizes.k, 4) + 1) * kLoadLatency);
}

} // namespace mlir::pumice
