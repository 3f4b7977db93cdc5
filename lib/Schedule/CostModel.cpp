// A tiled product is modelled as waves of workgroups, as many to a compute unit
// as its registers and memory hold. A wave takes the longer of its traffic and
// its latency; traffic is whichever of arithmetic, workgroup memory and the
// cache is slowest. Each "longer of" is a smooth maximum, since they overlap
// only in part.

#include "CostModel.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::pumice {

CostModel::CostModel(KernelOp kernel, const Product &product,
                     const Target &target)
    : rates(target), product(product), target(target),
      elementBytes(getElementBytes(product.element)),
      rhsBytes(static_cast<double>(product.matrices) * product.sizes.k *
               product.sizes.n * product.rhsBits / 8),
      coldWeights(product.rhsAtRest && rhsBytes > rates.coldWeightBytes),
      finishesInNorm(canFinishInNorm(kernel, target)),
      hasPrologue(kernel.getPrologue()) {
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

  Dims dims(kernel);
  SmallVector<Value> moved(kernel.getInputs());
  // Of a cache that is written in place, only the new part moves.
  for (auto [number, result] : llvm::enumerate(kernel.getYielded())) {
    auto scatter = result.getDefiningOp<ScatterOp>();
    if (OpOperand *cache = kernel.getOverwritten(number); cache && scatter)
      llvm::erase(moved, cache->get());
    moved.push_back(scatter ? scatter.getUpdates() : kernel.getResult(number));
  }
  double activations = 0;
  for (Value tensor : moved) {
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
                (activations > rates.cachedBytes ? activations : 0);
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
  double passes =
      group.lhsPasses * (product.computesLhs ? 2 : 1) + group.rhsPasses;
  if (!tiling.usesMatrices())
    return 40 + (tiling.inHalves ? 2 : 1.3) * sums + 5 * passes;
  MNK fragment = tiling.fragment;
  double lanes = countPackedLanes(fragment.k, fragment.n, target),
         lineWords = fragment.k * elementBytes / 4 / lanes;
  double packed =
      tiling.packed
          ? group.rhsBytes / 4 / (tiling.workers.n * tiling.workers.k * lanes)
          : 0;
  // The driver loads fragments early. Those of a single row take less room.
  double each = fragment.m * lineWords * (product.sizes.m == 1 ? 0.5 : 1.75);
  double fragments =
      2 * fragment.n * lineWords * share.n +
      (group.steps > 1 ? each * std::min<int64_t>(share.m * share.k, 8) : 0);
  // A product of bytes spills sooner if its epilogue does more than one
  // scaling. The margin of a target that forbids spills covers that.
  bool scalesBytes = product.element.isInteger() && product.epilogueOps > 6 &&
                     target.registers == 0;
  return 5 + 0.9 * sums + 4 * passes + packed + fragments +
         (windowed ? 1.5 * group.lhsPasses * lhsLoads : 0) +
         (scalesBytes ? rates.byteRegisters : 0);
}

double CostModel::estimateStep(const Tiling &tiling,
                               const Workgroup &group) const {
  const TileRates &own = getRates(tiling);
  MNK tile = tiling.tile, share = tiling.getShare();
  // On bytes, a matrix instruction does twice the work, and a scalar one 4x.
  double perWord = tiling.getTermsPerWord(product);
  double speedup = tiling.usesMatrices() ? 2 / elementBytes : perWord;
  // Each run of halves takes four more instructions to join its sum.
  if (tiling.inHalves)
    speedup /= 1 + 4. / std::min(share.k / 2, Tiling::kHalvesRun);
  double taps = tiling.countTaps(product);
  double multiplying = 2. * tile.volume() * taps / own.flops / speedup;

  double reads =
      !tiling.usesMatrices()
          ? 2 * rates.issueWidth * share.k / perWord * (share.m + share.n)
          : elementBytes * tiling.fragment.k * share.k *
                (product.sizes.m == 1 ? 0.25 : 1) *
                (share.m * tiling.fragment.m +
                 (tiling.packed ? 0 : share.n * tiling.fragment.n));
  double rhsTraffic = tiling.packed
                          ? group.rhsBytes * tiling.workers.m
                          : own.staging * tile.n * tile.k * elementBytes;
  double sharing = (own.staging * group.lhsBytes +
                    taps * (rhsTraffic + group.subgroups * reads)) /
                   own.sharedBytes;

  // Subgroups in a column each load a packed operand for themselves.
  double repeats =
      tiling.packed ? rates.packedRepeats * (tiling.workers.m - 1) : 0;
  double fetching =
      (group.lhsBytes * (tile.k * elementBytes < 128 ? 1 + own.shortLines : 1) +
       taps * group.rhsBytes * (1 + repeats)) /
      own.cacheBytes;

  int64_t lineChunks = tile.k / tiling.getStagedPerChunk(product);
  bool uneven = static_cast<int64_t>(group.invocations) % lineChunks != 0;
  double window = windowed ? (tiling.halo ? rates.haloChunk : own.windowChunk) +
                                 (uneven ? own.unevenChunk : 0)
                           : 0;
  double addressing = group.lhsPasses * lhsLoads * (own.chunk + window) +
                      group.rhsPasses * own.chunk;
  // Codes come in short lines, each of which a step may use only in part.
  if (product.groupSize != 0)
    addressing += !tiling.usesMatrices()
                      ? own.decode * tile.n * (tile.k + 64) / group.invocations
                      : share.n * (share.k * (tiling.packed ? rates.packedDecode
                                                            : own.decode) +
                                   rates.scaleLoad * up(share.k, 8));
  return own.barrier +
         longerOf({multiplying, sharing, fetching,
                   addressing * group.subgroups / rates.unitSchedulers});
}

double CostModel::estimateEpilogue(const Tiling &tiling,
                                   const Workgroup &group) const {
  const TileRates &own = getRates(tiling);
  bool isPartial = tiling.splitK > 1;
  double arithmetic =
      (tiling.inRegisters ? rates.registerSum : tiling.workers.k * own.sum) +
      (isPartial ? 0 : 0.1 * product.epilogueOps);
  // A subgroup that is one fragment wide writes only parts of lines.
  bool isNarrow = tiling.usesMatrices() && tiling.getShare().n == 1;
  double bytes =
      (isPartial ? 4 : epilogueBytes) * (isNarrow ? rates.narrowStores : 1);
  if (tiling.inRegisters && !isNarrow && tiling.getShare().n % 2 != 0)
    bytes *= rates.registerHalfStores;
  return own.launch +
         group.rows * tiling.tile.n *
             (arithmetic / rates.unitLanes + bytes / own.storeBytes);
}

double CostModel::estimate(const Tiling &tiling) const {
  const TileRates &own = getRates(tiling);
  MNK tile = tiling.tile, sizes = product.sizes;
  double perChunk = tiling.getStagedPerChunk(product), halo = 0;
  if (const std::optional<Taps> &taps = product.taps; taps && tiling.halo) {
    sizes = {taps->rows, sizes.n, taps->depth};
    halo = taps->getHalo();
  }
  Workgroup group{};
  group.invocations = tiling.getInvocations(target);
  group.subgroups = group.invocations / rates.issueWidth;
  group.rows = std::min(tile.m, sizes.m);
  group.steps = up(sizes.k, tile.k * tiling.splitK);
  group.lhsBytes = (group.rows + halo) * tile.k * elementBytes;
  group.rhsBytes = tile.n * tile.k * product.rhsBits / 8.;
  group.lhsPasses =
      up((group.rows + halo) * tile.k / perChunk, group.invocations);
  group.rhsPasses =
      tiling.packed ? 0 : up(tile.n * tile.k / perChunk, group.invocations);

  double budget = target.maxAccumulators,
         registers = countRegisters(tiling, group);
  double limit = getRegisterLimit(target, rates, group.invocations);
  // Without `registers`, a few spills are weighed below, and not forbidden.
  double margin = target.registers == 0
                      ? -30
                      : kMatrixRegisterMargin * tiling.usesMatrices() +
                            kHaloRegisterMargin * tiling.halo;
  double unrolled =
      tiling.getShare().volume() *
      (tiling.usesMatrices() ? 128 : 8 / tiling.getTermsPerWord(product));
  if (tile.m * tile.n * tiling.workers.k > budget * group.invocations ||
      registers + margin > limit || unrolled > budget * budget ||
      group.lhsPasses + group.rhsPasses > budget / 8)
    return HUGE_VAL;

  double results = static_cast<double>(product.batches) * sizes.m * sizes.n;
  double workgroups = product.batches * up(sizes.m, tile.m) *
                      up(sizes.n, tile.n) * tiling.splitK;
  double perUnit = up(workgroups, target.computeUnits);
  double slabs =
      tiling.usesMatrices() && !tiling.inRegisters
          ? tiling.workers.volume() *
                tiling.getSlabChunks(std::min<int64_t>(tiling.getShare().n, 4))
          : 0;
  double chunks = std::max<double>(tiling.getStageChunks(product) *
                                       tiling.getStageCount(product, target),
                                   slabs);
  // Each scheduler has its own registers, and holds whole subgroups.
  double subgroupsThatFit =
      rates.unitSchedulers *
      std::floor(rates.unitRegisters / rates.unitSchedulers /
                 (std::min(registers + 16, limit) * rates.issueWidth));
  double resident = std::max(
      1., std::floor(std::min(
              {subgroupsThatFit / group.subgroups,
               rates.unitInvocations / group.invocations,
               rates.unitSharedBytes / (chunks * kChunkBytes + kSharedOverhead),
               perUnit})));

  double step = estimateStep(tiling, group),
         epilogue = estimateEpilogue(tiling, group);
  double latency = (own.latency + (coldWeights ? own.coldLatency : 0)) *
                   (1 + rates.tapLatency * (tiling.countTaps(product) - 1));
  auto wave = [&](double groups) {
    double load = countOnScheduler(groups * group.subgroups,
                                   rates.busiestScheduler, rates) *
                  rates.unitSchedulers;
    double idle =
        groups == 1 && product.element.isInteger() ? rates.byteLoneEpilogue : 0;
    return longerOf({(load + own.stalls) / group.subgroups *
                         (group.steps * step + epilogue * (1 + idle)),
                     group.steps * longerOf({latency, step}) + epilogue +
                         (hasPrologue ? rates.prologueCycles : 0)});
  };
  double rest = std::fmod(perUnit, resident);
  double cycles = (std::floor(perUnit / resident) * wave(resident) +
                   (rest > 0 ? wave(rest) : 0)) *
                  (1 + own.spill * std::max(0., registers + 15 - limit));
  double memory = rates.memoryBytesPerCycle * target.computeUnits;
  // Memory reaches its full rate only if every compute unit has work.
  double imbalance = std::pow(perUnit * target.computeUnits / workgroups, 0.1);
  double padding = group.steps * tile.k * tiling.splitK / sizes.k;
  cycles = longerOf({cycles, memoryBytes / memory * imbalance * padding});
  // A last step that is partly empty puts a guard on the loads of every step.
  if (group.steps > 1 && sizes.k % (tile.k * tiling.splitK) != 0)
    cycles *= 1.1;

  // Halves leave few registers, and a lone workgroup idles at its barriers.
  if (tiling.inHalves && resident == 1)
    cycles *= 1.08;

  // When many subgroups share one quantized row, they all wait for memory and
  // then all decode, so the two do not overlap.
  if (product.groupSize != 0 && sizes.m == 1 && tiling.workers.k > 8)
    cycles *= 1.06;

  if (tiling.splitK > 1)
    cycles +=
        (finishesInNorm ? rates.splitInNormDispatches : rates.splitDispatches) *
            rates.dispatchCycles +
        8 * results * tiling.splitK / memory;
  if (tiling.packed && !product.rhsAtRest)
    cycles +=
        rates.packDispatches * rates.dispatchCycles + 2 * rhsBytes / memory;
  return rates.dispatchCycles + cycles;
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
  double perWeight = schedule.getInIntegers()
                         ? rates.gemvDot * rows + 1
                         : rows + (product.groupSize ? 4 : 1);
  double perInput =
      lhsLoads + (schedule.getInIntegers() ? rates.gemvFixing : 0);
  double arithmetic =
      depth * (columns * perWeight + rows * perInput) / rates.gemvArithmetic /
          product.getTermsPerWord() +
      invocations * rows * columns * std::log2(team) / rates.gemvExchanges;
  // Columns of codes take so many registers that their loads overlap little.
  double waits = product.groupSize ? 1 + rates.gemvCodeWaits * columns : 1;
  double waiting = up(invocations, rates.unitInvocations / 2) *
                   (trips * waits + 1) * rates.gemvLatency;
  double memory =
      coldWeights ? bytes / up(sizes.m, rows) / rates.memoryBytesPerCycle : 0;
  double bias = sizes.m > rows ? rates.gemvManyRowsBias : rates.gemvBias;
  return rates.dispatchCycles +
         bias *
             longerOf({std::hypot(bytes / rates.gemvBytes, arithmetic, waiting),
                       memory});
}

double CostModel::estimate(SmallBatchScheduleAttr schedule) const {
  MNK sizes = product.sizes;
  double vector = schedule.getVector();
  double invocations =
      up(product.batches * sizes.m * sizes.n / vector, target.computeUnits);
  double traffic = invocations * sizes.k * (1 + vector) /
                   rates.smallBatchLoads * (product.rhsAlongK ? 4 : 1);
  // Lanes that take different rows read different lines of the left operand.
  if (product.lhsAlongK)
    traffic +=
        invocations * sizes.k * vector / (2. * std::max<int64_t>(sizes.n, 1));
  double waiting = up(invocations, rates.unitInvocations) *
                   (up(sizes.k, 8) + 1) * rates.scalar.latency;
  return rates.dispatchCycles + std::hypot(traffic, waiting);
}

} // namespace mlir::pumice
