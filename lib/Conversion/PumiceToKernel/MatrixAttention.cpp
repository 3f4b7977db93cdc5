// Attention on cooperative matrices. A row is one query of one head, and the
// heads of a group take turns. Each subgroup keeps some rows, and their sums,
// in registers, while the workgroup steps through the group's keys:
//
//   queries = load(the subgroup's rows);  sums = 0;  peak = -max;  total = 0
//   for each step of keys:
//     stage the step's keys and values in workgroup memory, and fetch the next
//     scores  = scale * (queries x keys), masked
//     factor  = exp(peak - new peak), where a row's peak is its largest score
//     weights = exp(scores - new peak)
//     total   = total * factor + sum(weights)
//     sums    = sums * factor + weights x values
//   epilogue(sums / total)
//
// FragmentRows tells each lane which scores it holds. If a head is too deep for
// one subgroup's registers, several take the same rows and a slice of the depth
// each. They add their scores, and then all compute the same weights.

#include "AttentionRows.h"
#include "FragmentRows.h"
#include "Stager.h"

#include "pumice/CodeGen/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace mlir::pumice {

namespace {

/// The order in which a step's keys are staged, which a softmax does not mind.
///
/// A lane holds scores from columns that lie apart, such as 0, 1, 8, 9, 16, 17,
/// 24 and 25. If those columns get neighbouring keys, then one load fetches the
/// mask for all eight.
class KeyOrder {
public:
  /// A load of the mask may take up to `widest` keys.
  KeyOrder(const FragmentRows &view, int64_t step, int64_t widest)
      : first(view.corner.column), offsets(view.layout.getColumns(step)) {
    int64_t width = getVectorWidth(std::ssize(offsets), widest), span = width;
    std::map<int64_t, int64_t> lanes = view.layout.getColumnMasks();
    if (width <= view.layout.getRunWidth() || lanes.empty() ||
        std::max(offsets[width - 1], lanes.rbegin()->first) >=
            width << lanes.size())
      return;
    for (int64_t bit = 1; bit < width; bit *= 2)
      distances.push_back(offsets[bit]);
    first = 0;
    for (int64_t distance : llvm::make_first_range(lanes)) {
      distances.push_back(distance);
      first = first + view.corner.column / distance % 2 * span;
      span *= 2;
    }
    for (int64_t i = 0; i < std::ssize(offsets); ++i)
      offsets[i] = i / width * span + i % width;
  }

  /// The column of the scores that a step's `key` gets.
  Index getColumn(const Index &key) const {
    Index column = key - key % (1 << distances.size());
    for (auto [bit, distance] : llvm::enumerate(distances))
      column = column + key / (1 << bit) % 2 * distance;
    return column;
  }

  /// This lane holds the scores of the keys `first + offsets[i]` of each step.
  Index first;
  SmallVector<int64_t> offsets;

private:
  /// How many columns each low bit of a key's number moves it.
  SmallVector<int64_t> distances;
};

class MatrixAttentionEmitter {
public:
  using Values = KernelBuilder::Values;
  using Rows = FragmentRows::Rows;

  /// What one workgroup computes.
  struct Place {
    Index part, batch, group, firstRow, firstColumn;
  };

