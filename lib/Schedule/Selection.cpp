#include "pumice/Schedule/Selection.h"

#include "AttentionSelection.h"
#include "CostModel.h"
#include "Legality.h"
#include "Rules.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

namespace mlir::pumice {

ArrayRef<StringLiteral> getScheduleKinds() {
  static constexpr StringLiteral kinds[] = {
      kMap,          kRowReduce,       kSmallBatch,
      kGemv,         kRegisterTile,    kStagedMatrix,
      kPackedMatrix, kMatrixAttention, kTeamAttention};
  return kinds;
}

/// A shorter part of K takes less time than the dispatch that splitting adds.
constexpr int64_t kMinSplitDepth = 128;

static const char *const kTooManyRegisters =
    "no schedule of that kind fits the target's registers and memory";

namespace {

/// Enumerates one kernel's schedules and keeps the best.
class Selector {
public:
  Selector(KernelOp kernel, const Target &target,
           const SelectionOptions &options, size_t limit)
      : kernel(kernel), context(kernel.getContext()), target(target),
        options(options), limit(limit),
        invocations(llvm::bit_floor(std::min(256U, target.maxInvocations))) {}

  SmallVector<Candidate> run() {
    Operation *anchor = kernel.getAnchor();
    if (isa_and_present<MatmulOp>(anchor)) {
      Product product(kernel);
      costs.emplace(kernel, product, target);
      if (!isRefused(kSmallBatch, kernel.getPrologue() ? kNoPrologue : nullptr))
        offerSmallBatch(product);
      if (product.sizes.volume() > 0 && product.batches > 0) {
        offerGemv(product);
        offerRegisterTiles(product, /*inHalves=*/false);
        if (mayUseHalves(product))
          offerRegisterTiles(product, /*inHalves=*/true);
        offerMatrices(product);
      }
    } else if (isa_and_present<AttentionOp>(anchor)) {
      isRefused(kMatrixAttention,
                getFragments(Attention(kernel).element, target).empty()
                    ? kNoSuchMatrix
                    : kTooManyRegisters);
      listAttentionSchedules(
          kernel, target, [&](Attribute schedule, double cycles) {
            offer(isa<MatrixAttentionScheduleAttr>(schedule) ? kMatrixAttention
                                                             : kTeamAttention,
                  cycles, schedule);
          });
    } else if (isa_and_present<PackOp>(anchor)) {
      rule = "it packs the right operand of a product";
      offer(kPackedMatrix, 0,
            PackScheduleAttr::get(
                context,
                std::min<int64_t>(4, target.maxInvocations /
                                         std::max(target.subgroupSize, 1U))));
    } else {
      rule = listByRules(kernel, target, [&](Attribute schedule, double rank) {
        offer(isa<MapScheduleAttr>(schedule) ? kMap : kRowReduce, rank,
              schedule);
      });
    }
    SmallVector<Candidate> ranked;
    for (auto [cycles, schedule] : best)
      ranked.push_back({schedule, cycles});
    return ranked;
  }

  /// The remarks of a Choice, after `run`.
  SmallVector<std::string> explainBest() const {
    auto [cycles, schedule] = *best.begin();
    std::string reason =
        foundPreferred ? llvm::formatv("{0} was asked for", options.prefer)
        : !rule.empty()
            ? rule
            : llvm::formatv("it has the least estimate, {0:F0} cycles", cycles);
    for (auto [kind, least] : leastCycles)
      if (rule.empty() && least != cycles)
        reason += llvm::formatv("; {0} would take {1:F2} times as long", kind,
                                least / cycles);
    SmallVector<std::string> remarks = {
        llvm::formatv("chose {0}, because {1}", schedule, reason)};
    for (auto [kind, fault] : faults)
      if (!leastCycles.contains(kind))
        remarks.push_back(
            llvm::formatv("{0} is not possible, because {1}", kind, fault));
    return remarks;
  }

private:
  /// Notes the fault, if there is one. A remark reports it if no schedule of
  /// its kind turns out to be legal.
  bool isRefused(StringRef kind, const char *fault) {
    if (fault)
      faults.try_emplace(kind, fault);
    return fault;
  }

  /// Whether a schedule would be kept. The preferred kind displaces all others.
  bool wants(StringRef kind, double cycles) {
    if (isRefused(kind, std::isinf(cycles) ? kTooManyRegisters : nullptr))
      return false;
    double &least = leastCycles.try_emplace(kind, cycles).first->second;
    least = std::min(least, cycles);
    if (kind == options.prefer && !std::exchange(foundPreferred, true))
      best.clear();
    return (!foundPreferred || kind == options.prefer) &&
           (best.size() < limit || cycles < best.rbegin()->first);
  }

