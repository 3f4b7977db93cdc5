#ifndef PUMICE_LIB_CONVERSION_PUMICETOKERNEL_PACKEDOPERAND_H
#define PUMICE_LIB_CONVERSION_PUMICETOKERNEL_PACKEDOPERAND_H

#include "ProductTile.h"

namespace mlir::pumice {

/// A subgroup's part of a right operand in fragment order. It goes from memory
/// straight to the registers that the multiply-add reads.
class PackedOperand {
public:
  using Values = KernelBuilder::Values;

  /// The subgroup starts at `column` and `k` within each step's tile.
  PackedOperand(ProductTile &tile, const Tiling &tiling,
                kernel::MatrixType type, const Index &column, const Index &k,
                Index lane);

  /// Loads what `step` needs. The loop carries the result into that step.
  Values fetch(const Index &step);
  /// The fragments at the subgroup's `k`th position.
  Values take(ArrayRef<Value> carried, int64_t k);
  /// Reloads, for the `next` step, the slots that no position after `k` reads.
  void refill(MutableArrayRef<Value> carried, int64_t k, const Index &next);

private:
  /// What is fetched at once for one column of fragments.
  struct Slot {
    /// The packed words, or the scales, zero points or offsets.
    Value tensor;
    int64_t column;
    /// The positions along K that use it, in fragments.
    int64_t first, count;
    /// Its first word, among those of the same positions.
    int64_t word;
  };

  Value fetch(const Slot &slot, const Index &step);
  Value fetchAsMatrix(Value tensor, Indices index);
  Value decode(ArrayRef<Value> words, int64_t fragment);
  Value spread(ArrayRef<Value> words, int64_t group);

  ProductTile &tile;
  KernelBuilder &b;
  Tiling tiling;
  kernel::MatrixType type;
  UnpackOp source;
  Packing packing;
  std::optional<LaneScales> byLane;
  Index firstColumn, firstK, lane;
  SmallVector<Slot> slots;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_PUMICETOKERNEL_PACKEDOPERAND_H
