// A tiled product is modelled as waves of workgroups, as many to a compute unit
// as its registers and memory hold. A wave takes the longer of its traffic and
// its latency; traffic is whichever of arithmetic, workgroup memory and the
// cache is slowest. Each "longer of" is a smooth maximum, since they overlap
// only in part.
//
// The rates are fitted to some 9,000 timings of 110 shapes on an H100, taken
// with `pumice tune`. They stand for effects, and are not the hardware's own.

#include "CostModel.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::pumice {

namespace {
struct Rates {
  /// For each cycle of a compute unit.
  double flops, sharedBytes, cacheBytes, storeBytes;
  /// What staging a byte costs, in bytes read from workgroup memory.
  double staging;
  /// Cycles of a subgroup to fetch and stage a chunk in each lane; more from
  /// windows, and more again if its lanes' positions along K differ by pass.
  double chunk, windowChunk, unevenChunk;
  /// Cycles of a step that has nothing to overlap with; more for cold weights.
  double latency, coldLatency;
  /// Cycles to start a workgroup, to end a step, and to pass one sum to the
  /// epilogue.
  double launch, barrier, sum;
  /// Extra traffic when a row's step is shorter than a cache line.
  double shortLines;
  /// With n subgroups on a compute unit, traffic takes 1 + this / n as long.
  double stalls;
  /// The slowdown for each register beyond the limit.
  double spill;
};
} // namespace

constexpr Rates kMatrixRates = {.flops = 3200,
                                .sharedBytes = 242,
                                .cacheBytes = 58,
                                .storeBytes = 117,
                                .staging = 9,
                                .chunk = 27,
                                .windowChunk = 107,
                                .unevenChunk = 35,
                                .latency = 2020,
                                .coldLatency = 127,
                                .launch = 5,
                                .barrier = 0,
                                .sum = 16,
                                .shortLines = 1.7,
                                .stalls = 4,
                                .spill = 0.0054};
constexpr Rates kScalarRates = {.flops = 256,
                                .sharedBytes = 99,
                                .cacheBytes = 90,
                                .storeBytes = 122,
                                .staging = 6.8,
                                .chunk = 68,
                                .windowChunk = 4,
                                .unevenChunk = 15,
                                .latency = 1180,
                                .coldLatency = 20,
                                .launch = 460,
                                .barrier = 80,
                                .sum = 2.7,
                                .shortLines = 0.65,
                                .stalls = 2.3,
                                .spill = 0.026};

// A compute unit.
constexpr double kRegisters = 65536, kInvocations = 2048, kLanes = 128,
                 kSchedulers = 4;
/// Timings show far less workgroup memory in use than the hardware has.
constexpr double kSharedBytes = 64 << 10, kSharedOverhead = 1 << 10;
constexpr double kMemoryBytesPerCycle = 12.5;
constexpr double kDispatchCycles = 3700, kPrologueCycles = 1500;
constexpr double kColdWeightBytes = 6 << 20, kCachedBytes = 32 << 20;

static const Rates &getRates(const Tiling &tiling) {
  return tiling.usesMatrices() ? kMatrixRates : kScalarRates;
}

static double up(double a, double b) { return std::ceil(a / b); }
static double longerOf(std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times)
    sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