  void offer(StringRef kind, double cycles, Attribute schedule) {
    if (!wants(kind, cycles) ||
        llvm::is_contained(llvm::make_second_range(best), schedule))
      return;
    best.emplace(cycles, schedule);
    if (best.size() > limit)
      best.erase(std::prev(best.end()));
  }

  void offer(StringRef kind, const Tiling &tiling, const Product &product) {
    if (isRefused(kind, findFault(tiling, product, target)))
      return;
    // Attributes live as long as the context: make only those that are kept.
    if (double cycles = costs->estimate(tiling); wants(kind, cycles))
      offer(kind, cycles, tiling.getAttr(context));
  }

  void offerSmallBatch(const Product &product) {
    auto schedule = SmallBatchScheduleAttr::get(
        context, invocations, getVectorWidth(product.divisors.n, 4));
    offer(kSmallBatch, costs->estimate(schedule), schedule);
  }

  void offerGemv(const Product &product) {
    bool alongN = !product.rhsAlongK;
    int64_t perChunk =
        std::min<int64_t>(128 / llvm::bit_floor<uint64_t>(product.rhsBits),
                          target.maxAccumulators / 4);
    int64_t vector = getVectorWidth(product.divisors.k, alongN ? 4 : perChunk);
    int64_t rows =
        std::min<int64_t>(product.sizes.m, target.maxAccumulators / 16 + 1);
    rows = llvm::divideCeilSigned(
        product.sizes.m, llvm::divideCeilSigned(product.sizes.m, rows));
    int64_t widest = alongN ? getVectorWidth(product.divisors.n, perChunk)
                            : target.maxAccumulators / 32;
    int64_t narrowest =
        std::max<int64_t>(alongN ? widest / 2 : 1, product.groupedColumns);
    auto offerTeams = [&](int64_t mostColumns, bool inIntegers) {
      for (int64_t size : {invocations / 2, invocations})
        for (int64_t columns = narrowest;
             columns <= std::max(mostColumns, narrowest); columns *= 2)
          for (int64_t team = 1; team <= size; team *= 2)
            if (auto schedule =
                    GemvScheduleAttr::get(context, size, team, rows, columns,
                                          vector, alongN, inIntegers);
                !isRefused(kGemv, findFault(schedule, product, target)))
              offer(kGemv, costs->estimate(schedule), schedule);
    };
    offerTeams(widest, /*inIntegers=*/false);
    // Codes that stay in their words leave room for more columns.
    if (target.has(Feature::IntegerDotProduct))
      offerTeams(rows <= 2 ? 2 * widest : widest, /*inIntegers=*/true);
  }

  void offerSplits(StringRef kind, Tiling tiling, const Product &product) {
    MNK sizes = product.sizes, tile = tiling.tile;
    int64_t tiles = product.batches * llvm::divideCeilSigned(sizes.m, tile.m) *
                    llvm::divideCeilSigned(sizes.n, tile.n);
    offer(kind, tiling, product);
    for (int64_t split : {2, 3, 4, 6, 8, 12, 16, 32}) {
      tiling.splitK = split;
      if (tiles < target.computeUnits && sizes.k % (split * 8) == 0 &&
          sizes.k / split >= std::max(2 * tile.k, kMinSplitDepth))
        offer(kind, tiling, product);
    }
  }

  /// Short sums in f16 err about as much as rounding the results to f16 does.
  bool mayUseHalves(const Product &product) {
    return costs->rates.halvesPerInstruction >= 2 &&
           getFragments(product.element, target).empty() &&
           llvm::all_of(kernel.getResults(), [](Value result) {
             return getElementTypeOrSelf(result).isF16();
           });
  }

  void offerRegisterTiles(const Product &product, bool inHalves) {
    for (MNK workers :
         {MNK{16, 16}, MNK{8, 16}, MNK{16, 8}, MNK{8, 8}, MNK{4, 8}})
      for (MNK share : {MNK{8, 16}, MNK{16, 8}, MNK{8, 12}, MNK{8, 8},
                        MNK{4, 8}, MNK{8, 4}, MNK{4, 4}})
        for (int64_t words : {4, 8, 16, 32}) {
          Tiling tiling{.tile = workers * share,
                        .workers = workers,
                        .inHalves = inHalves};
          tiling.tile.k = words * tiling.getTermsPerWord(product);
          // Less than a run gains nothing, and more than two take registers.
          if (!inHalves || words == Tiling::kHalvesRun ||
              words == 2 * Tiling::kHalvesRun)
            offerSplits(kRegisterTile, tiling, product);
        }
  }