  MatrixAttentionEmitter(Tiler &tiler, const Attention &attention,
                         MatrixAttentionScheduleAttr schedule, Place own)
      : tiler(tiler), b(tiler.b), attention(attention), op(attention.op),
        tiles(attention, schedule, tiler.target),
        fragment(schedule.getFragment()), step(schedule.getKeys()),
        place(std::move(own)), rowCount(tiler.size(attention.countRows())),
        subgroup(tiler.getSubgroup()), slices(schedule.getDepthSubgroups()),
        slice(subgroup % slices),
        invocation(subgroup * tiler.subgroupSize + tiler.getLane()),
        shared(tiler.allocateChunks(tiles.chunks)),
        view(tiler, fragment, attention.element, shared, getOwnChunks(subgroup),
             tiles.slabColumns),
        keys(tiler, attention, place.batch, place.group, getFirstQuery(),
             (minimum(place.firstRow + tiles.rows, rowCount) - 1) /
                 attention.headsPerGroup),
        order(view, step,
              op.getMask()
                  ? getVectorWidth(tiler.size(attention.keys).getDivisor(), 8)
                  : 1),
        keyStager(stageKeys(op.getKey(), 0, attention.depth, tiles.depth,
                            tiles.keys)),
        valueStager(stageKeys(op.getValue(), place.firstColumn,
                              attention.valueDepth, tiles.valueDepth,
                              tiles.values)),
        bands(schedule.getRows()) {
    for (auto [i, band] : llvm::enumerate(bands))
      band.firstRow = place.firstRow +
                      (subgroup / slices * bands.size() + i) * fragment.m +
                      view.corner.row;
  }

  void emit() {
    auto fetch = [&](const Index &number) {
      keyStager.fetch(getFirstKey(number));
      valueStager.fetch(getFirstKey(number));
    };
    auto stage = [&](const Index &number) {
      keyStager.stage(getStage(number));
      valueStager.stage(getStage(number) + tiles.keys.chunks);
    };
    if (!isGathered())
      fetch(0);
    for (Band &band : bands) {
      band.queries = loadQueries(band);
      band.sums.assign(tiles.ownValueDepth / fragment.n, getZeros());
      band.softmaxes.assign(view.layout.getRows().size(),
                            OnlineSoftmax::start(b));
    }
    if (isGathered())
      b.when(Below{getFirstKey(0), keys.visible}, [&] {
        fetch(0);
        stage(0);
      });
    else
      stage(0);

    Index steps = keys.countSteps(step, place.part);
    restore(b.loop(steps, save(), [&](const Index &number, ValueRange carried) {
      restore(carried);
      prefetchMask(getFirstKey(number));
      // The last step fetches itself again, which is cheaper than a branch.
      if (steps != 1)
        fetch(clamp(number + 1, steps));
      b.barrier();
      multiplyKeys(getStage(number));
      for (Band &band : bands)
        weigh(band, getFirstKey(number));
      multiplyValues(getStage(number) + tiles.keys.chunks);
      if (steps != 1 && tiles.stages == 1)
        b.barrier();
      if (steps != 1)
        stage(number + 1);
      return save();
    }));
    for (Band &band : bands)
      finish(band);
  }

private:
  /// One fragment's rows of queries.
  struct Band {
    /// The first row that this lane holds elements of.
    Index firstRow;
    /// Matrices side by side. `scores` are those of the current step, and turn
    /// into its weights.
    Values queries, scores, sums;
    /// One for each row that this lane holds, over the keys that it holds.
    SmallVector<OnlineSoftmax> softmaxes;
  };

  Index getFirstQuery() const {
    return place.firstRow / attention.headsPerGroup;
  }
  /// The head and the query that lie `offset` rows into a band.
  std::pair<Index, Index> locate(const Band &band, int64_t offset) const {
    Index row = clamp(band.firstRow + offset, rowCount);
    int64_t heads = attention.headsPerGroup;
    return {place.group * heads + row % heads, row / heads};
  }

  Index getFirstKey(const Index &number) const {
    return (number * attention.parts + place.part) * step;
  }

  /// Where a step's keys lie in workgroup memory.
  Index getStage(const Index &number) const {
    return number % tiles.stages * tiles.stageChunks;
  }

  Index getOwnChunks(const Index &owner) const {
    return tiles.stages * tiles.stageChunks + owner * tiles.ownChunks;
  }

  /// What a step hands to the next.
  Values save() {
    Values carried;
    for (const Band &band : bands) {
      carried.append(band.sums);
      for (const OnlineSoftmax &softmax : band.softmaxes)
        carried.append({softmax.peak[0], softmax.total[0]});
    }
    return carried;
  }
  void restore(ValueRange carried) {
    auto next = carried.begin();
    for (Band &band : bands) {
      for (Value &sum : band.sums)
        sum = *next++;
      for (OnlineSoftmax &softmax : band.softmaxes)
        softmax = {{b, *next++}, {b, *next++}};
    }
  }