CostModel::CostModel(KernelOp kernel, const Product &product,
                     const Target &target)
    : product(product), target(target),
      elementBytes(getElementBytes(product.element)),
      rhsBytes(static_cast<double>(product.batches) * product.sizes.k *
               product.sizes.n * product.rhsBits / 8),
      coldWeights(product.rhsAtRest && rhsBytes > kColdWeightBytes),
      finishesInNorm(canFinishInNorm(kernel, target)),
      prologueCycles(kernel.getPrologue() ? kPrologueCycles : 0) {
  MatmulOp op = product.op;
  if (product.lhsAlongK && product.sizes.volume() * product.batches > 0) {
    int64_t perChunk = getElementsPerChunk(product.element);
    int64_t width = getVectorWidth(product.divisors.k, perChunk),
            parts = perChunk / width;
    lhsLoads = countLoads(kernel, op.getLhs(), op.getLhsKAxis(), width) * parts;
  }
  for (auto windows : kernel.getBody()->getOps<WindowsOp>())
    windowed |= llvm::any_of(windows.getWindow(),
                             [](int64_t size) { return size > 1; });
  for (Operation *next = op->getNextNode(); next; next = next->getNextNode()) {
    auto activation = dyn_cast<ActivationOp>(next);
    if (next->hasTrait<OpTrait::Elementwise>())
      epilogueOps +=
          activation && activation.getKind() != Activation::Relu ? 16 : 1.5;
  }

  Dims dims(kernel);
  double activations = 0;
  for (Value tensor :
       llvm::concat<Value>(kernel.getInputs(), kernel.getResults())) {
    if (isAtRest(tensor))
      continue;
    activations += dims.getMaxBytes(tensor.getType());
    bool isOperand =
        llvm::any_of(ValueRange{op.getLhs(), op.getRhs()}, [&](Value operand) {
          return llvm::is_contained(getOperandsRead(kernel, operand), tensor);
        });
    if (!isOperand)
      epilogueBytes += getElementBytes(getElementTypeOrSelf(tensor));
  }
  memoryBytes = (coldWeights ? rhsBytes : 0) +
                (activations > kCachedBytes ? activations : 0);
}

/// What one workgroup does in one step.
struct CostModel::Workgroup {
  double invocations, subgroups, rows, steps;
  double lhsBytes, rhsBytes;
  /// Chunks that each invocation stages.
  double lhsPasses, rhsPasses;
};

double CostModel::countRegisters(const Tiling &tiling,
                                 const Workgroup &group) const {
  MNK share = tiling.getShare();
  double sums =
      tiling.tile.m * tiling.tile.n * tiling.workers.k / group.invocations;
  double passes = group.lhsPasses + group.rhsPasses;
  if (!tiling.usesMatrices())
    return 40 + 1.3 * sums + 5 * passes;
  double packed =
      tiling.packed ? group.rhsBytes * tiling.workers.m / 4 / group.invocations
                    : 0;
  // The driver loads fragments well ahead of their use; a lone row's are small.
  double each = product.sizes.m == 1 ? 2 : 7;
  double fragments =
      8 * share.n +
      (group.steps > 1 ? each * std::min<int64_t>(share.m * share.k, 8) : 0);
  return 5 + 0.9 * sums + 4 * passes + packed + fragments +
         (windowed ? 1.5 * group.lhsPasses * lhsLoads : 0);
}

double CostModel::estimateStep(const Tiling &tiling,
                               const Workgroup &group) const {
  const Rates &rates = getRates(tiling);
  MNK tile = tiling.tile, share = tiling.getShare();
  double multiplying = 2. * tile.volume() / rates.flops;

  double reads = !tiling.usesMatrices()
                     ? 64. * share.k * (share.m + share.n)
                     : 2. * tiling.fragment.k * share.k *
                           (product.sizes.m == 1 ? 0.25 : 1) *
                           (share.m * tiling.fragment.m +
                            (tiling.packed ? 0 : share.n * tiling.fragment.n));
  double rhsTraffic = tiling.packed
                          ? group.rhsBytes * tiling.workers.m
                          : rates.staging * tile.n * tile.k * elementBytes;
  double sharing =
      (rates.staging * group.lhsBytes + rhsTraffic + group.subgroups * reads) /
      rates.sharedBytes;

  // Subgroups in a column each load a packed operand for themselves.
  double repeats = tiling.packed ? 2.3 * (tiling.workers.m - 1) : 0;
  double fetching =
      (group.lhsBytes *
           (tile.k * elementBytes < 128 ? 1 + rates.shortLines : 1) +
       group.rhsBytes * (1 + repeats)) /
      rates.cacheBytes;

  int64_t lineChunks = tile.k / tiling.getStagedPerChunk();
  bool uneven = static_cast<int64_t>(group.invocations) % lineChunks != 0;
  double window =
      windowed ? rates.windowChunk + (uneven ? rates.unevenChunk : 0) : 0;
  double addressing = group.lhsPasses * lhsLoads * (rates.chunk + window) +
                      group.rhsPasses * rates.chunk;
  if (product.groupSize != 0)
    addressing += !tiling.usesMatrices()
                      ? 19. * share.n * share.k
                      : share.n * (share.k * (tiling.packed ? 38 : 114) +
                                   56 * up(share.k, 8));
  return rates.barrier + longerOf({multiplying, sharing, fetching,
                                   addressing * group.subgroups / kSchedulers});
}

