// Products on cooperative matrices. A workgroup computes one tile of the
// result:
//
//   sums = 0
//   for each step along K:
//     stage the left operand in workgroup memory, and the right unless packed
//     for each tap that shares what was staged (one, without a halo):
//       for each fragment of the step's depth:
//         sums += left fragments x right fragments
//         fetch the packed right fragments that come next
//   epilogue(sums), in registers or through workgroup memory
//
// With subgroups = 1x2x2, one step of a tile divides so:
//
//                     +----+----+
//                     | s0 | s1 |  the right operand
//                     +----+----+
//                     | s2 | s3 |
//   +-------+-------+ +----+----+
//   | s0 s1 | s2 s3 | | s0 | s1 |  sums; s2 and s3 hold the other halves, and
//   +-------+-------+ +----+----+  the epilogue adds them
//    the left operand

#include "FragmentRows.h"
#include "PackedOperand.h"
#include "Stager.h"

namespace mlir::pumice {

/// The epilogue takes this many columns of a subgroup's sums at a time, at
/// most.
constexpr int64_t kMaxSlabColumns = 64;
/// The instructions past which an epilogue gains more from being half as long
/// than it loses by waiting for its loads twice.
constexpr double kLongEpilogue = 700;

namespace {

class MatrixEmitter {
public:
  using Values = KernelBuilder::Values;

  MatrixEmitter(ProductTile &tile, const Tiling &tiling)
      : tile(tile), tiler(tile.tiler), b(tiler.b), tiling(tiling),
        fragment(tiling.fragment), workers(tiling.workers),
        share(tiling.getShare()), subgroup(tiler.getSubgroup()),
        lane(tiler.getLane()),
        row(subgroup / workers.n % workers.m * share.m * fragment.m),
        column(subgroup % workers.n * share.n * fragment.n),
        part(subgroup / (workers.m * workers.n)), slabWidth(getSlabWidth()),
        runs(SumRuns::find(tiler.kernel, tiling, tile.product, tiler.target)),
        loop(tile, tiling, subgroup * tiler.subgroupSize + lane,
             runs ? 0 : workers.volume() * tiling.getSlabChunks(slabWidth)) {}

  void emit() {
    Value zero = kernel::MatrixSplatOp::create(
        b,
        getType(fragment.m, fragment.n, getSumType(),
                kernel::Role::Accumulator),
        APFloat(0.));
    Values initial(share.m * share.n, zero);
    if (tiling.packed) {
      packed.emplace(tile, tiling, getRhsType(), column,
                     part * share.k * fragment.k, lane);
      initial.append(packed->fetch(0));
    }
    // A small tile has registers to spare and little work to hide latency, so
    // it starts the epilogue's loads before the main loop.
    if (!runs && tile.product.sizes.m > 1 && getSlabs() * getPasses() <= 2)
      for (int64_t slab = 0; slab < getSlabs(); ++slab)
        prefetchSlab(slab);
    Values sums =
        loop.run(initial, [&](const StepLoop::Step &step, ValueRange carried) {
          return tiling.halo ? multiplyTaps(step, carried)
                             : multiply(step, 0, carried);
        });
    sums.resize(share.m * share.n);
    if (runs)
      finishInRegisters(sums);
    else
      finish(sums);
  }

private:
  kernel::MatrixType getType(int64_t rows, int64_t columns, Type element,
                             kernel::Role role) {
    return b.getType<kernel::MatrixType>(rows, columns, element, role);
  }

  kernel::MatrixType getRhsType() {
    return getType(fragment.k, fragment.n, tile.product.element,
                   kernel::Role::Rhs);
  }

  Type getSumType() {
    MatrixShape narrow{static_cast<uint32_t>(fragment.m),
                       static_cast<uint32_t>(fragment.n),
                       static_cast<uint32_t>(fragment.k), "f16", "f16"};
    bool inF16 = MatmulOp(tile.product.op).getAccumulateF16() &&
                 tile.product.element.isF16() &&
                 llvm::is_contained(tiler.target.matrices, narrow);
    return inF16 ? b.getF16Type() : tile.product.getSumType();
  }

