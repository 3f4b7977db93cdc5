#include "pumice/Schedule/LaneLayout.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::pumice {

LaneLayout::LaneLayout(ArrayRef<uint32_t> steps, int64_t columns,
                       int64_t subgroupSize)
    : columns(columns) {
  for (auto [bit, step] : llvm::enumerate(steps))
    (bit < llvm::Log2_64(subgroupSize) ? laneBits : elementBits)
        .push_back({step / columns, step % columns});
}

static const MatrixLayout *findLayout(MNK fragment, Type element,
                                      const Target &target) {
  std::string operand = llvm::formatv("{0}", element);
  auto found = llvm::find_if(target.layouts, [&](const MatrixLayout &layout) {
    const MatrixShape &shape = layout.shape;
    return MNK{shape.m, shape.n, shape.k} == fragment &&
           shape.operand == operand && shape.accumulator.ends_with("32");
  });
  // Lanes that hold parts of one row must be able to exchange them.
  return found == target.layouts.end() || !target.has(Feature::SubgroupShuffle)
             ? nullptr
             : &*found;
}

std::optional<LaneLayout> LaneLayout::ofSums(MNK fragment, Type element,
                                             const Target &target) {
  const MatrixLayout *layout = findLayout(fragment, element, target);
  if (!layout || layout->sum.empty())
    return std::nullopt;
  return LaneLayout(layout->sum, fragment.n, target.subgroupSize);
}

std::optional<LaneLayout> LaneLayout::ofLhs(MNK fragment, Type element,
                                            const Target &target) {
  const MatrixLayout *layout = findLayout(fragment, element, target);
  if (!layout || layout->lhs.empty())
    return std::nullopt;
  return LaneLayout(layout->lhs, fragment.k, target.subgroupSize);
}

std::optional<LaneLayout> LaneLayout::ofRhs(MNK fragment, Type element,
                                            const Target &target) {
  const MatrixLayout *layout = findLayout(fragment, element, target);
  if (!layout || layout->rhs.empty())
    return std::nullopt;
  return LaneLayout(layout->rhs, fragment.n, target.subgroupSize);
}

int64_t countPackedLanes(int64_t k, int64_t n, const Target &target) {
  // Any type will do: the layouts of integer operands are never measured.
  auto found = llvm::find_if(target.layouts, [&](const MatrixLayout &layout) {
    return layout.shape.k == k && layout.shape.n == n && !layout.rhs.empty();
  });
  int64_t lanes = target.subgroupSize;
  if (found == target.layouts.end() || llvm::Log2_64(lanes) > found->rhs.size())
    return lanes;
  while (lanes > 1 && found->rhs[llvm::Log2_64(lanes) - 1] == 0)
    lanes /= 2;
  return lanes;
}

LaneLayout LaneLayout::byRows(MNK fragment, int64_t subgroupSize) {
  // The rows first, then the columns from the farthest step to the nearest.
  SmallVector<uint32_t> steps;
  for (int64_t step = 1; step < fragment.m; step *= 2)
    steps.push_back(step * fragment.n);
  for (int64_t step = fragment.n / 2; step > 0; step /= 2)
    steps.push_back(step);
  return {steps, fragment.n, subgroupSize};
}

LaneLayout::Position<Index> LaneLayout::getCorner(const Index &lane) const {
  Position<Index> corner;
  for (auto [number, step] : llvm::enumerate(laneBits)) {
    Index bit = lane / (1 << number) % 2;
    corner = {corner.row + bit * step.row, corner.column + bit * step.column};
  }
  return {corner.row.recombine(), corner.column.recombine()};
}

SmallVector<LaneLayout::Offset> LaneLayout::getElements() const {
  SmallVector<Offset> elements(1);
  for (Offset step : elementBits)
    for (Offset earlier : llvm::to_vector(elements))
      elements.push_back(
          {earlier.row + step.row, earlier.column + step.column});
  return elements;
}

SmallVector<int64_t> LaneLayout::getRows() const {
  std::set<int64_t> rows;
  for (Offset element : getElements())
    rows.insert(element.row);
  return llvm::to_vector(rows);
}

SmallVector<int64_t> LaneLayout::getColumns(int64_t total) const {
  std::set<int64_t> all;
  for (Offset element : getElements())
    for (int64_t column = element.column; column < total; column += columns)
      all.insert(column);
  return llvm::to_vector(all);
}

int64_t LaneLayout::getRunWidth() const {
  int64_t width = 1;
  while (llvm::is_contained(elementBits, Offset{0, width}))
    width *= 2;
  return width;
}

std::map<int64_t, int64_t> LaneLayout::getColumnMasks() const {
  std::map<int64_t, int64_t> masks;
  for (auto [number, step] : llvm::enumerate(laneBits))
    if (step.column != 0)
      masks[step.column] = 1 << number;
  return masks;
}

} // namespace mlir::pumice
