#include "ProductTile.h"

namespace mlir::pumice {

/// Workgroups that run together walk down a band of this many tiles at most,
/// then across, so that they share both operands in the cache.
constexpr int64_t kMaxBand = 16;

static AffineExpr getBand(AffineExpr tiles, const Dims &dims) {
  if (dims.getMax(tiles) <= kMaxBand)
    return tiles;
  int64_t band = kMaxBand / 2;
  while (dims.getDivisor(tiles) % band != 0)
    --band;
  return getAffineConstantExpr(band, tiles.getContext());
}

void ProductTile::launch(Tiler &tiler, const Product &product, int64_t rows,
                         int64_t columns, int64_t invocations,
                         function_ref<void(ProductTile &)> body) {
  KernelBuilder &b = tiler.b;
  AffineExpr down = product.m.ceilDiv(rows),
             across = product.n.ceilDiv(columns);
  AffineExpr band = getBand(down, b.space.getDims());
  Shape order = product.batch;
  order.append({band == down ? b.getAffineConstantExpr(1) : down.floorDiv(band),
                across, band});
  tiler.launch(getProduct(order, b.getContext()), invocations,
               [&](const Index &workgroup) {
                 Indices place = b.space.delinearize(workgroup, order);
                 Index inBand = place.pop_back_val(),
                       column = place.pop_back_val();
                 Index row = place.pop_back_val() * tiler.size(band) + inBand;
                 ProductTile tile{tiler,
                                  product,
                                  place,
                                  row * rows,
                                  column * columns,
                                  tiler.size(product.m),
                                  tiler.size(product.n),
                                  tiler.size(product.k),
                                  PendingStores(tiler.emitter)};
                 tile.run(body);
               });
}

void ProductTile::run(function_ref<void(ProductTile &)> body) {
  KernelBuilder &b = tiler.b;
  SmallVector<Below, 1> isNeeded;
  if (GatherOp choice = MatmulOp(product.op).getChoice()) {
    Vector given = tiler.emitter.valueAt(
        choice.getIndices(),
        broadcastIndex(at(0, 0), getShape(choice.getIndices())));
    Index count = tiler.size(getShape(choice.getData()).front());
    chosen = b.checkPosition(given[0], count + (choice.getSkips() ? 1 : 0), 0);
    isNeeded.push_back({*chosen, count});
  }
  b.when(isNeeded, [&] {
    body(*this);
    stores.flush();
  });
}

Indices ProductTile::at(const Index &row, const Index &column) const {
  Indices index = batch;
  index.append({row, column});
  return index;
}

Vector ProductTile::readLhs(const Index &row, const Index &k) {
  MatmulOp op = product.op;
  return tiler.emitter.valueAt(op.getLhs(), op.getLhsIndex(at(row, 0), k));
}

void ProductTile::prefetchLhs(const Index &row, const Index &k) {
  MatmulOp op = product.op;
  tiler.emitter.prefetch(op.getLhs(), op.getLhsIndex(at(row, 0), k));
}

Vector ProductTile::readRhs(const Index &column, const Index &k) {
  return tiler.emitter.valueAt(MatmulOp(product.op).getMatrices(),
                               locateRhs(column, k));
}

Indices ProductTile::locateRhs(const Index &column, const Index &k) const {
  Indices index = MatmulOp(product.op).getRhsIndex(at(0, column), k);
  index.front() = chosen.value_or(index.front());
  return index;
}

Value ProductTile::accumulate(Value lhs, Value rhs, Value sum) {
  KernelBuilder &b = tiler.b;
  if (product.getTermsPerWord() > 1)
    return kernel::DotAddOp::create(b, lhs, rhs, sum);
  return multiplyAdd({b, lhs}, {b, rhs}, {b, sum})[0];
}

Indices ProductTile::locate(const Index &row, const Index &column,
                            int64_t width) {
  return at(clamp(firstRow + row, m),
            tiler.span(clamp(firstColumn + column, n, width), width));
}

Indices ProductTile::locateInBlock(const Index &row, const Index &column,
                                   int64_t span, const Index &offsets) const {
  return at(clamp(firstRow + row, m),
            clamp(firstColumn + column, n, span) + offsets);
}

void ProductTile::prefetch(const Index &row, const Index &column,
                           int64_t width) {
  if (product.divisors.n % width == 0)
    tiler.emitter.prefetchEpilogue(product.op->getResult(0),
                                   locate(row, column, width));
}

void ProductTile::finish(const Index &row, const Index &column,
                         const Vector &sums, ArrayRef<Below> conditions) {
  int64_t width = getVectorWidth(
      product.divisors.n, std::min<int64_t>(sums.size(), kEpilogueColumns));
  for (int64_t first = 0; first < sums.size(); first += width) {
    SmallVector<Below> inside = {{firstRow + row, m},
                                 {firstColumn + column + first, n}};
    llvm::append_range(inside, conditions);
    stores.add(product.op->getResult(0), locate(row, column + first, width),
               Vector(tiler.b, sums.getScalars().slice(first, width)), inside);
  }
}

} // namespace mlir::pumice
