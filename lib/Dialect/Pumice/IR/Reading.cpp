#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

using enum Reading;

Reading getReading(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto reader = dyn_cast<ReadingOpInterface>(op))
    return reader.getReading(use);
  if (op->hasTrait<OpTrait::Elementwise>())
    return Pointwise;
  return op->hasTrait<trait::RereadsOperands>() ? Repeated : Other;
}

int64_t countGrouped(OpOperand &use) {
  if (getReading(use) != Grouped)
    return 1;
  auto slice = dyn_cast<SliceOp>(use.getOwner());
  return slice ? slice.getSteps().back() : 2;
}

bool keepsIndex(OpOperand &use) {
  return llvm::is_contained({Pointwise, Update}, getReading(use));
}

Reading AttentionOp::getReading(OpOperand &use) {
  return use.getOperandNumber() < 3 ? Repeated : Other;
}

Reading OverwriteOp::getReading(OpOperand &use) {
  return use == getUpdatesMutable() ? Update : Other;
}

Reading InsertOp::getReading(OpOperand &use) {
  return use == getUpdatesMutable() ? Update : Other;
}

Reading ScatterOp::getReading(OpOperand &use) {
  return use == getUpdatesMutable() && !getKind() ? Update : Other;
}

Reading PolyvalOp::getReading(OpOperand &use) {
  return use == getInputMutable() ? Pointwise : Other;
}

int64_t PolyvalOp::countReads(OpOperand &use) {
  return use == getCoefficientsMutable()
             ? Dims(*this).getMaxElements(use.get().getType())
             : 1;
}

Reading RotaryOp::getReading(OpOperand &use) {
  return use == getInputMutable() && getInterleaved() ? Grouped : Other;
}

int64_t RotaryOp::countReads(OpOperand &use) {
  return use == getInputMutable() ? 2 : 1;
}

Reading SliceOp::getReading(OpOperand &) {
  Shape from = getShape(getInput()), to = getShape(getResult());
  if (!from.empty() && areEqual(from.back(), to.back()) &&
      Dims(*this).getBounds(getProduct(to, getContext())).min > 0 &&
      llvm::all_of(getSteps(), [](int64_t step) { return step == 1; }))
    return Crop;
  if (from.empty() || !getStaticSize(from.back()) ||
      getStaticSize(to.back()) <= 0 ||
      !areEqual(ArrayRef(from).drop_back(), ArrayRef(to).drop_back()) ||
      llvm::any_of(getSteps().drop_back(),
                   [](int64_t step) { return step != 1; }))
    return Other;
  int64_t step = getSteps().back(), columns = getType().getShape().back();
  if ((step == 2 || step == 4) && from.back() == step * columns)
    return Grouped;
  return step == 1 && getStarts().back() % kEpilogueColumns == 0 &&
                 columns % kEpilogueColumns == 0
             ? Columns
             : Other;
}

} // namespace mlir::pumice