  /// How many fragments of sums pass through workgroup memory at a time.
  int64_t getSlabWidth() const {
    int64_t width =
        std::clamp<int64_t>(kMaxSlabColumns / fragment.n, 1, share.n);
    while (share.n % width != 0 ||
           workers.volume() * tiling.getSlabChunks(width) * kChunkBytes >
               tiler.target.sharedMemoryBytes)
      --width;
    return width;
  }

  /// Multiplies one staged tile for each tap of a halo. The packed operand
  /// holds all steps of one tap, and then those of the next.
  Values multiplyTaps(StepLoop::Step step, ValueRange carried) {
    const Taps &taps = *tile.product.taps;
    Index number = step.number;
    int64_t budget = tiler.target.maxAccumulators;
    return b.loop(
        taps.count, carried,
        [&](const Index &tap, ValueRange sums) {
          step.next = (tap + 1) % taps.count * loop.steps + number +
                      (tap + 1) / taps.count;
          return multiply(step, tap * taps.dilation, sums);
        },
        budget * budget / 128 / share.volume());
  }

  /// `carried` is the sums, then what was prefetched of a packed operand. The
  /// left operand starts `down` rows into what is staged.
  Values multiply(const StepLoop::Step &step, const Index &down,
                  Values carried) {
    auto lhsType = getType(fragment.m, fragment.k, tile.product.element,
                           kernel::Role::Lhs);
    MutableArrayRef<Value> prefetched =
        MutableArrayRef(carried).drop_front(share.m * share.n);
    for (int64_t position = 0; position < share.k; ++position) {
      Index k = (part * share.k + position) * fragment.k;
      Values rhs = packed ? packed->take(prefetched, position) : Values();
      for (int64_t j = 0; !packed && j < share.n; ++j)
        rhs.push_back(loop.stagers[1].loadFragment(getRhsType(), step.rhs,
                                                   column + j * fragment.n, k));
      for (int64_t i = 0; i < share.m; ++i) {
        Value lhs = loop.stagers[0].loadFragment(
            lhsType, step.lhs, down + row + i * fragment.m, k);
        for (int64_t j = 0; j < share.n; ++j) {
          Value &sum = carried[i * share.n + j];
          sum = kernel::MultiplyAddOp::create(b, lhs, rhs[j], sum);
        }
      }
      if (packed && step.next)
        packed->refill(prefetched, position, *step.next);
    }
    return carried;
  }

  /// A device fetches code slowly the first time that it runs, so a long
  /// epilogue is a loop over the two halves of the subgroup's rows. Registers
  /// cannot be indexed, so the second half's sums move into those of the first.
  void finishInRegisters(ArrayRef<Value> sums) {
    double instructions = (tile.product.epilogueOps + 2) * std::ssize(sums) *
                          fragment.m * fragment.n / tiler.target.subgroupSize;
    int64_t bands = instructions > kLongEpilogue ? share.m / 2 : 0,
            half = bands * share.n;
    if (bands > 0) {
      // What all rows share, such as a bias, is loaded before the loop.
      for (const OwnRun &run : listOwnRuns(row, sums.take_front(share.n)))
        tiler.emitter.prefetchEpilogue(tile.product.op->getResult(0),
                                       run.index);
      b.loop(2, sums.take_front(half), [&](const Index &trip, ValueRange own) {
        finishRows(row + trip * bands * fragment.m, Values(own));
        return Values(sums.slice(half, half));
      });
    }
    finishRows(row + 2 * bands * fragment.m, sums.drop_front(2 * half));
  }

  /// Sums of one row that this lane holds, and can store together.
  struct OwnRun {
    Indices index;
    Vector sums;
    SmallVector<Below, 2> exists;
  };

