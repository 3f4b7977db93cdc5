// Estimates attention as waves of workgroups. The time is the longer of their
// latency, as chains of instructions, and the time to issue all of those.

#include "AttentionSelection.h"

#include "CostModel.h"
#include "Legality.h"

#include <cmath>
#include <numeric>
#include <set>

namespace mlir::pumice {

/// Multiplies the estimate of a schedule that is taken only when asked for.
constexpr double kLastResort = 100;
constexpr int64_t kShortCache = 1024;
/// The least share of a head's depth, and the most parts of its keys.
constexpr int64_t kLeastDepth = 32, kMaxSplit = 48;
/// From this depth on, one subgroup's queries and sums crowd its registers.
constexpr int64_t kDeepHead = 256;

namespace {

class AttentionLister {
public:
  AttentionLister(KernelOp kernel, const Target &target, const Rates &rates,
                  function_ref<void(Attribute, double)> offer)
      : attention(kernel), target(target), rates(rates), offer(offer),
        context(kernel.getContext()) {
    Dims dims(kernel);
    groups = dims.getMaxElements({attention.batch, attention.groups});
    queries = std::max<int64_t>(dims.getMax(attention.queries), 1);
    keys = std::max<int64_t>(dims.getMax(attention.keys), 1);
    if (IntegerAttr window = attention.op.getWindowAttr())
      keys = std::min(keys, window.getInt() + queries - 1);
    // A long cache is seldom full.
    isGuessed = attention.op.getPosition() && queries < keys;
    if (isGuessed)
      keys = std::max(keys / 4, std::min(keys, kShortCache));
  }

  void listMatrices() {
    for (MNK fragment : getFragments(attention.element, target))
      for (int64_t subgroups : {4, 2, 8, 1, 3, 6, 9, 12})
        for (int64_t step : {64, 32, 128, 16, 80, 8})
          if (step % fragment.n == 0 && step % fragment.k == 0)
            listShares(fragment, subgroups, step);
  }

  void listTeams() {
    int64_t depth = std::max(attention.depth, attention.valueDepth);
    auto widest = static_cast<int64_t>(llvm::PowerOf2Ceil(depth));
    for (int64_t invocations : {128, 256, 64})
      for (int64_t width : {8, 16, 32, 64})
        for (int64_t across = std::max<int64_t>(widest / width, 1), teams = 1;
             across * teams <= invocations; teams *= 2)
          for (int64_t rows = 1; rows <= std::min<int64_t>(4, getRows());
               ++rows)
            for (int64_t step : {2, 4})
              if (Teams whole = {invocations, across, teams, rows, step, 1};
                  invocations <= target.maxInvocations)
                for (int64_t split :
                     listSplits(teams * step, countWorkgroups(whole)))
                  consider({invocations, across, teams, rows, step, split});
  }

  void listOnly(Attribute schedule) {
    if (auto matrices = dyn_cast<MatrixAttentionScheduleAttr>(schedule))
      consider(matrices);
    else if (auto teams = dyn_cast<TeamAttentionScheduleAttr>(schedule))
      consider({teams.getInvocations(), teams.getDepthInvocations(),
                teams.getKeyTeams(), teams.getRows(), teams.getKeys(),
                teams.getSplitKeys()});
  }

private:
  struct Teams {
    int64_t invocations, across, teams, rows, step, split;
  };

  int64_t getRows() const { return queries * attention.headsPerGroup; }

  /// The ways in which subgroups and workgroups can share rows, depth and keys.
  void listShares(MNK fragment, int64_t subgroups, int64_t step) {
    // Subgroups divide the depth only if it is great, or they would lack rows.
    int64_t mostSlices = attention.depth >= kDeepHead || getRows() <= fragment.m
                             ? std::gcd(subgroups, 8)
                             : 1;
    for (int64_t rows : {1, 2})
      for (int64_t slices = 1; slices <= mostSlices; slices *= 2)
        for (int64_t parts = 1;
             slices * parts == 1 ||
             slices * parts * kLeastDepth <= attention.valueDepth;
             parts *= 2) {
          int64_t tiles = llvm::divideCeilSigned(
              getRows(), subgroups / slices * rows * fragment.m);
          for (int64_t split : listSplits(step, groups * parts * tiles))
            consider(MatrixAttentionScheduleAttr::get(context, fragment,
                                                      subgroups, step, rows,
                                                      slices, parts, split));
        }
  }

  /// Into how many parts to try splitting the keys, if each part has so many
  /// `workgroups`: powers of two, and the most that fit in whole waves.
  std::set<int64_t> listSplits(int64_t step, int64_t workgroups) {
    std::set<int64_t> splits = {1};
    if (attention.op.getParts() || workgroups == 0)
      return splits;
    for (int64_t waves = 1; waves <= 4; ++waves)
      if (int64_t most = std::min({waves * target.computeUnits / workgroups,
                                   keys / step, kMaxSplit});
          most > 1)
        splits.insert(most);
    for (int64_t split = 2; split < *splits.rbegin(); split *= 2)
      splits.insert(split);
    return splits;
  }

  int64_t countWorkgroups(const Teams &teams) const {
    int64_t rows =
        teams.invocations / (teams.across * teams.teams) * teams.rows;
    return groups * teams.split * llvm::divideCeilSigned(getRows(), rows);
  }

  /// If the number of keys is a guess, this is a mean over numbers near it.
  double countSteps(double stride) const {
    return isGuessed ? std::max(keys / stride + 0.5, 1.) : up(keys, stride);
  }