  kernel::MatrixType getType(kernel::Role role) {
    using enum kernel::Role;
    return b.getType<kernel::MatrixType>(
        role == Rhs ? fragment.k : fragment.m,
        role == Lhs ? fragment.k : fragment.n,
        role == Accumulator ? b.getF32Type() : attention.element, role);
  }
  Value getZeros() {
    return kernel::MatrixSplatOp::create(b, getType(kernel::Role::Accumulator),
                                         APFloat(0.));
  }

  /// In a paged cache a load waits for its page's number. With each such pair
  /// in a branch of its own, they would all wait for each other.
  bool isGathered() const {
    return !tiler.kernel.getBody()->getOps<GatherOp>().empty();
  }

  /// Keys take the role of K, so that the stager zeroes those past the end.
  Stager stageKeys(Value operand, const Index &firstColumn, int64_t depth,
                   int64_t columns, TileLayout tile) {
    auto read = [this, operand](const Index &column, const Index &key) {
      return keys.read(operand, key, column);
    };
    return {tiler,
            {read, attention.element, firstColumn, depth, keys.visible,
             /*alongK=*/false,
             [this](const Index &key) { return order.getColumn(key); },
             /*repeatsLast=*/isGathered()},
            columns,
            step,
            attention.element,
            tile,
            shared,
            invocation};
  }

  /// Pads the depth with zeros, which cancel whatever the keys hold there.
  Values loadQueries(const Band &band) {
    int64_t width = getVectorWidth(
        attention.depth, std::min<int64_t>(view.layout.getRunWidth(), 8));
    SmallVector<int64_t> columns = view.layout.getColumns(tiles.ownDepth);
    Rows rows;
    for (int64_t row : view.layout.getRows()) {
      Values scalars;
      for (size_t i = 0; i < columns.size(); i += width) {
        Index column = slice * tiles.ownDepth + view.corner.column + columns[i];
        auto [head, query] = locate(band, row);
        Indices index = {place.batch, head, query, tiler.span(column, width)};
        scalars.append(b.guardWithZero(Below{column, attention.depth}, index,
                                       attention.element,
                                       [&](ArrayRef<Index> at) {
                                         return tiler.emitter.valueAt(
                                             op.getQuery(), at);
                                       })
                           .expand(width));
      }
      rows.emplace_back(b, scalars);
    }
    return view.build(getType(kernel::Role::Lhs), rows, tiles.ownDepth);
  }

  void multiplyKeys(const Index &base) {
    for (Band &band : bands)
      band.scores.assign(step / fragment.n, getZeros());
    for (int64_t k = 0; k < tiles.ownDepth / fragment.k; ++k)
      for (int64_t j = 0; j < step / fragment.n; ++j) {
        Value rhs = keyStager.loadFragment(
            getType(kernel::Role::Rhs), base,
            slice * tiles.ownDepth + k * fragment.k, j * fragment.n,
            /*transposed=*/true);
        for (Band &band : bands)
          band.scores[j] = kernel::MultiplyAddOp::create(b, band.queries[k],
                                                         rhs, band.scores[j]);
      }
  }