  void offerMatrices(const Product &product) {
    SmallVector<MNK> fragments = getFragments(product.element, target);
    if (isRefused(kStagedMatrix, fragments.empty() ? kNoSuchMatrix : nullptr))
      return;
    MNK fragment = *llvm::max_element(
        fragments, [](MNK a, MNK b) { return a.volume() < b.volume(); });
    auto combine = [](ArrayRef<int64_t> ms, ArrayRef<int64_t> ns,
                      ArrayRef<int64_t> ks) {
      SmallVector<MNK> all;
      for (int64_t m : ms)
        for (int64_t n : ns)
          for (int64_t k : ks)
            all.push_back({m, n, k});
      return all;
    };
    if (!options.packed)
      isRefused(kPackedMatrix, "this kernel must not rely on fragment order");
    else if (options.prefer != kPackedMatrix &&
             product.whenPacked(fragment).rhsBits != product.rhsBits)
      isRefused(kPackedMatrix, "its weights would have to be dequantized");
    bool mayPack = !faults.contains(kPackedMatrix);
    bool knowsLayout =
        LaneLayout::ofSums(fragment, product.element, target).has_value();
    SmallVector<int64_t> depths = {1, 2, 3, 4, 6, 8, 16};
    // A short K, such as a grouped convolution's, may take a single step.
    for (int64_t k : {product.sizes.k, product.taps ? product.taps->depth : 1})
      if (int64_t whole = llvm::divideCeilSigned(k, fragment.k);
          whole < 16 && !llvm::is_contained(depths, whole))
        depths.push_back(whole);
    SmallVector<MNK> shares =
        combine({1, 2, 3, 4, 5, 6, 7, 8}, {1, 2, 3, 4}, depths);
    for (MNK workers :
         combine({1, 2, 4, 8}, {1, 2, 3, 4, 5, 6, 8}, {1, 2, 4, 8, 16})) {
      // Try unusual arrangements only where one tile can span all of N.
      bool isOdd = !llvm::isPowerOf2_64(workers.n) || workers.m == 8;
      if (workers.volume() > 16 ||
          (isOdd &&
           (workers.k > 1 || product.sizes.n > 4 * workers.n * fragment.n)))
        continue;
      for (MNK share : shares) {
        MNK tile = fragment * workers * share, least = fragment * workers;
        MNK excess = {tile.m - product.sizes.m, tile.n - product.sizes.n,
                      tile.k - product.sizes.k};
        // Skip a tile if a smaller one would cover the product too.
        bool oversized =
            excess.m >= (share.m > 1
                             ? least.m
                             : tile.m / 2 + fragment.m * (workers.m == 1)) ||
            excess.n >= (share.n > 1
                             ? least.n
                             : tile.n / 2 + fragment.n * (workers.n == 1)) ||
            (workers.k > 1 && excess.k >= tile.k / 2);
        if (oversized)
          continue;
        offerOptions(kStagedMatrix, {fragment, tile, workers}, product,
                     knowsLayout && product.rhsAlongK);
        if (mayPack)
          offerOptions(kPackedMatrix,
                       {fragment, tile, workers, /*packed=*/true}, product,
                       knowsLayout && options.ownsWeights &&
                           (product.rhsAlongK || product.rhsAtRest));
      }
    }
  }

  void offerOptions(StringRef kind, Tiling tiling, const Product &product,
                    bool mayUseLayout) {
    bool mayShareTaps =
        tiling.packed && product.taps && options.ownsWeights &&
        tiling.tile.k <
            product.taps->depth + tiling.fragment.k * tiling.workers.k;
    for (bool inRegisters : {false, true}) {
      tiling.inRegisters = inRegisters;
      if (inRegisters && (!mayUseLayout || tiling.workers.k > 1))
        break;
      offerSplits(kind, tiling, product);
      if (mayShareTaps) {
        Tiling shared = tiling;
        shared.halo = true;
        offer(kind, shared, product);
      }
    }
  }

  KernelOp kernel;
  MLIRContext *context;
  const Target &target;
  const SelectionOptions &options;
  size_t limit;
  /// The default workgroup size.
  int64_t invocations;
  std::optional<CostModel> costs;
  std::multimap<double, Attribute> best;
  bool foundPreferred = false;
  /// For remarks: what decides if no estimate does, and how each kind fared.
  std::string rule;
  std::map<StringRef, double> leastCycles;
  std::map<StringRef, const char *> faults;
};

} // namespace

SmallVector<Candidate> rankSchedules(KernelOp kernel, const Target &target,
                                     const SelectionOptions &options,
                                     size_t limit) {
  return Selector(kernel, getBudget(kernel, target), options, limit).run();
}

Choice chooseSchedule(KernelOp kernel, const Target &target,
                      const SelectionOptions &options) {
  Target budget = getBudget(kernel, target);
  Selector selector(kernel, budget, options, 1);
  return {selector.run().front().schedule, selector.explainBest()};
}

} // namespace mlir::pumice
