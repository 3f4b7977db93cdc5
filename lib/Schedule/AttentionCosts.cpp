// Estimates attention as waves of workgroups. The time is the longer of their
// latency, as chains of instructions, and the time to issue all of those.

#include "AttentionCosts.h"

#include "CostModel.h"
#include "Legality.h"

#include <cmath>

namespace mlir::pumice {

/// Multiplies the estimate of a schedule that is taken only when asked for.
constexpr double kLastResort = 100;
constexpr int64_t kShortCache = 1024;

AttentionCosts::AttentionCosts(KernelOp kernel, const Target &target,
                               const Rates &rates)
    : attention(kernel), target(target), rates(rates) {
  Dims dims(kernel);
  groups = dims.getMaxElements({attention.batch, attention.groups});
  queries = std::max<int64_t>(dims.getMax(attention.queries), 1);
  allRows = queries * attention.headsPerGroup;
  keys = std::max<int64_t>(dims.getMax(attention.keys), 1);
  if (IntegerAttr window = attention.op.getWindowAttr())
    keys = std::min(keys, window.getInt() + queries - 1);
  // A long cache is seldom full.
  isGuessed = attention.op.getPosition() && queries < keys;
  if (isGuessed)
    keys = std::max(keys / 4, std::min(keys, kShortCache));
}

/// If the number of keys is a guess, this is a mean over numbers near it.
double AttentionCosts::countSteps(double stride) const {
  return isGuessed ? std::max(keys / stride + 0.5, 1.) : up(keys, stride);
}

/// Adds what every schedule pays: its dispatch, the reading of a cache, and
/// the merging of `split` parts.
double AttentionCosts::addFixedCosts(double cycles, int64_t split,
                                     int64_t valueParts) const {
  double memory = rates.memoryBytesPerCycle * target.computeUnits;
  if (isGuessed)
    cycles = longerOf(
        {cycles, 2. * groups * keys *
                     (attention.depth * valueParts + attention.valueDepth) /
                     memory});
  cycles += rates.dispatchCycles;
  if (split == 1)
    return cycles;
  // Each part's sums are written in f32, and read again.
  double bytes = 8. * split * groups * allRows * attention.valueDepth;
  return cycles + rates.dispatchCycles + rates.teamPartCycles * split +
         bytes / memory;
}

double AttentionCosts::countRegisters(MatrixAttentionScheduleAttr schedule,
                                      const AttentionTiles &tiles,
                                      double chunks) {
  MNK fragment = schedule.getFragment();
  double rows = 1. * fragment.m * schedule.getRows() / target.subgroupSize;
  double perScore = attention.op.getMask() ? 1.9 : 1.4;
  return rates.attentionRegisters + fragment.n / 2. + 4 * chunks +
         rows * (perScore * schedule.getKeys() + 1.1 * tiles.ownValueDepth +
                 tiles.ownDepth / 2.);
}

double AttentionCosts::estimate(MatrixAttentionScheduleAttr schedule) {
  if (findFault(schedule, attention, target))
    return HUGE_VAL;
  AttentionTiles tiles(attention, schedule, target);
  MNK fragment = schedule.getFragment();
  double subgroups = schedule.getSubgroups(), step = schedule.getKeys(),
         lanes = target.subgroupSize, invocations = subgroups * lanes,
         rows = fragment.m * schedule.getRows(),
         depths = tiles.ownDepth + tiles.ownValueDepth,
         slices = schedule.getDepthSubgroups();
  // Limit unrolling: a driver with few registers also compiles slowly.
  double products = rows * step * depths, budget = target.maxAccumulators;
  if (step > fragment.k && products > budget * budget / 16 * fragment.volume())
    return HUGE_VAL;
  double split = schedule.getSplitKeys(), steps = countSteps(step * split),
         tileCount = up(allRows, tiles.rows);
  double chunks = up(step * tiles.depth / 8, invocations) +
                  up(step * tiles.valueDepth / 8, invocations);
  double registers = countRegisters(schedule, tiles, steps > 1 ? chunks : 0);
  double limit = getRegisterLimit(target, rates, invocations);
  if (target.registers != 0 && registers + kMatrixRegisterMargin > limit)
    return HUGE_VAL;

  // One subgroup's cycles in a step, on each resource of its scheduler.
  double multiplying = 2 * products / rates.attentionFlops *
                       (fragment.k < 16 ? rates.attentionShallow : 1) *
                       (fragment.n < 16 ? rates.attentionNarrow : 1);
  double perScore = rates.attentionScore +
                    (attention.op.getMask() ? rates.attentionMask : 0) +
                    (tiles.slabChunks ? rates.attentionSlab : 0) +
                    rates.attentionSlice * (slices - 1);
  double issuing = rates.attentionStep + rates.attentionChunk * chunks +
                   rows / lanes * (perScore * step + tiles.ownValueDepth);
  double sharing = 2 * step * depths / rates.attentionSharedBytes;
  double edges = rates.attentionEdge * rows / lanes *
                 (tiles.ownValueDepth + tiles.ownDepth / 2.) *
                 (fragment.n < 16 ? rates.attentionNarrowEdge : 1);

  double perUnit = groups * schedule.getValueParts() * split * tileCount /
                   target.computeUnits;
  // Causal workgroups differ in length, and so fill each other's gaps.
  bool isUneven = attention.op.getCausal() && queries == keys && tileCount > 1;
  double share = isUneven ? 0.5 + 0.5 / std::min(tileCount, steps) : 1;
  perUnit = isUneven ? std::max(perUnit, 1 / share) : std::ceil(perUnit);
  double resident = std::max(
      1., std::floor(std::min(
              {rates.unitRegisters / (std::min(registers, limit) * invocations),
               rates.attentionUnitSharedBytes /
                   (tiles.chunks * kChunkBytes + kSharedOverhead),
               std::ceil(perUnit)})));
  // Keys that only one workgroup reads come from memory, not from the cache.
  bool isCold = attention.op.getPosition() && tileCount == 1;
  double fetching =
      isCold ? rates.attentionColdCycles + rates.attentionColdChunk * chunks
             : 0;
  // The steps of a workgroup that sees every key, and has nothing to overlap.
  double chain = steps * (rates.attentionLatency + fetching +
                          (slices > 1 ? rates.attentionSliceCycles : 0) +
                          rates.attentionAlone * (multiplying + issuing));
  auto wave = [&](double workgroups) {
    double work =
        share * steps * longerOf({multiplying, issuing, sharing}) + edges;
    double each =
        countOnScheduler(workgroups * subgroups, rates.attentionBusiest, rates);
    return longerOf({each * work, share * chain + edges});
  };
  double rest = isUneven ? 0 : std::fmod(perUnit, resident);
  double cycles = (perUnit - rest) / resident * wave(resident) +
                  (rest > 0 ? wave(rest) : 0);
  cycles = std::max(cycles, chain);
  if (steps > 1 && keys % schedule.getKeys() != 0)
    cycles *= rates.attentionRagged;
  // Far more matrices than fit registers also take a driver long to compile.
  if (rows / lanes * (tiles.ownValueDepth + step + tiles.ownDepth / 2.) >
      2 * budget)
    cycles *= kLastResort;
  // A driver saves a few registers cheaply, and many only by spilling.
  double spill = rates.attentionSpill * std::max(0., registers - limit);
  return addFixedCosts(cycles * (1 + spill * spill), schedule.getSplitKeys(),
                       schedule.getValueParts());
}

double AttentionCosts::estimate(TeamAttentionScheduleAttr schedule) {
  if (findFault(schedule, attention, target))
    return HUGE_VAL;
  int64_t invocations = schedule.getInvocations(),
          across = schedule.getDepthInvocations(),
          keyTeams = schedule.getKeyTeams(), rows = schedule.getRows(),
          step = schedule.getKeys(), split = schedule.getSplitKeys();
  double width = std::ceil(
      static_cast<double>(attention.depth + attention.valueDepth) / across);
  double registers = 32 + width * (rows + step / 2.);
  double steps = countSteps(keyTeams * step * split);
  // Without shuffles, each sum over a team waits at barriers.
  double exchange = target.has(Feature::SubgroupShuffle) ? 3 : 30;
  double each = 1.5 * width + rows * (width * (1 + 0.5 / step) + 12 +
                                      exchange * std::log2(across));
  double instructions = steps * step * each +
                        rows * (width / 2 + 2) * (4 + 5 * std::log2(keyTeams));
  double limit = getRegisterLimit(target, rates);
  double perUnit =
      up(split * countWorkgroups(invocations / (across * keyTeams) * rows),
         target.computeUnits);
  double resident = std::floor(
      std::min(rates.unitRegisters / (std::min(registers, limit) * invocations),
               perUnit));
  // A lone subgroup issues an instruction in about three cycles.
  double chain = steps * rates.teamStepCycles + 3 * instructions;
  double cycles =
      std::hypot(up(perUnit, std::max(resident, 1.)) * chain,
                 perUnit * invocations * instructions / rates.teamIssue);
  cycles *= std::max(1., registers / (target.maxAccumulators + 64));
  return addFixedCosts(cycles * (registers > limit ? 4 : 1), split,
                       /*valueParts=*/1);
}

} // namespace mlir::pumice
