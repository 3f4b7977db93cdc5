// Where the parts of a packed operand lie in memory.

#ifndef PUMICE_SCHEDULE_PACKING_H
#define PUMICE_SCHEDULE_PACKING_H

#include "pumice/Schedule/LaneLayout.h"

namespace mlir::pumice {

/// How the lanes of a subgroup hold a packed operand: as one stream of words
/// for each lane, running along K. Codes of 5 or 6 bits are cut in two: a run
/// has the low four bits of each, and then the rest of each.
struct Packing {
  Packing(MNK fragment, int64_t bits, const Target &target);

  /// Some bits of a pair of elements in a run. Those of the first are from
  /// `shift` up in `word`, and those of the second lie 16 bits higher.
  struct Field {
    int64_t word, shift, bits;
  };
  Field locateLow(int64_t pair) const;
  /// It has no bits unless the codes are cut.
  Field locateHigh(int64_t pair) const;

  /// The last three axes of the packed tensor.
  SmallVector<int64_t, 3> getShape(int64_t runs) const;
  /// Along those axes, the words that `lane` loads together from the run's
  /// word `first` on, which is a multiple of four.
  Indices locateWords(IndexSpace &space, ArrayRef<AffineExpr> shape,
                      const Index &run, const Index &lane, int64_t first) const;
  int64_t countWords(int64_t first) const {
    return std::min<int64_t>(4, runWords - first);
  }

  /// The lanes that hold distinct elements. Any others repeat them.
  int64_t lanes;
  int64_t bits, lowBits;
  /// Pairs of elements that a lane holds of one fragment.
  int64_t pairs;
  /// A run is the fewest fragments whose low bits fill whole chunks.
  int64_t runFragments, runDepth, runWords;
};

/// How the scales of packed codes lie if the lane layout is known, and likewise
/// their zero points and offsets. Lanes that hold the same columns form a set,
/// whose scales for a whole run lie side by side.
struct LaneScales {
  static std::optional<LaneScales> find(MNK fragment, const Packing &packing,
                                        int64_t groupSize, Type element,
                                        const Target &target);

  Index getSet(const Index &lane) const;
  int64_t countPerLoad() const { return groups * std::ssize(columns); }

  LaneLayout layout;
  /// The columns that a lane holds, from its corner.
  SmallVector<int64_t> columns;
  /// How many groups a lane loads at once.
  int64_t groups;
};

} // namespace mlir::pumice

#endif // PUMICE_SCHEDULE_PACKING_H
