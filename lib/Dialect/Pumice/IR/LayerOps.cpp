#include "Verification.h"

#include "mlir/IR/Matchers.h"

namespace mlir::pumice {

LogicalResult PolyvalOp::verify() {
  Type element = getElementTypeOrSelf(getInput());
  if (failed(verifyRank(*this, "coefficients", getCoefficients(), 1, 1)) ||
      failed(
          verifyElement(*this, "coefficients", getCoefficients(), element)) ||
      failed(verifyElement(*this, "mu", getMu(), element)) ||
      failed(verifyShape(*this, "mu", getMu(), getShape({2}, getContext()))) ||
      failed(verifyElement(*this, "a result", getResult(), element)) ||
      failed(verifyShape(*this, "a result", getResult(), getShape(getInput()))))
    return failure();
  DenseFPElementsAttr mu;
  if (getMu() && matchPattern(getMu(), m_Constant(&mu)) &&
      mu.getValues<APFloat>()[1].isZero())
    return emitOpError() << "the scale in mu is 0";
  return success();
}

LogicalResult BatchNormOp::verify() {
  Type element = getElementTypeOrSelf(getInput());
  Shape input = getShape(getInput());
  if (failed(verifyRank(*this, "an input", getInput(), 2)))
    return failure();
  for (auto [name, operand] :
       llvm::zip(std::array{"a scale", "a bias", "a mean", "a variance"},
                 getOperands().drop_front()))
    if (failed(verifyShape(*this, name, operand, input[1])) ||
        failed(verifyWidened(*this, name, operand, element)))
      return failure();
  return failure(
      failed(verifyElement(*this, "a result", getResult(), element)) ||
      failed(verifyShape(*this, "a result", getResult(), input)));
}

Shape SlidingWindow::getPositions(ArrayRef<AffineExpr> extents) const {
  Shape positions;
  for (auto [i, extent] : llvm::enumerate(extents)) {
    int64_t span = (sizes[i] - 1) * dilations[i] + 1;
    positions.push_back(
        (extent + (low[i] + high[i] - span)).floorDiv(strides[i]) + 1);
  }
  return positions;
}

LogicalResult verifySlidingResult(Operation *op, const SlidingWindow &window,
                                  bool channelsLast, AffineExpr channels) {
  Shape input = getShape(op->getOperand(0));
  if (failed(verifyList(op, "the window", window.sizes, input.size() - 2, 1)))
    return failure();
  Shape result = window.getPositions(
      ArrayRef(input).slice(channelsLast ? 1 : 2, input.size() - 2));
  for (AffineExpr size : result)
    if (getStaticSize(size).value_or(0) < 0)
      return op->emitOpError() << "the window is larger than the padded input";
  result.insert(channelsLast ? result.end() : result.begin(), channels);
  result.insert(result.begin(), input[0]);
  return verifyShape(op, "a result", op->getResult(0), result);
}

SlidingWindow PoolOp::getSlidingWindow() {
  return makeSlidingWindow(*this, getWindow());
}

LogicalResult PoolOp::verify() {
  Shape input = getShape(getInput());
  if (failed(verifyRank(*this, "an input", getInput(), 3, 5)) ||
      failed(
          verifyList(*this, "the window", getWindow(), input.size() - 2, 1)) ||
      failed(verifySliding(*this, input.size() - 2)) ||
      failed(verifyElement(*this, "a result", getResult(),
                           getElementTypeOrSelf(getInput()))))
    return failure();
  return verifySlidingResult(*this, getSlidingWindow(), getChannelsLast(),
                             getChannelsLast() ? input.back() : input[1]);
}

static Shape dropAxes(Shape shape, ArrayRef<int64_t> axes) {
  for (int64_t axis : llvm::reverse(axes))
    shape.erase(shape.begin() + axis);
  return shape;
}

void ReduceOp::build(OpBuilder &builder, OperationState &state, Reduction kind,
                     Value input, ArrayRef<int64_t> axes) {
  build(builder, state,
        getTensorType(dropAxes(getShape(input), axes),
                      getElementTypeOrSelf(input)),
        kind, input, axes);
}

static LogicalResult verifyAxes(Operation *op, ArrayRef<int64_t> axes) {
  for (int64_t axis : axes)
    if (failed(verifyAxis(op, axis, op->getOperand(0))))
      return failure();
  if (!llvm::is_sorted(axes, std::less_equal<>()))
    return op->emitOpError()
           << "expected ascending axes, found [" << axes << "]";
  return success();
}

LogicalResult NormOp::verify() { return verifyAxes(*this, getAxes()); }

LogicalResult ReduceOp::verify() {
  if (failed(verifyAxes(*this, getAxes())))
    return failure();
  Type element = getElementTypeOrSelf(getInput());
  if (element.isInteger(1) ||
      (element.isInteger() && getKind() == Reduction::Mean))
    return emitOpError() << "has no " << stringifyEnum(getKind()) << " of "
                         << element;
  return failure(
      failed(verifyElement(*this, "a result", getResult(), element)) ||
      failed(verifyShape(*this, "a result", getResult(),
                         dropAxes(getShape(getInput()), getAxes()))));
}

static Shape getMomentsShape(Value input, ArrayRef<int64_t> axes) {
  Shape shape = dropAxes(getShape(input), axes);
  shape.insert(shape.begin(), getAffineConstantExpr(3, input.getContext()));
  return shape;
}

void MomentsOp::build(OpBuilder &builder, OperationState &state, Value input,
                      ArrayRef<int64_t> axes, Value counts, Value variances) {
  build(builder, state,
        getTensorType(getMomentsShape(input, axes), builder.getF32Type()),
        input, axes, counts, variances);
}

LogicalResult MomentsOp::verify() {
  Shape input = getShape(getInput());
  return failure(
      failed(verifyAxes(*this, getAxes())) ||
      failed(verifyShape(*this, "counts", getCounts(), input)) ||
      failed(verifyShape(*this, "variances", getVariances(), input)) ||
      failed(verifyShape(*this, "a result", getResult(),
                         getMomentsShape(getInput(), getAxes()))));
}

LogicalResult SoftmaxOp::verify() {
  return verifyAxis(*this, getAxisAttr().getInt(), getInput());
}

Shape getSizes(Value tensor, ArrayRef<int64_t> axes) {
  Shape shape = getShape(tensor);
  return llvm::map_to_vector<6>(axes,
                                [&](int64_t axis) { return shape[axis]; });
}

TypedAttr getIdentity(Reduction kind, Type element) {
  bool isMax = kind == Reduction::Max,
       isExtreme = isMax || kind == Reduction::Min;
  int neutral = kind == Reduction::Product ? 1 : 0;
  if (element.isFloat())
    return FloatAttr::get(element, !isExtreme ? neutral
                                   : isMax    ? -HUGE_VAL
                                              : HUGE_VAL);
  unsigned bits = element.getIntOrFloatBitWidth();
  return IntegerAttr::get(element, !isExtreme ? neutral
                                   : isMax    ? llvm::minIntN(bits)
                                              : llvm::maxIntN(bits));
}

SmallVector<int64_t> ReduceOp::getRowAxes() {
  return llvm::to_vector(getAxes());
}

SmallVector<int64_t> MomentsOp::getRowAxes() {
  return llvm::to_vector(getAxes());
}

SmallVector<int64_t> SoftmaxOp::getRowAxes() {
  return {getAxisAttr().getInt()};
}

SmallVector<int64_t> NormOp::getRowAxes() { return llvm::to_vector(getAxes()); }

} // namespace mlir::pumice