  /// `sums` are whole rows of fragments, from the tile's row `top` down.
  std::vector<OwnRun> listOwnRuns(const Index &top, ArrayRef<Value> sums) {
    FragmentRows view(tiler, fragment, tile.product.element, {}, 0, 0);
    SmallVector<int64_t> columns = view.layout.getColumns(runs->span);
    Index offsets = view.corner.column,
          component = b.space.getComponent(runs->width);
    for (int64_t bit = 1; bit < runs->width; bit *= 2)
      offsets = offsets + component / bit % 2 * columns[bit];

    std::vector<OwnRun> all;
    for (int64_t i = 0; i * share.n < std::ssize(sums); ++i)
      for (auto [offset, vector] :
           llvm::zip(view.layout.getRows(),
                     view.read(sums.slice(i * share.n, share.n))))
        for (int64_t block = 0; block * runs->width < vector.size(); ++block) {
          Index down = top + i * fragment.m + view.corner.row + offset,
                across = column + block * runs->span;
          all.push_back({tile.locateInBlock(down, across, runs->span, offsets),
                         vector.slice(block * runs->width, runs->width),
                         {{tile.firstRow + down, tile.m},
                          {tile.firstColumn + across, tile.n}}});
        }
    return all;
  }

  void finishRows(const Index &top, ArrayRef<Value> sums) {
    std::vector<OwnRun> all = listOwnRuns(top, sums);
    // Start the epilogue's loads a few runs early, so that they overlap.
    size_t ahead = std::max(1U, tiler.target.maxAccumulators / 16),
           prefetched = 0;
    Value anchor = tile.product.op->getResult(0);
    for (auto [number, own] : llvm::enumerate(all)) {
      for (; prefetched < std::min(all.size(), number + ahead); ++prefetched)
        tiler.emitter.prefetchEpilogue(anchor, all[prefetched].index);
      tile.stores.add(anchor, own.index, own.sums, own.exists);
      if (number % 2 == 1 || number + 1 == all.size())
        tile.stores.flush();
    }
  }

  /// Runs the epilogue without knowing the lane layout. The sums pass through
  /// workgroup memory a slab at a time, and each invocation reads back runs of
  /// a row, so it knows their positions and can store whole chunks.
  void finish(ArrayRef<Value> sums) {
    int64_t slabs = getSlabs(), passes = getPasses();
    int64_t limit = tiler.target.maxAccumulators / 32;
    int64_t together = passes <= limit ? passes : getVectorWidth(passes, limit);
    // Start the epilogue's loads a few slabs early, so that they overlap.
    int64_t ahead =
        together == passes
            ? std::max<int64_t>(1, tiler.target.maxAccumulators / 16 / passes)
            : 0;
    for (int64_t slab = 0, prefetched = 0; slab < slabs; ++slab) {
      for (; ahead > 0 && prefetched < std::min(slabs, slab + ahead);
           ++prefetched)
        prefetchSlab(prefetched);
      storeSlab(sums.slice(slab * slabWidth, slabWidth), slab == 0);
      b.loop(passes / together, {}, [&](const Index &trip, ValueRange) {
        for (int64_t pass = 0; pass < together; ++pass) {
          Run run = locateRun(slab, trip * together + pass);
          tile.finish(run.row, run.column, addParts(run), run.exists);
        }
        tile.stores.flush();
        return Values();
      });
    }
  }

  void prefetchSlab(int64_t slab) {
    for (int64_t pass = 0; pass < getPasses(); ++pass) {
      Run run = locateRun(slab, pass);
      tile.prefetch(run.row, run.column, getRunWidth());
    }
  }