double CostModel::estimateEpilogue(const Tiling &tiling,
                                   const Workgroup &group) const {
  const Rates &rates = getRates(tiling);
  bool isPartial = tiling.splitK > 1;
  double arithmetic =
      tiling.workers.k * rates.sum + (isPartial ? 0 : 0.1 * epilogueOps);
  // A subgroup that is one fragment wide writes only parts of lines.
  bool isNarrow = tiling.usesMatrices() && tiling.getShare().n == 1;
  double bytes = (isPartial ? 4 : epilogueBytes) * (isNarrow ? 25 : 1);
  return rates.launch + group.rows * tiling.tile.n *
                            (arithmetic / kLanes + bytes / rates.storeBytes);
}

double CostModel::estimate(const Tiling &tiling) const {
  const Rates &rates = getRates(tiling);
  MNK tile = tiling.tile, sizes = product.sizes;
  double perChunk = tiling.getStagedPerChunk();
  Workgroup group{};
  group.invocations = tiling.getInvocations(target);
  group.subgroups = group.invocations / 32;
  group.rows = std::min(tile.m, sizes.m);
  group.steps = up(sizes.k, tile.k * tiling.splitK);
  group.lhsBytes = group.rows * tile.k * elementBytes;
  group.rhsBytes = tile.n * tile.k * product.rhsBits / 8.;
  group.lhsPasses = up(group.rows * tile.k / perChunk, group.invocations);
  group.rhsPasses =
      tiling.packed ? 0 : up(tile.n * tile.k / perChunk, group.invocations);

  double budget = target.maxAccumulators,
         registers = countRegisters(tiling, group);
  double limit = std::min(budget + 127, kRegisters / group.invocations);
  double unrolled =
      tiling.getShare().volume() * (tiling.usesMatrices() ? 128 : 8);
  if (tile.m * tile.n * tiling.workers.k > budget * group.invocations ||
      registers > limit + 30 || unrolled > budget * budget ||
      group.lhsPasses + group.rhsPasses > budget / 8)
    return HUGE_VAL;

  double results = static_cast<double>(product.batches) * sizes.m * sizes.n;
  double workgroups = product.batches * up(sizes.m, tile.m) *
                      up(sizes.n, tile.n) * tiling.splitK;
  double perUnit = up(workgroups, target.computeUnits);
  double slabs =
      tiling.usesMatrices()
          ? tiling.workers.volume() *
                tiling.getSlabChunks(std::min<int64_t>(tiling.getShare().n, 4))
          : 0;
  double chunks = std::max<double>(tiling.getStageChunks(product) *
                                       tiling.getStageCount(product, target),
                                   slabs);
  double resident = std::max(
      1.,
      std::floor(std::min(
          {kRegisters / (std::min(registers + 8, limit) * group.invocations),
           kInvocations / group.invocations,
           kSharedBytes / (chunks * kChunkBytes + kSharedOverhead), perUnit})));

  double step = estimateStep(tiling, group),
         epilogue = estimateEpilogue(tiling, group);
  double latency = rates.latency + (coldWeights ? rates.coldLatency : 0);
  auto wave = [&](double groups) {
    return longerOf(
        {(groups + rates.stalls / group.subgroups) *
             (group.steps * step + epilogue),
         group.steps * longerOf({latency, step}) + epilogue + prologueCycles});
  };
  double rest = std::fmod(perUnit, resident);
  double cycles = (std::floor(perUnit / resident) * wave(resident) +
                   (rest > 0 ? wave(rest) : 0)) *
                  (1 + rates.spill * std::max(0., registers + 15 - limit));
  double memory = kMemoryBytesPerCycle * target.computeUnits;
  // Memory reaches its rate only with work for every unit.
  double imbalance = std::pow(perUnit * target.computeUnits / workgroups, 0.1);
  double padding = group.steps * tile.k * tiling.splitK / sizes.k;
  cycles = longerOf({cycles, memoryBytes / memory * imbalance * padding});
  // A last step that is partly empty puts a guard on the loads of every step.
  if (group.steps > 1 && sizes.k % (tile.k * tiling.splitK) != 0)
    cycles *= 1.1;

  // So many subgroups of one row wait for memory, and then decode, in step.
  if (product.groupSize != 0 && sizes.m == 1 && tiling.workers.k > 8)
    cycles *= 1.1;

  if (tiling.splitK > 1)
    cycles += (finishesInNorm ? 0.1 : 0.8) * kDispatchCycles +
              8 * results * tiling.splitK / memory;
  if (tiling.packed && !product.rhsAtRest)
    cycles += 1.3 * kDispatchCycles + 2 * rhsBytes / memory;
  return kDispatchCycles + cycles;
}