  /// Adds the products of all slices of the depth. Each subgroup adds them in
  /// the same order, so that all get the same weights.
  Rows addSlices(ArrayRef<Vector> own) {
    Type single = b.getF32Type();
    Values scalars;
    for (const Vector &row : own)
      llvm::append_range(scalars, row.getScalars());
    int64_t chunks = std::ssize(scalars) / 4;
    auto locateChunk = [&](const Index &owner, int64_t chunk) {
      return getOwnChunks(owner) + chunk * tiler.subgroupSize + tiler.getLane();
    };
    // Other lanes may still be reading the products from the slab.
    if (!view.isInRegisters())
      b.barrier(kernel::Scope::Subgroup);
    for (int64_t i = 0; i < chunks; ++i)
      b.write(b.toWords(ArrayRef(scalars).slice(4 * i, 4), single), shared,
              locateChunk(subgroup, i));
    b.barrier();
    for (int64_t i = 0; i < chunks; ++i) {
      Vector sum;
      for (int64_t other = 0; other < slices; ++other) {
        Vector term = b.fromWords(
            b.read(shared, locateChunk(subgroup - slice + other, i)), single,
            4);
        sum = other == 0 ? term : sum + term;
      }
      llvm::copy(sum.getScalars(), &scalars[4 * i]);
    }
    // A slab, or the next band, would overwrite what others are still reading.
    if (tiles.slabChunks != 0 || bands.size() > 1)
      b.barrier();
    Rows rows;
    for (size_t i = 0; i < scalars.size(); i += own.front().size())
      rows.emplace_back(b, ArrayRef(scalars).slice(i, own.front().size()));
    return rows;
  }

  /// Whether to apply the scale later, with the factor that turns exp into
  /// exp2. That needs no mask, and a positive scale to keep the scores' order.
  bool scalesLate() {
    double scale = op.getScale().convertToDouble();
    return !op.getMask() && scale > 0x1p-20 && scale < 0x1p20;
  }

  double getLateScale() {
    return scalesLate() ? op.getScale().convertToDouble() : 1;
  }

  /// The products that this lane holds in a step, for each of its rows.
  SmallVector<AttentionKeys::Pairing, 2> getPairings(const Band &band,
                                                     const Index &firstKey) {
    return llvm::map_to_vector<2>(view.layout.getRows(), [&](int64_t row) {
      auto [head, query] = locate(band, row);
      return AttentionKeys::Pairing{head, query, firstKey + order.first,
                                    order.offsets};
    });
  }

  /// Starts the mask's loads early, so that they overlap with queries x keys.
  void prefetchMask(const Index &firstKey) {
    for (const Band &band : bands)
      for (const AttentionKeys::Pairing &pairing : getPairings(band, firstKey))
        if (op.getMask())
          keys.loadMask(pairing);
  }

  /// Masks and scales this lane's products of a step.
  Rows score(const Band &band, const Index &firstKey) {
    Rows rows = view.read(band.scores);
    if (slices > 1)
      rows = addSlices(rows);
    auto pairings = getPairings(band, firstKey);
    if (!scalesLate())
      for (auto [row, pairing] : llvm::zip(rows, pairings))
        row = keys.scaleAndMask(row, pairing);
    // Only steps on the diagonal, and the last, have keys to hide.
    return b.choose(keys.areAllSeen(getFirstQuery(), firstKey, step), rows,
                    [&] {
                      Rows hidden;
                      for (auto [row, pairing] : llvm::zip(rows, pairings))
                        hidden.push_back(keys.hide(row, pairing));
                      return hidden;
                    });
  }

  /// Turns a step's scores into weights, and rescales the sums to match.
  void weigh(Band &band, const Index &firstKey) {
    double rate = std::numbers::log2e * getLateScale();
    auto decay = [&](const Vector &x) {
      Vector power = apply<math::Exp2Op>(rate * x);
      // Vulkan does not promise exp2(-inf) = 0, but the layout check tests it.
      return view.isInRegisters() ? power : select(rate * x < -150, 0, power);
    };
    Rows factors, weights;
    for (auto [scores, softmax] :
         llvm::zip(score(band, firstKey), band.softmaxes)) {
      factors.push_back(
          softmax.raise(view.reduce(getLargest(scores), larger), decay));
      weights.push_back(softmax.weigh(scores, decay));
    }
    band.scores = view.build(getType(kernel::Role::Lhs), weights, step);
    Value matrix =
        view.build(getType(kernel::Role::Accumulator), factors, fragment.n)
            .front();
    for (Value &sum : band.sums)
      sum = kernel::MatrixCombineOp::create(b, kernel::Combiner::Multiply, sum,
                                            matrix);
  }

