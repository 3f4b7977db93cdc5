#include "FragmentRows.h"

namespace mlir::pumice {

static size_t findPosition(ArrayRef<int64_t> sorted, int64_t value) {
  return llvm::lower_bound(sorted, value) - sorted.begin();
}

FragmentRows::FragmentRows(Tiler &tiler, MNK fragment, Type element,
                           Value shared, Index slab, int64_t slabColumns)
    : ofSums(LaneLayout::ofSums(fragment, element, tiler.target)),
      ofLhs(LaneLayout::ofLhs(fragment, element, tiler.target)),
      layout(ofSums.value_or(
          LaneLayout::byRows(fragment, tiler.target.subgroupSize))),
      corner(layout.getCorner(tiler.getLane())), b(tiler.b), fragment(fragment),
      shared(shared), slab(std::move(slab)), slabColumns(slabColumns) {}

/// The slab's row stride in chunks, padded by one to avoid bank conflicts.
int64_t FragmentRows::getStride(Type element) const {
  return slabColumns / getElementsPerChunk(element) + 1;
}

FragmentRows::Rows FragmentRows::read(ArrayRef<Value> sums) {
  Type single = b.getF32Type();
  SmallVector<int64_t> rows = layout.getRows(),
                       columns =
                           layout.getColumns(std::ssize(sums) * fragment.n);
  SmallVector<Values> scalars(rows.size(), Values(columns.size()));
  if (isInRegisters()) {
    SmallVector<LaneLayout::Offset> elements = layout.getElements();
    for (auto [j, sum] : llvm::enumerate(sums)) {
      auto words = kernel::MatrixToWordsOp::create(
          b, SmallVector<Type>(elements.size(), b.getI32Type()), sum);
      for (auto [at, word] : llvm::zip(elements, words.getWords()))
        scalars[findPosition(rows, at.row)]
               [findPosition(columns, j * fragment.n + at.column)] =
                   b.fromWords(
                       word,
                       cast<kernel::MatrixType>(sum.getType()).getElementType(),
                       1)[0];
    }
  }
  for (size_t done = 0; !isInRegisters() && !sums.empty();) {
    ArrayRef<Value> piece = sums.take_front(slabColumns / fragment.n);
    sums = sums.drop_front(piece.size());
    b.barrier(kernel::Scope::Subgroup);
    for (auto [j, sum] : llvm::enumerate(piece))
      kernel::MatrixStoreOp::create(
          b, sum, shared, b.emit(slab + j * fragment.n / 4), getStride(single));
    b.barrier(kernel::Scope::Subgroup);
    size_t count = layout.getColumns(std::ssize(piece) * fragment.n).size();
    for (auto [row, own] : llvm::zip(rows, scalars))
      for (size_t i = 0; i < count; i += 4) {
        Value chunk =
            b.read(shared, slab + (corner.row + row) * getStride(single) +
                               (corner.column + columns[i]) / 4);
        llvm::copy(b.fromWords(chunk, single, 4).getScalars(), &own[done + i]);
      }
    done += count;
  }
  return llvm::map_to_vector(scalars,
                             [&](const Values &row) { return Vector(b, row); });
}

FragmentRows::Values FragmentRows::build(kernel::MatrixType type,
                                         ArrayRef<Vector> rows, int64_t total) {
  const std::optional<LaneLayout> &wanted =
      type.getRole() == kernel::Role::Lhs ? ofLhs : ofSums;
  if (!isInRegisters() || !wanted || !wanted->hasCornersOf(layout))
    return buildInSlab(type, rows, total);

  Type element = type.getElementType();
  SmallVector<int64_t> rowOffsets = layout.getRows(),
                       columns = layout.getColumns(total);
  Values matrices;
  for (int64_t first = 0; first < total; first += type.getColumns()) {
    Values scalars, words;
    for (LaneLayout::Offset at : wanted->getElements())
      scalars.push_back(rows[findPosition(rowOffsets, at.row)]
                            [findPosition(columns, first + at.column)]);
    for (size_t i = 0, each = 4 / getElementBytes(element); i < scalars.size();
         i += each)
      words.push_back(b.toWords(ArrayRef(scalars).slice(i, each), element));
    matrices.push_back(kernel::MatrixFromWordsOp::create(b, type, words));
  }
  return matrices;
}

FragmentRows::Values FragmentRows::buildInSlab(kernel::MatrixType type,
                                               ArrayRef<Vector> rows,
                                               int64_t total) {
  Type element = type.getElementType();
  int64_t perChunk = getElementsPerChunk(element),
          width = std::min(layout.getRunWidth(), perChunk);
  SmallVector<int64_t> columns = layout.getColumns(total);
  Values matrices;
  for (int64_t first = 0; first < total; first += slabColumns) {
    int64_t end = std::min(total, first + slabColumns);
    b.barrier(kernel::Scope::Subgroup);
    for (auto [row, vector] : llvm::zip(layout.getRows(), rows))
      for (size_t i = findPosition(columns, first);
           i < findPosition(columns, end); i += width)
        writeRun(
            {b, ArrayRef<Value>(vector.expand(columns.size())).slice(i, width)},
            element, corner.row + row, corner.column + columns[i] - first);
    b.barrier(kernel::Scope::Subgroup);
    for (int64_t column = 0; column < end - first; column += type.getColumns())
      matrices.push_back(kernel::MatrixLoadOp::create(
          b, type, shared, b.emit(slab + column / perChunk),
          getStride(element)));
  }
  return matrices;
}

void FragmentRows::writeRun(const Vector &run, Type element, const Index &row,
                            const Index &column) {
  int64_t perChunk = getElementsPerChunk(element), perWord = perChunk / 4;
  Index chunk = slab + row * getStride(element) + column / perChunk;
  if (run.size() == perChunk)
    return b.write(b.toWords(run.getScalars(), element), shared, chunk);
  Values scalars(run.getScalars());
  // Half a word cannot be written, so the lane with its first half writes both.
  if (run.size() < perWord)
    scalars.push_back(
        kernel::ShuffleXorOp::create(b, run[0], layout.getColumnMasks().at(1)));
  b.when(Below{column % perWord, 1}, [&] {
    for (int64_t i = 0; i < std::ssize(scalars); i += perWord)
      kernel::WriteOp::create(
          b, b.toWords(ArrayRef(scalars).slice(i, perWord), element), shared,
          b.emit(chunk), b.emit((column + i) % perChunk / perWord));
  });
}

Vector FragmentRows::reduce(Vector own,
                            Vector (*merge)(const Vector &, const Vector &)) {
  for (auto [distance, mask] : layout.getColumnMasks())
    own = merge(own,
                {b, kernel::ShuffleXorOp::create(b, own[0], mask).getResult()});
  return own;
}

} // namespace mlir::pumice
