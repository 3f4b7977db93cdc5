#include "Stager.h"

namespace mlir::pumice {

/// With a halo, the left operand is staged from the image whose lines
/// `flattenLines` laid end to end, not from its windows.
static Operand getLines(ProductTile &tile, const Taps &taps) {
  Value lines = WindowsOp(taps.windows).getInput();
  Index group = tile.batch.empty() ? 0 : tile.batch.front();
  return {[&tile, lines, group](const Index &row, const Index &k) {
            return tile.tiler.emitter.valueAt(lines, {group, row, k});
          },
          tile.product.element,
          tile.firstRow,
          tile.m + taps.getHalo(),
          taps.depth,
          /*alongK=*/true};
}

static Operand getLhs(ProductTile &tile) {
  Operand lhs = {[&tile](const Index &row, const Index &k) {
                   return tile.readLhs(row, k);
                 },
                 tile.product.element,
                 tile.firstRow,
                 tile.m,
                 tile.k,
                 tile.product.lhsAlongK};
  if (tile.product.computesLhs)
    lhs.prefetch = [&tile](const Index &row, const Index &k) {
      tile.prefetchLhs(row, k);
    };
  return lhs;
}

static Operand getRhs(ProductTile &tile, double scale) {
  return {[&tile, scale](const Index &column, const Index &k) {
            Vector elements = tile.readRhs(column, k);
            return scale == 1 ? elements : elements * scale;
          },
          tile.product.element,
          tile.firstColumn,
          tile.n,
          tile.k,
          tile.product.rhsAlongK};
}

Stager::Stager(Tiler &tiler, Operand source, int64_t rows, int64_t depth,
               Type stored, TileLayout layout, Value shared, Index invocation)
    : tiler(tiler), b(tiler.b), operand(std::move(source)), stored(stored),
      layout(layout), shared(shared), invocation(std::move(invocation)),
      perChunk(operand.alongK == layout.alongK ? layout.perChunk
                                               : getElementsPerChunk(stored)),
      runs(operand.alongK ? 1 : getElementsPerChunk(stored) / perChunk),
      lineChunks((operand.alongK ? depth : rows) / perChunk),
      totalChunks(lineChunks *
                  (operand.alongK ? std::min(rows, operand.rows.getBounds().max)
                                  : depth / runs)) {}

Stager::Place Stager::locate(int64_t pass) const {
  Index chunk = pass * tiler.invocations + invocation;
  Index own = clamp(chunk, totalChunks);
  Index line = own / lineChunks, offset = own % lineChunks * perChunk;
  return {operand.alongK ? line : offset,
          operand.alongK ? offset : line * runs,
          {chunk, totalChunks}};
}

std::vector<Stager::Part> Stager::listParts(int64_t pass) {
  // Parts are so narrow that none straddles the operand's edge.
  int64_t width = getVectorWidth(
      (operand.alongK ? operand.k : operand.rows).getDivisor(), perChunk);
  Place place = locate(pass);
  std::vector<Part> parts;
  for (int64_t done = 0; done < runs * perChunk; done += width) {
    int64_t run = done / perChunk, offset = done % perChunk;
    Index row = operand.firstRow + place.row, k = firstK + place.k + run;
    if (operand.alongK)
      k = k + offset;
    Below isInside = {k, operand.k};
    if (operand.repeatsLast || operand.prefetch)
      k = clamp(k, operand.k, operand.alongK ? width : 1);
    Indices index =
        operand.alongK
            ? Indices{clamp(row, operand.rows), tiler.span(k, width)}
            : Indices{
                  tiler.span(clamp(row + offset, operand.rows, width), width),
                  k};
    parts.push_back({index, isInside, width, offset * runs + run});
  }
  return parts;
}

void Stager::readChunks() {
  auto read = [&](ArrayRef<Index> at) { return operand.read(at[0], at[1]); };
  chunks.clear();
  for (int64_t pass = 0; pass < countPasses(); ++pass) {
    KernelBuilder::Values scalars(runs * perChunk);
    for (const Part &part : listParts(pass)) {
      Vector vector = operand.repeatsLast
                          ? read(part.index)
                          : b.guardWithZero(part.isInside, part.index,
                                            operand.element, read);
      for (int64_t i = 0; i < part.width; ++i)
        scalars[part.first + i * runs] = vector[i];
    }
    chunks.emplace_back(b, scalars);
  }
}

void Stager::fetch(const Index &k) {
  firstK = k;
  if (!operand.prefetch)
    return readChunks();
  for (int64_t pass = 0; pass < countPasses(); ++pass)
    for (const Part &part : listParts(pass))
      operand.prefetch(part.index[0], part.index[1]);
}

void Stager::stage(const Index &base) {
  if (operand.prefetch)
    readChunks();
  for (auto [pass, chunk] : llvm::enumerate(chunks)) {
    Place place = locate(static_cast<int64_t>(pass));
    b.when(place.exists, [&] {
      SmallVector<Value> scalars(chunk.getScalars());
      scalars.resize(getElementsPerChunk(stored), scalars.back());
      Value words = b.toWords(scalars, stored);
      if (operand.alongK == layout.alongK) {
        auto [line, offset] = operand.alongK
                                  ? std::pair(place.row, place.k)
                                  : std::pair(place.k / runs, place.row);
        if (operand.placeLine)
          line = operand.placeLine(line);
        return b.write(words, shared,
                       base + line * layout.stride + offset / perChunk);
      }
      // Scalar code reads rows side by side: transpose the words.
      Vector apart = b.fromWords(words, b.getI32Type(), 4);
      for (unsigned i = 0; i < 4; ++i)
        kernel::WriteOp::create(
            b, apart[i], shared,
            b.emit(base + (place.k / (perChunk / 4) + i) * layout.stride +
                   place.row / 4),
            b.emit(place.row % 4));
    });
  }
}

Value Stager::loadFragment(kernel::MatrixType type, const Index &base,
                           const Index &row, const Index &k, bool transposed) {
  Index start = operand.alongK ? row * layout.stride + k / perChunk
                               : k * layout.stride + row / perChunk;
  bool columnMajor = operand.alongK == (type.getRole() == kernel::Role::Rhs);
  return kernel::MatrixLoadOp::create(b, type, shared, b.emit(base + start),
                                      layout.stride, columnMajor != transposed);
}

Vector Stager::readRows(const Index &base, const Index &row, const Index &k) {
  return b.fromWords(b.read(shared, base + k * layout.stride + row / 4),
                     getElementBytes(stored) < 4 ? b.getI32Type() : stored, 4);
}

StepLoop::StepLoop(ProductTile &tile, const Tiling &tiling,
                   const Index &invocation, int64_t minChunks, double rhsScale)
    : tile(tile), depth(tiling.tile.k),
      stages(tiling.getStageCount(tile.product, tile.tiler.target)),
      stageChunks(tiling.getStageChunks(tile.product)),
      rhsOffset(tiling.getLhsLayout(tile.product).chunks) {
  Tiler &tiler = tile.tiler;
  shared = tiler.allocateChunks(std::max(stages * stageChunks, minChunks));
  Type stored =
      tiling.usesMatrices() || tiling.getTermsPerWord(tile.product) > 1
          ? tile.product.element
          : tile.product.getSumType();
  const std::optional<Taps> &taps = tile.product.taps;
  bool hasHalo = tiling.halo && taps;
  Operand lhs = hasHalo ? getLines(tile, *taps) : getLhs(tile);
  steps = ceilDiv(lhs.k, depth);
  stagers.emplace_back(
      tiler, lhs, tiling.tile.m + (hasHalo ? taps->getHalo() : 0), depth,
      stored, tiling.getLhsLayout(tile.product), shared, invocation);
  if (!tiling.packed)
    stagers.emplace_back(tiler, getRhs(tile, rhsScale), tiling.tile.n, depth,
                         stored, tiling.getRhsLayout(tile.product), shared,
                         invocation);
}

StepLoop::Values StepLoop::run(ValueRange initial, Multiply multiply) {
  KernelBuilder &b = tile.tiler.b;
  auto fetch = [&](const Index &step) {
    for (Stager &stager : stagers)
      stager.fetch(step * depth);
  };
  auto stage = [&](const Index &step) {
    for (auto [i, stager] : llvm::enumerate(stagers))
      stager.stage(step % stages * stageChunks + i * rhsOffset);
  };

  emitPrologue(tile.tiler);
  fetch(0);
  stage(0);
  return b.loop(steps, initial, [&](const Index &step, ValueRange carried) {
    // The last step fetches itself again, which is cheaper than a branch.
    std::optional<Index> next;
    if (steps != 1)
      fetch(next.emplace(clamp(step + 1, steps)));
    b.barrier();
    Index base = step % stages * stageChunks;
    Values results = multiply({step, next, base, base + rhsOffset}, carried);
    if (next && stages == 1)
      b.barrier();
    if (next)
      stage(step + 1);
    return results;
  });
}

} // namespace mlir::pumice
