#ifndef PUMICE_LIB_CONVERSION_PUMICETOKERNEL_FRAGMENTROWS_H
#define PUMICE_LIB_CONVERSION_PUMICETOKERNEL_FRAGMENTROWS_H

#include "Tiler.h"

#include "pumice/Schedule/LaneLayout.h"

namespace mlir::pumice {

/// Turns cooperative matrices that lie side by side into scalars whose rows and
/// columns a lane knows, and back.
///
/// If the target records its lane layout, that only renames registers.
/// Otherwise the elements pass through the subgroup's *slab*, its own part of
/// workgroup memory.
class FragmentRows {
public:
  using Values = KernelBuilder::Values;
  /// A vector for each of `getRows()`, with a component for each of
  /// `getColumns(...)`.
  using Rows = SmallVector<Vector>;

  /// The slab starts at the chunk `slab` of `shared`, and holds `slabColumns`
  /// of f32.
  FragmentRows(Tiler &tiler, MNK fragment, Type element, Value shared,
               Index slab, int64_t slabColumns);

  Rows read(ArrayRef<Value> sums);
  /// The reverse of `read`: sums or left operands that together span `columns`.
  Values build(kernel::MatrixType type, ArrayRef<Vector> rows, int64_t columns);
  /// Merges `own` over the lanes that hold the same rows.
  Vector reduce(Vector own, Vector (*merge)(const Vector &, const Vector &));

  bool isInRegisters() const { return ofSums.has_value(); }

private:
  std::optional<LaneLayout> ofSums, ofLhs;

public:
  /// The elements that this lane holds, counted from its corner.
  const LaneLayout layout;
  const LaneLayout::Position<Index> corner;

private:
  Values buildInSlab(kernel::MatrixType type, ArrayRef<Vector> rows,
                     int64_t columns);
  void writeRun(const Vector &run, Type element, const Index &row,
                const Index &column);
  int64_t getStride(Type element) const;

  KernelBuilder &b;
  MNK fragment;
  Value shared;
  Index slab;
  int64_t slabColumns;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_PUMICETOKERNEL_FRAGMENTROWS_H
