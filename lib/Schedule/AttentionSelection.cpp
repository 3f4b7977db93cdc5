// Attention is estimated as waves of workgroups, each a chain of instructions.
// It takes the longer of those chains and of issuing all their instructions.
// The rates are fitted to 400 timings of ten shapes on an H100.

#include "AttentionSelection.h"

#include "Legality.h"

#include <cmath>

namespace mlir::pumice {

/// Cycles: of a dispatch, of a step that waits for memory, and of merging a
/// part.
constexpr double kLaunchCycles = 3700, kStepCycles = 600, kPartCycles = 100;
/// Instructions that a compute unit issues in a cycle, counting each lane's.
constexpr double kIssueRate = 52;
constexpr double kUnitRegisters = 65536, kUnitSharedBytes = 56 << 10;

namespace {

class AttentionLister {
public:
  AttentionLister(KernelOp kernel, const Target &target,
                  function_ref<void(Attribute, double)> offer)
      : attention(kernel), target(target), offer(offer),
        context(kernel.getContext()) {
    Dims dims(kernel);
    groups = dims.getMaxElements({attention.batch, attention.groups});
    queries = std::max<int64_t>(dims.getMax(attention.queries), 1);
    keys = std::max<int64_t>(dims.getMax(attention.keys), 1);
  }

  void listMatrices() {
    for (MNK fragment : getFragments(attention.element, target))
      for (int64_t subgroups : {4, 2, 8, 1})
        for (int64_t step : {64, 32, 128, 16})
          if (step % fragment.n == 0 && step % fragment.k == 0)
            consider(MatrixAttentionScheduleAttr::get(context, fragment,
                                                      subgroups, step));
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
              for (int64_t split = 1;
                   split <= (attention.op.getParts() ? 1 : 32); split *= 2)
                consider({invocations, across, teams, rows, step, split});
  }

private:
  struct Teams {
    int64_t invocations, across, teams, rows, step, split;
  };

  int64_t getRows() const { return queries * attention.headsPerGroup; }

  /// What one invocation takes; its workgroup's share of a compute unit's
  /// memory is `sharedBytes`.
  struct Load {
    double registers, instructions, waiting = 0, sharedBytes = 0;
  };

  double estimate(int64_t workgroups, int64_t invocations, Load load) const {
    double perUnit =
        std::ceil(static_cast<double>(workgroups) / target.computeUnits);
    double resident = std::floor(
        std::min({kUnitRegisters / (load.registers * invocations),
                  kUnitSharedBytes / (load.sharedBytes + 1024), perUnit}));
    // A lone subgroup issues an instruction in about three cycles.
    double chain = load.waiting + 3 * load.instructions;
    return kLaunchCycles +
           std::hypot(std::ceil(perUnit / std::max(resident, 1.)) * chain,
                      perUnit * invocations * load.instructions / kIssueRate);
  }

  void consider(MatrixAttentionScheduleAttr schedule) {
    if (findFault(schedule, attention, target))
      return;
    AttentionLayout layout(attention, schedule);
    MNK fragment = schedule.getFragment();
    int64_t invocations = schedule.getSubgroups() * target.subgroupSize,
            step = schedule.getKeys();
    double lanes = target.subgroupSize,
           depths = layout.depth + layout.valueDepth;
    double scores = fragment.m * step / lanes,
           chunks = step * depths / 8 / invocations;
    double registers =
        70 + scores + 4 * chunks +
        fragment.m * (layout.depth / 2. + layout.valueDepth) / lanes;
    double products = fragment.m * step * depths;
    // Some drivers take long to compile unrolled matrices.
    if (registers > 2 * target.maxAccumulators + 96 ||
        products > 2 * target.maxAccumulators * fragment.volume())
      return;
    int64_t steps = llvm::divideCeilSigned(keys, step);
    int64_t workgroups =
        groups * attention.headsPerGroup *
        llvm::divideCeilSigned(queries, schedule.getSubgroups() * fragment.m);
    double instructions =
        steps * (80 + 9 * scores + 6 * chunks + products / lanes / 20) +
        3.6 * depths;
    Load load{.registers = registers,
              .instructions = instructions,
              .sharedBytes = static_cast<double>(layout.chunks * kChunkBytes)};
    // Shallow fragments take more instructions than their arithmetic shows.
    offer(schedule, estimate(workgroups, invocations, load) *
                        (registers > 250 ? 1.5 : 1) *
                        (fragment.k < 16 ? 1.02 : 1));
  }

  void consider(Teams teams) {
    auto [invocations, across, keyTeams, rows, step, split] = teams;
    double width = std::ceil(
        static_cast<double>(attention.depth + attention.valueDepth) / across);
    double registers = 32 + width * (rows + step / 2.);
    int64_t steps = llvm::divideCeilSigned(keys, keyTeams * step * split);
    int64_t workgroups =
        groups * split *
        llvm::divideCeilSigned(getRows(),
                               invocations / (across * keyTeams) * rows);
    if (invocations > target.maxInvocations ||
        (split > 1 && (workgroups > 4 * target.computeUnits ||
                       keys < split * keyTeams * step)))
      return;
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
    double cycles = estimate(
        workgroups, invocations,
        {std::min(registers, 255.), instructions, steps * kStepCycles});
    offer(schedule,
          cycles * std::max(1., registers / (target.maxAccumulators + 64)) *
                  (registers > 255 ? 4 : 1) +
              (split > 1 ? kLaunchCycles + kPartCycles * split : 0));
  }

  Attention attention;
  const Target &target;
  function_ref<void(Attribute, double)> offer;
  MLIRContext *context;
  /// Upper bounds; the groups are those of the whole batch.
  int64_t groups, queries, keys;
};

} // namespace

void listAttentionSchedules(KernelOp kernel, const Target &target,
                            function_ref<void(Attribute, double)> offer) {
  AttentionLister lister(kernel, target, offer);
  lister.listMatrices();
  lister.listTeams();
}

} // namespace mlir::pumice