  int64_t getSlabs() const { return share.m * share.n / slabWidth; }
  int64_t getSumsPerChunk() { return getElementsPerChunk(getSumType()); }
  int64_t getSlabStride() {
    return slabWidth * fragment.n / getSumsPerChunk() + 1;
  }
  int64_t getRunWidth() {
    return std::max(getSumsPerChunk() / 4,
                    getVectorWidth(tile.product.divisors.n,
                                   getResultsPerChunk(tiler.kernel)));
  }
  int64_t getRuns() {
    return std::min(fragment.m, tile.product.sizes.m) * slabWidth * fragment.n /
           getRunWidth();
  }
  /// The subgroups that split K share the runs of their common slab.
  int64_t getPasses() {
    return llvm::divideCeilSigned(getRuns(), workers.k * tiler.subgroupSize);
  }

  struct Run {
    /// `down` and `across` are within the slab; the others, within the tile.
    Index down, across, row, column;
    Below exists;
  };

  Run locateRun(int64_t slab, const Index &pass) {
    Index number = (pass * workers.k + part) * tiler.subgroupSize + lane;
    Index first = clamp(number, getRuns()) * getRunWidth();
    int64_t columns = slabWidth * fragment.n, corner = slab * slabWidth;
    Index down = first / columns, across = first % columns;
    return {down,
            across,
            row + corner / share.n * fragment.m + down,
            column + corner % share.n * fragment.n + across,
            {number, getRuns()}};
  }

  void storeSlab(ArrayRef<Value> sums, bool isFirst) {
    auto scope =
        workers.k > 1 ? kernel::Scope::Workgroup : kernel::Scope::Subgroup;
    // The first slab overwrites operands that other subgroups may be reading.
    b.barrier(isFirst ? kernel::Scope::Workgroup : scope);
    Index start = subgroup * tiling.getSlabChunks(slabWidth);
    for (auto [number, sum] : llvm::enumerate(sums))
      kernel::MatrixStoreOp::create(
          b, sum, loop.shared,
          b.emit(start + number * fragment.n / getSumsPerChunk()),
          getSlabStride());
    b.barrier(scope);
  }

  Vector addParts(const Run &run) {
    int64_t team = workers.m * workers.n;
    Vector total;
    for (int64_t other = 0; other < workers.k; ++other) {
      Index slab =
          (other * team + subgroup % team) * tiling.getSlabChunks(slabWidth);
      Vector partial = readSums(slab + run.down * getSlabStride(), run.across);
      total = other == 0 ? partial : combine(Reduction::Sum, total, partial);
    }
    return total;
  }

  Vector readSums(const Index &line, const Index &first) {
    int64_t width = getRunWidth(), perChunk = getSumsPerChunk();
    int64_t step = width >= perChunk ? perChunk : perChunk / 4;
    Values scalars;
    for (int64_t i = 0; i < width; i += step) {
      Index chunk = line + (first + i) / perChunk;
      Value words = step == perChunk
                        ? b.read(loop.shared, chunk)
                        : kernel::ReadOp::create(
                              b, b.getI32Type(), loop.shared, b.emit(chunk),
                              b.emit((first + i) % perChunk / step));
      llvm::append_range(scalars,
                         b.fromWords(words, getSumType(), step).getScalars());
    }
    return {b, scalars};
  }

  ProductTile &tile;
  Tiler &tiler;
  KernelBuilder &b;
  const Tiling &tiling;
  MNK fragment, workers, share;
  Index subgroup, lane;
  /// The subgroup's corner within the tile, and which part of K it takes.
  Index row, column, part;
  int64_t slabWidth;
  std::optional<SumRuns> runs;
  StepLoop loop;
  std::optional<PackedOperand> packed;
};

} // namespace

void emitMatrix(Tiler &tiler, const Tiling &tiling) {
  ProductTile::launch(
      tiler, Product(tiler.kernel), tiling.tile.m, tiling.tile.n,
      tiling.getInvocations(tiler.target),
      [&](ProductTile &tile) { MatrixEmitter(tile, tiling).emit(); });
}

} // namespace mlir::pumice
