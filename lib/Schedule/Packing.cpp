#include "pumice/Schedule/Packing.h"

namespace mlir::pumice {

Packing::Packing(MNK fragment, int64_t bits, const Target &target)
    : lanes(countPackedLanes(fragment.k, fragment.n, target)), bits(bits),
      lowBits(static_cast<int64_t>(llvm::bit_floor<uint64_t>(bits))),
      pairs(fragment.k * fragment.n / lanes / 2),
      runFragments(std::max<int64_t>(1, 64 / (pairs * lowBits))),
      runDepth(runFragments * fragment.k),
      runWords(runFragments * pairs * bits / 16) {}

Packing::Field Packing::locateLow(int64_t pair) const {
  return {pair * lowBits / 16, pair * lowBits % 16, lowBits};
}

Packing::Field Packing::locateHigh(int64_t pair) const {
  int64_t highBits = bits - lowBits;
  return {runWords / bits * lowBits + pair * highBits / 16,
          pair * highBits % 16, highBits};
}

SmallVector<int64_t, 3> Packing::getShape(int64_t runs) const {
  if (bits == lowBits)
    return {runs * runWords / 4, lanes, 4};
  return {runs, runWords, lanes};
}

Indices Packing::locateWords(IndexSpace &space, ArrayRef<AffineExpr> shape,
                             const Index &run, const Index &lane,
                             int64_t first) const {
  int64_t count = countWords(first);
  return space.delinearize((run * runWords + first) * lanes +
                               lane % lanes * count + space.getComponent(count),
                           shape.take_back(3));
}

std::optional<LaneScales> LaneScales::find(MNK fragment, const Packing &packing,
                                           int64_t groupSize, Type element,
                                           const Target &target) {
  std::optional<LaneLayout> layout =
      LaneLayout::ofRhs(fragment, element, target);
  if (!layout || groupSize == 0)
    return std::nullopt;
  return LaneScales{
      *layout, layout->getColumns(fragment.n),
      packing.runDepth % groupSize == 0 ? packing.runDepth / groupSize : 1};
}

Index LaneScales::getSet(const Index &lane) const {
  Index set;
  std::map<int64_t, int64_t> masks = layout.getColumnMasks();
  for (auto [step, mask] : llvm::reverse(masks))
    set = set * 2 + lane / mask % 2;
  return set.recombine();
}

} // namespace mlir::pumice
