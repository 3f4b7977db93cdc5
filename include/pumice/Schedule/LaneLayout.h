#ifndef PUMICE_SCHEDULE_LANELAYOUT_H
#define PUMICE_SCHEDULE_LANELAYOUT_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"
#include "pumice/Target/Targets.h"

namespace mlir::pumice {

/// The prefix of the names of the known-answer checks of a lane layout.
constexpr StringLiteral kLayoutCheck = "lane_layout";

/// Which elements of a fragment each lane of a subgroup holds.
///
/// Each bit of the lane's number, and of the element's number within the lane,
/// moves by some rows or some columns. So every lane holds the same pattern of
/// rows and columns, from a corner of its own. On NVIDIA's GPUs the pattern in
/// a 16x16 fragment is rows {0, 8} by columns {0, 1, 8, 9}, and the corner is
/// at row `lane / 4` and column `lane % 4 * 2`.
class LaneLayout {
public:
  template <typename T>
  struct Position {
    T row = 0, column = 0;

    bool operator==(const Position &) const = default;
  };
  using Offset = Position<int64_t>;

  /// The target's layouts of the sums, and of each operand, in products of
  /// `element`s. Nothing if it does not record them.
  static std::optional<LaneLayout> ofSums(MNK fragment, Type element,
                                          const Target &target);
  static std::optional<LaneLayout> ofLhs(MNK fragment, Type element,
                                         const Target &target);
  static std::optional<LaneLayout> ofRhs(MNK fragment, Type element,
                                         const Target &target);
  /// For sums that pass through workgroup memory, where any layout can be
  /// chosen: each lane takes neighbouring columns of one row.
  static LaneLayout byRows(MNK fragment, int64_t subgroupSize);

  Position<Index> getCorner(const Index &lane) const;
  /// From the corner, in the order in which a lane holds them.
  SmallVector<Offset> getElements() const;
  /// The distinct rows of those elements, ascending.
  SmallVector<int64_t> getRows() const;
  /// Likewise their columns, in fragments side by side that span `total`.
  SmallVector<int64_t> getColumns(int64_t total) const;
  /// The columns come in runs of this many neighbours.
  int64_t getRunWidth() const;

  /// For each lane bit that changes the column: its distance, and its mask.
  std::map<int64_t, int64_t> getColumnMasks() const;
  /// Whether each lane has the same corner in both.
  bool hasCornersOf(const LaneLayout &other) const {
    return laneBits == other.laneBits;
  }

private:
  /// `steps` are in row-major order, as a target description has them.
  LaneLayout(ArrayRef<uint32_t> steps, int64_t columns, int64_t subgroupSize);

  int64_t columns;
  SmallVector<Offset> laneBits, elementBits;
};

/// How many lanes hold distinct elements of a right operand of `k` by `n`. It
/// is fewer than a subgroup has if the later lanes repeat the first, as on
/// RDNA3. Each then holds more elements.
int64_t countPackedLanes(int64_t k, int64_t n, const Target &target);

} // namespace mlir::pumice

#endif // PUMICE_SCHEDULE_LANELAYOUT_H
