// A subgroup keeps a fragment's rows of queries, and their sums, in matrices.
// No lane knows which scores it holds, so each step's pass through the
// subgroup's slab, where a few lanes share each row:
//
//   queries x keys -> slab -> softmax, by rows -> slab -> weights x values

#include "AttentionRows.h"
#include "Stager.h"

#include "pumice/CodeGen/Functions.h"

namespace mlir::pumice {

namespace {

class MatrixAttentionEmitter {
public:
  using Values = KernelBuilder::Values;

  /// `place` is the workgroup's batch, head and tile of queries.
  MatrixAttentionEmitter(Tiler &tiler, const Attention &attention,
                         MatrixAttentionScheduleAttr schedule,
                         const Indices &place)
      : tiler(tiler), b(tiler.b), attention(attention), op(attention.op),
        layout(attention, schedule), fragment(schedule.getFragment()),
        step(schedule.getKeys()),
        tileRows(schedule.getSubgroups() * fragment.m),
        share(step * fragment.m / tiler.target.subgroupSize), batch(place[0]),
        head(place[1]), firstQuery(place[2] * tileRows),
        queries(tiler.size(attention.queries)), subgroup(tiler.getSubgroup()),
        lane(tiler.getLane()), row(lane % fragment.m), part(lane / fragment.m),
        slab(layout.keys.chunks + layout.values.chunks +
             subgroup * layout.slabChunks),
        shared(tiler.allocateChunks(layout.chunks)),
        keys(tiler, attention, batch, head / attention.headsPerGroup,
             minimum(firstQuery + tileRows, queries) - 1),
        keyStager(
            stageKeys(op.getKey(), attention.depth, layout.depth, layout.keys)),
        valueStager(stageKeys(op.getValue(), attention.valueDepth,
                              layout.valueDepth, layout.values)) {}

  void emit() {
    Fetched first = fetch(0);
    Values lhs = loadQueries();
    stage(first);

    OnlineSoftmax start = OnlineSoftmax::start(b);
    Values initial(layout.valueDepth / fragment.n, getZeros());
    initial.append({start.peak[0], start.total[0]});
    Index steps = ceilDiv(keys.visible, step);
    Values last =
        b.loop(steps, initial, [&](const Index &number, ValueRange carried) {
          // Past the last key, a fetch reads nothing.
          Fetched next = steps == 1 ? Fetched() : fetch(number + 1);
          b.barrier();
          Values sums = carried.drop_back(2);
          OnlineSoftmax softmax = getSoftmax(carried);
          Vector scores =
              keys.score(multiplyKeys(lhs), head, clamp(getQuery(), queries),
                         number * step + part * share);
          Vector factor = softmax.raise(shareInRow(getLargest(scores), larger));
          storeWeights(softmax.weigh(scores));
          rescale(sums, factor);
          multiplyValues(sums);
          b.barrier();
          stage(next);
          sums.append({softmax.peak[0], softmax.total[0]});
          return sums;
        });
    finish(ArrayRef(last).drop_back(2), getSoftmax(last).total);
  }

private:
  struct Fetched {
    SmallVector<Vector> keys, values;
  };

