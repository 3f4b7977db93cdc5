#include "AttentionSelection.h"

#include "AttentionCosts.h"

#include <cmath>
#include <numeric>
#include <set>

namespace mlir::pumice {

/// The least share of a head's depth, and the most parts of its keys.
constexpr int64_t kLeastDepth = 32, kMaxSplit = 48;
/// From this depth on, one subgroup's queries and sums crowd its registers.
constexpr int64_t kDeepHead = 256;

namespace {

class AttentionLister {
public:
  AttentionLister(KernelOp kernel, const Target &target,
                  function_ref<void(Attribute, double)> offer)
      : target(target), rates(target), costs(kernel, target, rates),
        attention(costs.attention), offer(offer), context(kernel.getContext()) {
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
          listShares(invocations, across, teams);
  }

private:
  template <typename Schedule>
  void consider(Schedule schedule) {
    if (double cycles = costs.estimate(schedule); !std::isinf(cycles))
      offer(schedule, cycles);
  }

  /// The ways in which subgroups and workgroups can share rows, depth and keys.
  void listShares(MNK fragment, int64_t subgroups, int64_t step) {
    // Subgroups divide the depth only if it is great, or they would lack rows.
    int64_t mostSlices =
        attention.depth >= kDeepHead || costs.allRows <= fragment.m
            ? std::gcd(subgroups, 8)
            : 1;
    for (int64_t rows : {1, 2})
      for (int64_t slices = 1; slices <= mostSlices; slices *= 2)
        for (int64_t parts = 1;
             slices * parts == 1 ||
             slices * parts * kLeastDepth <= attention.valueDepth;
             parts *= 2)
          for (int64_t split : listSplits(
                   step, parts * costs.countWorkgroups(subgroups / slices *
                                                       rows * fragment.m)))
            consider(MatrixAttentionScheduleAttr::get(context, fragment,
                                                      subgroups, step, rows,
                                                      slices, parts, split));
  }

  /// The same for teams.
  void listShares(int64_t invocations, int64_t across, int64_t teams) {
    for (int64_t rows = 1; rows <= std::min<int64_t>(4, costs.allRows);
         ++rows) {
      int64_t workgroups =
          costs.countWorkgroups(invocations / (across * teams) * rows);
      for (int64_t step : {2, 4})
        for (int64_t split : listSplits(teams * step, workgroups))
          consider(TeamAttentionScheduleAttr::get(context, invocations, across,
                                                  teams, rows, step, split));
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
                                   costs.keys / step, kMaxSplit});
          most > 1)
        splits.insert(most);
    for (int64_t split = 2; split < *splits.rbegin(); split *= 2)
      splits.insert(split);
    return splits;
  }

  const Target &target;
  Rates rates;
  AttentionCosts costs;
  Attention &attention;
  function_ref<void(Attribute, double)> offer;
  MLIRContext *context;
};

} // namespace

void listAttentionSchedules(KernelOp kernel, const Target &target,
                            function_ref<void(Attribute, double)> offer) {
  AttentionLister lister(kernel, target, offer);
  lister.listMatrices();
  lister.listTeams();
}

} // namespace mlir::pumice
