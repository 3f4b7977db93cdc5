#include "pumice/Schedule/Selection.h"

#include "AttentionSelection.h"
#include "CostModel.h"
#include "Legality.h"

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

/// Maps and row reductions follow rules rather than estimates. Their other
/// schedules rank this much later, for a tuner to try.
constexpr double kSecondChoice = 10;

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
      : kernel(kernel), context(kernel.getContext()), dims(kernel),
        target(target), options(options), limit(limit),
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
        offerRegisterTiles(product);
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
    } else if (isa_and_present<RowOpInterface>(anchor)) {
      offerRows(Rows(anchor));
    } else if (isa_and_present<PackOp>(anchor)) {
      rule = "it packs the right operand of a product";
      offer(kPackedMatrix, 0,
            PackScheduleAttr::get(
                context,
                std::min<int64_t>(4, target.maxInvocations /
                                         std::max(target.subgroupSize, 1U))));
    } else {
      rule = "no invocation needs the work of another";
      offerMap(0);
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
  /// Notes the fault, if there is one. It is told if no schedule of its kind
  /// turns out to be legal.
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

  int64_t getMapVector() {
    AffineExpr elements = getProduct(getShape(getMapped(kernel)), context);
    return getVectorWidth(dims.getDivisor(elements),
                          getResultsPerChunk(kernel));
  }

  /// The strips that save loads: only windows overlap.
  SmallVector<int64_t> getStrips(int64_t vector) {
    SmallVector<int64_t> strips = {1};
    Shape shape = getShape(getMapped(kernel));
    if (kernel.getBody()->getOps<WindowsOp>().empty() || shape.size() < 2 ||
        dims.getDivisor(shape.back()) % vector != 0)
      return strips;
    for (int64_t strip = 2; strip <= target.maxAccumulators / 16; ++strip)
      if (dims.getDivisor(shape.end()[-2]) % strip == 0)
        strips.push_back(strip);
    return strips;
  }

  void offerMap(double cycles) {
    int64_t elements = dims.getMaxElements(getMapped(kernel).getType());
    int64_t vector = getMapVector(), wave = target.computeUnits * invocations;
    // A small reduction gains more from invocations than from wide loads.
    while (kernel.getAnchor() && vector > 2 && elements / vector < wave)
      vector /= 2;
    bool fillsDevice = elements / vector >= wave * 32;
    int64_t unroll = fillsDevice && !kernel.getAnchor()
                         ? getResultsPerChunk(kernel) / vector
                         : 1;
    int64_t strip = 1;
    for (int64_t longer : getStrips(vector))
      if (longer <= 4 && elements / (vector * longer) >= wave)
        strip = longer;
    offer(kMap, cycles,
          MapScheduleAttr::get(context, invocations, vector, unroll, strip));

    for (int64_t size : {invocations, std::max<int64_t>(invocations / 2, 1)})
      for (int64_t width = getMapVector(); width > 0 && width * 4 >= vector;
           width /= 2)
        for (int64_t length : getStrips(width))
          for (int64_t passes = 1; passes <= (kernel.getAnchor() ? 1 : 4);
               passes *= 2)
            offer(kMap, cycles + kSecondChoice,
                  MapScheduleAttr::get(context, size, width, passes, length));
  }

  void offerRows(const Rows &rows) {
    int64_t length = dims.getMax(rows.length), count = dims.getMax(rows.count);
    int64_t perChunk = getElementTypeOrSelf(rows.input).isF64() ? 2 : 8;
    Shape shape = getShape(rows.input);
    auto countLoadsAlongLast = [&](bool inRow) -> int64_t {
      for (int64_t axis : llvm::reverse(llvm::seq(std::ssize(shape))))
        if (shape[axis] != 1 && llvm::is_contained(rows.axes, axis) == inRow)
          return countLoads(kernel, rows.input, axis, perChunk) * 2 -
                 (axis + 1 == std::ssize(shape));
      return INT64_MAX;
    };
    bool across = length * count > 0 &&
                  countLoadsAlongLast(false) < countLoadsAlongLast(true);

    int64_t vector =
        getVectorWidth(dims.getDivisor(across ? rows.count : rows.length),
                       across ? perChunk / 2 : perChunk);
    int64_t items = across ? length : length / vector,
            slots = across ? count / vector : count;
    // Grow the team until rows fit in registers and the device is full.
    int64_t team = 1, maxTeam = across ? std::max<int64_t>(invocations / 8, 1)
                                       : invocations;
    while (team < maxTeam && 2 * team <= items &&
           ((!across && (team < 8 || items > 4 * team)) ||
            slots * team < target.computeUnits * invocations * 2))
      team *= 2;
    bool isShort =
        length <= 9 || (across && team == 1) || (length <= 32 && across);
    bool isMap = rows.op->hasTrait<trait::Indexable>();
    rule = llvm::formatv(isMap && isShort
                             ? "one invocation can take a row of {0} elements"
                             : "invocations must share rows of {0} elements",
                         length);
    if (isMap)
      offerMap(isShort ? 0 : 2);
    offer(
        kRowReduce, 1,
        RowReduceScheduleAttr::get(context, invocations, team, vector, across));
    for (int64_t other = 1; other <= std::min(invocations, items); other *= 2)
      offer(kRowReduce, 1 + kSecondChoice,
            RowReduceScheduleAttr::get(context, invocations, other, vector,
                                       across));
  }

  void offerSmallBatch(const Product &product) {
    auto schedule = SmallBatchScheduleAttr::get(
        context, invocations, getVectorWidth(product.divisors.n, 4));
    offer(kSmallBatch, costs->estimate(schedule), schedule);
  }

  void offerGemv(const Product &product) {
    bool alongN = !product.rhsAlongK;
    int64_t perChunk =
        std::min<int64_t>(128 / product.rhsBits, target.maxAccumulators / 4);
    int64_t vector = getVectorWidth(product.divisors.k, alongN ? 4 : perChunk);
    int64_t rows =
        std::min<int64_t>(product.sizes.m, target.maxAccumulators / 16 + 1);
    rows = llvm::divideCeilSigned(
        product.sizes.m, llvm::divideCeilSigned(product.sizes.m, rows));
    int64_t widest = alongN ? getVectorWidth(product.divisors.n, perChunk)
                            : target.maxAccumulators / 32;
    int64_t narrowest =
        std::max<int64_t>(alongN ? widest / 2 : 1, product.groupedColumns);
    for (int64_t size : {invocations / 2, invocations})
      for (int64_t columns = narrowest; columns <= std::max(widest, narrowest);
           columns *= 2)
        for (int64_t team = 1; team <= size; team *= 2)
          if (auto schedule = GemvScheduleAttr::get(context, size, team, rows,
                                                    columns, vector, alongN);
              !isRefused(kGemv, findFault(schedule, product, target)))
            offer(kGemv, costs->estimate(schedule), schedule);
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

  void offerRegisterTiles(const Product &product) {
    for (MNK workers :
         {MNK{16, 16}, MNK{8, 16}, MNK{16, 8}, MNK{8, 8}, MNK{4, 8}})
      for (MNK share : {MNK{8, 16}, MNK{16, 8}, MNK{8, 12}, MNK{8, 8},
                        MNK{4, 8}, MNK{8, 4}, MNK{4, 4}})
        for (int64_t depth : {4, 8, 16, 32})
          offerSplits(
              kRegisterTile,
              {{},
               workers * share * MNK{1, 1, depth * product.getTermsPerWord()},
               workers},
              product);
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
    SmallVector<MNK> shares =
        combine({1, 2, 3, 4, 5, 6, 7, 8}, {1, 2, 3, 4}, {1, 2, 3, 4, 6, 8, 16});
    for (MNK workers : combine({1, 2, 4}, {1, 2, 4, 8}, {1, 2, 4, 8, 16})) {
      if (workers.volume() > 16)
        continue;
      for (MNK share : shares) {
        MNK tile = fragment * workers * share, least = fragment * workers;
        MNK excess = {tile.m - product.sizes.m, tile.n - product.sizes.n,
                      tile.k - product.sizes.k};
        // A tile that a smaller one covers as well is of no use.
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
        offerSplits(kStagedMatrix, {fragment, tile, workers}, product);
        if (mayPack)
          offerSplits(kPackedMatrix, {fragment, tile, workers, /*packed=*/true},
                      product);
      }
    }
  }

  KernelOp kernel;
  MLIRContext *context;
  Dims dims;
  const Target &target;
  const SelectionOptions &options;
  size_t limit;
  /// For schedules that have no reason to want another size.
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