  Index getInvocation() const { return subgroup * tiler.subgroupSize + lane; }
  Index getQuery() const { return firstQuery + subgroup * fragment.m + row; }
  OnlineSoftmax getSoftmax(ValueRange carried) {
    return {{b, carried.take_back(2).front()}, {b, carried.back()}};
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

  /// The keys run along a stager's K, so that it zeroes those past the end.
  Stager stageKeys(Value operand, int64_t depth, int64_t padded,
                   TileLayout tile) {
    auto read = [this, operand](const Index &column, const Index &key) {
      return keys.read(operand, key, column);
    };
    return {tiler,
            {read, attention.element, 0, depth, keys.visible, /*alongK=*/false},
            padded,
            step,
            attention.element,
            tile,
            shared,
            getInvocation()};
  }
  Fetched fetch(const Index &number) {
    return {keyStager.fetch(number * step), valueStager.fetch(number * step)};
  }
  void stage(const Fetched &fetched) {
    keyStager.stage(fetched.keys, 0);
    valueStager.stage(fetched.values, layout.keys.chunks);
  }

  Values loadQueries() {
    auto read = [&](const Index &query, const Index &column) {
      return tiler.emitter.valueAt(op.getQuery(), {batch, head, query, column});
    };
    Stager stager(tiler,
                  {read, attention.element, firstQuery, queries,
                   attention.depth, /*alongK=*/true},
                  tileRows, layout.depth, attention.element, layout.queries,
                  shared, getInvocation());
    stager.stage(stager.fetch(0), 0);
    b.barrier();
    Values fragments;
    for (int64_t k = 0; k < layout.depth; k += fragment.k)
      fragments.push_back(stager.loadFragment(getType(kernel::Role::Lhs), 0,
                                              subgroup * fragment.m, k));
    b.barrier();
    return fragments;
  }

  /// Stores f32 matrices side by side in the slab.
  void spill(ArrayRef<Value> matrices) {
    for (auto [number, matrix] : llvm::enumerate(matrices))
      kernel::MatrixStoreOp::create(b, matrix, shared,
                                    b.emit(slab + number * fragment.n / 4),
                                    layout.scores.stride);
    b.barrier(kernel::Scope::Subgroup);
  }
  Vector readSpilled(const Index &line, const Index &column, int64_t width) {
    Values scalars;
    for (int64_t i = 0; i < width; i += 4)
      llvm::append_range(
          scalars,
          b.fromWords(b.read(shared, slab + line * layout.scores.stride +
                                         (column + i) / 4),
                      b.getF32Type(), 4)
              .getScalars());
    return {b, scalars};
  }

  /// This lane's share of its row's products.
  Vector multiplyKeys(ArrayRef<Value> lhs) {
    Values products(step / fragment.n, getZeros());
    for (auto [k, left] : llvm::enumerate(lhs))
      for (auto [j, product] : llvm::enumerate(products))
        product = kernel::MultiplyAddOp::create(
            b, left,
            keyStager.loadFragment(getType(kernel::Role::Rhs), 0,
                                   k * fragment.k, j * fragment.n,
                                   /*transposed=*/true),
            product);
    spill(products);
    Vector own = readSpilled(row, part * share, share);
    b.barrier(kernel::Scope::Subgroup);
    return own;
  }

  Vector shareInRow(Vector own,
                    Vector (*merge)(const Vector &, const Vector &)) {
    for (int64_t mask = fragment.m; mask < tiler.subgroupSize; mask *= 2)
      own = merge(
          own, {b, kernel::ShuffleXorOp::create(b, own[0], mask).getResult()});
    return own;
  }

  void storeWeights(const Vector &weights) {
    for (int64_t i = 0; i < share; i += 8)
      b.write(b.toWords(weights.getScalars().slice(i, 8), attention.element),
              shared,
              slab + row * layout.weights.stride + (part * share + i) / 8);
  }

  /// Multiplies each row of `sums` by its factor, through a matrix of them.
  void rescale(MutableArrayRef<Value> sums, const Vector &factor) {
    Index base = slab + layout.weights.chunks;
    int64_t chunks = layout.factors.lineChunks * share / step;
    for (int64_t i = 0; i < chunks; ++i)
      b.write(b.toWords(factor.expand(4), b.getF32Type()), shared,
              base + row * layout.factors.stride + part * chunks + i);
    b.barrier(kernel::Scope::Subgroup);
    Value factors = kernel::MatrixLoadOp::create(
        b, getType(kernel::Role::Accumulator), shared, b.emit(base),
        layout.factors.stride);
    for (Value &sum : sums)
      sum = kernel::MatrixCombineOp::create(b, kernel::Combiner::Multiply, sum,
                                            factors);
  }

  void multiplyValues(MutableArrayRef<Value> sums) {
    for (int64_t k = 0; k < step; k += fragment.k) {
      Value weights = kernel::MatrixLoadOp::create(
          b, getType(kernel::Role::Lhs), shared, b.emit(slab + k / 8),
          layout.weights.stride);
      for (auto [j, sum] : llvm::enumerate(sums))
        sum = kernel::MultiplyAddOp::create(
            b, weights,
            valueStager.loadFragment(getType(kernel::Role::Rhs),
                                     layout.keys.chunks, j * fragment.n, k),
            sum);
    }
  }

  void finish(ArrayRef<Value> unscaled, const Vector &total) {
    Values sums(unscaled);
    rescale(sums, emitReciprocalOrZero(shareInRow(total, operator+)));
    for (int64_t first = 0; first < layout.valueDepth; first += step) {
      int64_t columns = std::min(step, layout.valueDepth - first);
      b.barrier(kernel::Scope::Subgroup);
      spill(ArrayRef(sums).slice(first / fragment.n, columns / fragment.n));
      finishColumns(first, columns);
    }
  }

  /// Neighbouring lanes take neighbouring runs of a row, for wide stores.
  void finishColumns(int64_t first, int64_t columns) {
    int64_t runs = fragment.m * columns / 8,
            width = getVectorWidth(attention.valueDepth, 8);
    PendingStores stores(tiler.emitter);
    for (int64_t pass = 0; pass < runs; pass += tiler.subgroupSize) {
      Index start = clamp(pass + lane, runs) * 8;
      Index query = firstQuery + subgroup * fragment.m + start / columns;
      Vector run = readSpilled(start / columns, start % columns, 8);
      for (int64_t i = 0; i < 8; i += width) {
        Index column = first + start % columns + i;
        stores.add(
            op,
            {batch, head, clamp(query, queries),
             tiler.span(clamp(column, attention.valueDepth, width), width)},
            {b, run.getScalars().slice(i, width)},
            {{pass + lane, runs},
             {query, queries},
             {column, attention.valueDepth}});
      }
    }
    stores.flush();
  }

  Tiler &tiler;
  KernelBuilder &b;
  const Attention &attention;
  AttentionOp op;
  AttentionLayout layout;
  MNK fragment;
  /// Keys in a step, queries in the workgroup, and a lane's keys of a step.
  int64_t step, tileRows, share;
  Index batch, head, firstQuery, queries, subgroup, lane;
  /// The lane's row of the fragment, and which share of it the lane takes.
  Index row, part, slab;
  Value shared;
  AttentionKeys keys;
  Stager keyStager, valueStager;
};

} // namespace

void emitMatrixAttention(Tiler &tiler, MatrixAttentionScheduleAttr schedule) {
  Attention attention(tiler.kernel);
  Shape order = {attention.batch, attention.heads,
                 attention.queries.ceilDiv(schedule.getSubgroups() *
                                           schedule.getFragment().m)};
  tiler.launch(getProduct(order, schedule.getContext()),
               schedule.getSubgroups() * tiler.target.subgroupSize,
               [&](const Index &workgroup) {
                 MatrixAttentionEmitter(
                     tiler, attention, schedule,
                     tiler.b.space.delinearize(workgroup, order))
                     .emit();
               });
}

} // namespace mlir::pumice