  void multiplyValues(const Index &base) {
    for (int64_t k = 0; k < step / fragment.k; ++k)
      for (int64_t j = 0; j < tiles.ownValueDepth / fragment.n; ++j) {
        Value rhs = valueStager.loadFragment(
            getType(kernel::Role::Rhs), base,
            slice * tiles.ownValueDepth + j * fragment.n, k * fragment.k);
        for (Band &band : bands)
          band.sums[j] = kernel::MultiplyAddOp::create(b, band.scores[k], rhs,
                                                       band.sums[j]);
      }
  }

  void finish(const Band &band) {
    int64_t depth = attention.valueDepth,
            width = getVectorWidth(
                depth, std::min<int64_t>(view.layout.getRunWidth(), 8));
    SmallVector<int64_t> columns = view.layout.getColumns(tiles.ownValueDepth);
    PendingStores stores(tiler.emitter);
    for (auto [offset, sums, softmax] : llvm::zip(
             view.layout.getRows(), view.read(band.sums), band.softmaxes)) {
      Vector total = view.reduce(softmax.total, operator+),
             results = sums * emitReciprocalOrZero(total);
      auto [head, query] = locate(band, offset);
      Below exists = {band.firstRow + offset, rowCount};
      Index first =
          place.firstColumn + slice * tiles.ownValueDepth + view.corner.column;
      for (size_t i = 0; i < columns.size(); i += width) {
        Index column = first + columns[i];
        stores.add(
            op,
            keys.locateResult(place.part, head, query,
                              tiler.span(clamp(column, depth, width), width)),
            results.slice(i, width), {exists, {column, depth}});
      }
      if (!op.getParts())
        continue;
      OnlineSoftmax whole = {getLateScale() * softmax.peak, total};
      stores.add(
          op,
          keys.locateResult(place.part, head, query,
                            tiler.span(depth, AttentionOp::kPartColumns)),
          whole.getPartColumns(), {exists, {first, 1}});
    }
    stores.flush();
  }

  Tiler &tiler;
  KernelBuilder &b;
  const Attention &attention;
  AttentionOp op;
  AttentionTiles tiles;
  MNK fragment;
  /// Keys in a step.
  int64_t step;
  Place place;
  Index rowCount, subgroup;
  /// How many subgroups divide the depth, and which of them this one is.
  int64_t slices;
  Index slice, invocation;
  Value shared;
  FragmentRows view;
  AttentionKeys keys;
  KeyOrder order;
  Stager keyStager, valueStager;
  std::vector<Band> bands;
};

} // namespace

void emitMatrixAttention(Tiler &tiler, MatrixAttentionScheduleAttr schedule) {
  KernelBuilder &b = tiler.b;
  Attention attention(tiler.kernel);
  AttentionTiles tiles(attention, schedule, tiler.target);
  AffineExpr count = attention.countRows().ceilDiv(tiles.rows);
  // Later causal queries see more keys, and the longest work should go first.
  bool causal = attention.op.getCausal();
  size_t tileAxis = causal ? 0 : 2;
  Shape order = {attention.batch, attention.groups,
                 b.getAffineConstantExpr(schedule.getValueParts()),
                 b.getAffineConstantExpr(attention.parts)};
  order.insert(order.begin() + tileAxis, count);
  tiler.launch(getProduct(order, b.getContext()),
               schedule.getSubgroups() * tiler.target.subgroupSize,
               [&](const Index &workgroup) {
                 Indices at = b.space.delinearize(workgroup, order);
                 Index tile = at[tileAxis];
                 at.erase(at.begin() + tileAxis);
                 if (causal)
                   tile = maximum(tiler.size(count) - 1 - tile, 0);
                 MatrixAttentionEmitter(tiler, attention, schedule,
                                        {at[3], at[0], at[1], tile * tiles.rows,
                                         at[2] * tiles.valueDepth})
                     .emit();
               });
}

} // namespace mlir::pumice
