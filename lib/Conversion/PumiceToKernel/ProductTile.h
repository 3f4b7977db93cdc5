#ifndef PUMICE_LIB_CONVERSION_PUMICETOKERNEL_PRODUCTTILE_H
#define PUMICE_LIB_CONVERSION_PUMICETOKERNEL_PRODUCTTILE_H

#include "Tiler.h"

namespace mlir::pumice {

/// Reads an operand at a row (of M for the left, of N for the right) and a k.
using Reader = std::function<Vector(const Index &row, const Index &k)>;

/// One workgroup's part of a product's result.
class ProductTile {
public:
  /// Runs `body` for each tile of `rows` by `columns`.
  static void launch(Tiler &tiler, const Product &product, int64_t rows,
                     int64_t columns, int64_t invocations,
                     function_ref<void(ProductTile &)> body);

  Vector readLhs(const Index &row, const Index &k);
  void prefetchLhs(const Index &row, const Index &k);
  Vector readRhs(const Index &column, const Index &k);
  /// Where that element lies among the op's matrices.
  Indices locateRhs(const Index &column, const Index &k) const;
  /// `sum + lhs * rhs`, where bytes come four to a word.
  Value accumulate(Value lhs, Value rhs, Value sum);
  /// Hands `sums` to the epilogue. They are neighbours in a row, and `column`
  /// is a multiple of their number. Positions count from the tile's corner.
  void finish(const Index &row, const Index &column, const Vector &sums,
              ArrayRef<Below> conditions = {});

  /// The result's elements in `row`, at `offsets` within the block of `span`
  /// columns from `column`. The number of columns is a multiple of `span`.
  Indices locateInBlock(const Index &row, const Index &column, int64_t span,
                        const Index &offsets) const;

  /// Starts the loads that `finish` will need for `width` sums there.
  void prefetch(const Index &row, const Index &column, int64_t width);

  Tiler &tiler;
  const Product &product;
  Indices batch;
  Index firstRow, firstColumn;
  Index m, n, k;
  PendingStores stores;
  /// Which right matrix the tile has, if a gather chooses it.
  std::optional<Index> chosen = std::nullopt;

private:
  /// Runs `body`, unless a gather marks the tile as not needed.
  void run(function_ref<void(ProductTile &)> body);
  Indices at(const Index &row, const Index &column) const;
  /// The result's elements at a place in the tile, kept within the result.
  Indices locate(const Index &row, const Index &column, int64_t width);
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_PUMICETOKERNEL_PRODUCTTILE_H