  /// Adds what every schedule pays: its dispatch, the reading of a cache, and
  /// the merging of `split` parts.
  double addFixedCosts(double cycles, int64_t split,
                       int64_t valueParts = 1) const {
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
    double bytes = 8. * split * groups * getRows() * attention.valueDepth;
    return cycles + rates.dispatchCycles + rates.teamPartCycles * split +
           bytes / memory;
  }

  double countRegisters(MatrixAttentionScheduleAttr schedule,
                        const AttentionTiles &tiles, double chunks) {
    MNK fragment = schedule.getFragment();
    double rows = 1. * fragment.m * schedule.getRows() / target.subgroupSize;
    double perScore = attention.op.getMask() ? 1.9 : 1.4;
    return rates.attentionRegisters + fragment.n / 2. + 4 * chunks +
           rows * (perScore * schedule.getKeys() + 1.1 * tiles.ownValueDepth +
                   tiles.ownDepth / 2.);
  }

  void consider(MatrixAttentionScheduleAttr schedule) {
    if (findFault(schedule, attention, target))
      return;
    AttentionTiles tiles(attention, schedule, target);
    MNK fragment = schedule.getFragment();
    double subgroups = schedule.getSubgroups(), step = schedule.getKeys(),
           lanes = target.subgroupSize, invocations = subgroups * lanes,
           rows = fragment.m * schedule.getRows(),
           depths = tiles.ownDepth + tiles.ownValueDepth,
           slices = schedule.getDepthSubgroups();
    // Limit unrolling: a driver with few registers also compiles slowly.
    double products = rows * step * depths, budget = target.maxAccumulators;
    if (step > fragment.k &&
        products > budget * budget / 16 * fragment.volume())
      return;
    double split = schedule.getSplitKeys(), steps = countSteps(step * split),
           tileCount = up(getRows(), tiles.rows);
    double chunks = up(step * tiles.depth / 8, invocations) +
                    up(step * tiles.valueDepth / 8, invocations);
    double registers = countRegisters(schedule, tiles, steps > 1 ? chunks : 0);
    double limit = getRegisterLimit(target, rates, invocations);
    if (target.registers != 0 && registers + kMatrixRegisterMargin > limit)
      return;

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
    bool isUneven =
        attention.op.getCausal() && queries == keys && tileCount > 1;
    double share = isUneven ? 0.5 + 0.5 / std::min(tileCount, steps) : 1;
    perUnit = isUneven ? std::max(perUnit, 1 / share) : std::ceil(perUnit);
    double resident = std::max(
        1.,
        std::floor(std::min(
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
      double each = countOnScheduler(workgroups * subgroups,
                                     rates.attentionBusiest, rates);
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
    offer(schedule,
          addFixedCosts(cycles * (1 + spill * spill), schedule.getSplitKeys(),
                        schedule.getValueParts()));
  }

  double estimateTeams(int64_t workgroups, int64_t invocations,
                       double registers, double instructions,
                       double waiting) const {
    double perUnit = up(workgroups, target.computeUnits);
    double resident = std::floor(
        std::min(rates.unitRegisters / (registers * invocations), perUnit));
    // A lone subgroup issues an instruction in about three cycles.
    double chain = waiting + 3 * instructions;
    return std::hypot(up(perUnit, std::max(resident, 1.)) * chain,
                      perUnit * invocations * instructions / rates.teamIssue);
  }

  void consider(Teams teams) {
    auto [invocations, across, keyTeams, rows, step, split] = teams;
    double width = std::ceil(
        static_cast<double>(attention.depth + attention.valueDepth) / across);
    double registers = 32 + width * (rows + step / 2.);
    double steps = countSteps(keyTeams * step * split);
    auto schedule = TeamAttentionScheduleAttr::get(context, invocations, across,
                                                   keyTeams, rows, step, split);
    if (findFault(schedule, attention, target))
      return;
    // Without shuffles, each sum over a team waits at barriers.
    double exchange = target.has(Feature::SubgroupShuffle) ? 3 : 30;
    double each = 1.5 * width + rows * (width * (1 + 0.5 / step) + 12 +
                                        exchange * std::log2(across));
    double instructions =
        steps * step * each +
        rows * (width / 2 + 2) * (4 + 5 * std::log2(keyTeams));
    double limit = getRegisterLimit(target, rates);
    double cycles = estimateTeams(countWorkgroups(teams), invocations,
                                  std::min(registers, limit), instructions,
                                  steps * rates.teamStepCycles);
    offer(schedule,
          addFixedCosts(
              cycles * std::max(1., registers / (target.maxAccumulators + 64)) *
                  (registers > limit ? 4 : 1),
              split));
  }

  Attention attention;
  const Target &target;
  const Rates &rates;
  function_ref<void(Attribute, double)> offer;
  MLIRContext *context;
  /// Upper bounds; the groups are those of the whole batch.
  int64_t groups, queries, keys;
  bool isGuessed;
};

} // namespace

void listAttentionSchedules(KernelOp kernel, const Target &target,
                            function_ref<void(Attribute, double)> offer) {
  Rates rates(target);
  AttentionLister lister(kernel, target, rates, offer);
  lister.listMatrices();
  lister.listTeams();
}

double estimateAttention(KernelOp kernel, Attribute schedule,
                         const Target &target, const Rates &rates) {
  double cycles = HUGE_VAL;
  auto keep = [&](Attribute, double count) { cycles = count; };
  AttentionLister(kernel, target, rates, keep).listOnly(schedule);
  return cycles;
}

} // namespace mlir::pumice