double CostModel::estimate(GemvScheduleAttr schedule) const {
  MNK sizes = product.sizes;
  double team = schedule.getKInvocations(), rows = schedule.getRows(),
         columns = schedule.getColumns();
  double vector = schedule.getVector(),
         teams = schedule.getInvocations() / team;
  double workgroups =
      product.batches * up(sizes.m, rows) * up(sizes.n, teams * columns);
  double invocations =
      up(workgroups, target.computeUnits) * schedule.getInvocations();
  double trips = up(sizes.k, team * vector),
         depth = invocations * trips * vector;

  // Neighbouring invocations must read 64 bytes together, or waste the rest.
  double together = (schedule.getAlongN() ? teams * columns : team * vector) *
                    product.rhsBits / 8;
  double bytes =
      depth * columns * product.rhsBits / 8 * std::max(1., 64 / together);
  double arithmetic =
      depth *
          (columns * (rows + (product.groupSize ? 4 : 1)) + rows * lhsLoads) /
          80 +
      invocations * rows * columns * std::log2(team) / 18;
  double waiting = up(invocations, kInvocations / 2) * (trips + 1) * 750;
  double memory =
      coldWeights ? bytes / up(sizes.m, rows) / kMemoryBytesPerCycle : 0;
  // Beyond a few rows, this runs short of the tiled estimates that it meets.
  double bias = sizes.m > rows ? 1.7 : 1.2;
  return kDispatchCycles +
         bias * longerOf({std::hypot(bytes / 30, arithmetic, waiting), memory});
}

double CostModel::estimate(SmallBatchScheduleAttr schedule) const {
  MNK sizes = product.sizes;
  double vector = schedule.getVector();
  double invocations =
      up(product.batches * sizes.m * sizes.n / vector, target.computeUnits);
  double traffic =
      invocations * sizes.k * (1 + vector) / 32 * (product.rhsAlongK ? 4 : 1);
  double waiting = up(invocations, kInvocations) * (up(sizes.k, 8) + 1) *
                   kScalarRates.latency;
  return kDispatchCycles + std::hypot(traffic, waiting);
}

} // namespace mlir::pumice
