#include "Verification.h"

namespace mlir::pumice {

/// Checks `[..., M, K] x [..., K, N]` against the op's result.
static LogicalResult verifyProduct(Operation *op, Value lhs, Value rhs,
                                   bool transposeLhs, bool transposeRhs) {
  Type element = getElementTypeOrSelf(lhs);
  if (failed(verifyRank(op, "a left operand", lhs, 2)) ||
      failed(verifyRank(op, "a right operand", rhs, 2)) ||
      failed(verifyElement(op, "a right operand", rhs, element)) ||
      failed(verifyWidened(op, "a result", op->getResult(0),
                           element.isInteger() ? Builder(op).getI32Type()
                                               : element)))
    return failure();

  Shape left = getShape(lhs), right = getShape(rhs);
  AffineExpr k = left.pop_back_val(), m = left.pop_back_val();
  AffineExpr n = right.pop_back_val(), otherK = right.pop_back_val();
  if (transposeLhs)
    std::swap(m, k);
  if (transposeRhs)
    std::swap(otherK, n);
  if (!areEqual(k, otherK))
    return op->emitOpError()
           << "operands of shapes " << toString(getShape(lhs)) << " and "
           << toString(getShape(rhs)) << " disagree on K";
  std::optional<Shape> result = broadcastShapes(left, right);
  if (!result)
    return op->emitOpError() << "batch axes " << toString(left) << " and "
                             << toString(right) << " do not broadcast";
  result->append({m, n});
  return verifyShape(op, "a result", op->getResult(0), *result);
}

LogicalResult MatmulOp::verify() {
  return verifyProduct(*this, getLhs(), getRhs(), getTransposeLhs(),
                       getTransposeRhs());
}

LogicalResult DenseOp::verify() {
  if (failed(verifyProduct(*this, getInput(), getWeights(), false, false)) ||
      failed(verifyWidened(*this, "a bias", getBias(),
                           getElementTypeOrSelf(getInput()))))
    return failure();
  if (!getBias())
    return success();
  Shape columns = getShape(getResult()), bias = getShape(getBias());
  columns.erase(columns.end() - 2);
  std::optional<Shape> both = broadcastShapes(columns, bias);
  if (!bias.empty() && areEqual(bias.back(), columns.back()) && both &&
      areEqual(*both, columns))
    return success();
  return emitOpError() << "expected a bias of shape "
                       << toString(columns.back())
                       << ", or one for each batch, found " << toString(bias);
}

SlidingWindow ConvOp::getSlidingWindow() {
  ArrayRef<int64_t> weights = getWeights().getType().getShape();
  return makeSlidingWindow(
      *this, weights.slice(getChannelsLast() ? 1 : 2, weights.size() - 2));
}

LogicalResult ConvOp::verify() {
  Type element = getElementTypeOrSelf(getInput());
  Shape input = getShape(getInput()), weights = getShape(getWeights());
  size_t rank = input.size();
  if (failed(verifyRank(*this, "an input", getInput(), 3, 5)) ||
      failed(verifyRank(*this, "weights", getWeights(), rank, rank)) ||
      failed(verifyElement(*this, "weights", getWeights(), element)) ||
      failed(verifyWidened(*this, "a bias", getBias(), element)) ||
      failed(verifyWidened(*this, "a result", getResult(), element)) ||
      failed(verifyShape(*this, "a bias", getBias(), weights[0])) ||
      failed(verifySliding(*this, rank - 2)))
    return failure();
  if (!getWeights().getType().hasStaticShape())
    return emitOpError() << "expected weights of a static shape";

  size_t channel = getChannelsLast() ? rank - 1 : 1;
  auto groups = static_cast<int64_t>(getGroups());
  if (!areEqual(input[channel], weights[channel] * groups))
    return emitOpError() << "expected an input with "
                         << toString(weights[channel] * groups)
                         << " channels, found " << toString(input[channel]);
  if (weights[0] % groups != 0)
    return emitOpError() << groups << " groups do not divide "
                         << toString(weights[0]) << " output channels";
  return verifySlidingResult(*this, getSlidingWindow(), getChannelsLast(),
                             weights[0]);
}

/// Checks codes, scales and zero points against an `[n, k]` matrix.
template <typename OpT>
static LogicalResult verifyQuantized(OpT op, AffineExpr n, AffineExpr k) {
  if (op.getBits() != 4 && op.getBits() != 8)
    return op.emitOpError() << "expected 4 or 8 bits, found " << op.getBits();
  if (op.getLevels() &&
      (op.getLevels()->size() != 16 || op.getBits() != 4 || op.getZeroPoints()))
    return op.emitOpError()
           << "expected 16 levels, for 4 bits without zero points";
  if (!getStaticSize(n) || !getStaticSize(k))
    return op.emitOpError() << "expected N and K to be static";
  if (failed(verifyShape(op, "weights", op.getWeights(),
                         {n, k.ceilDiv(8 / op.getBits())})) ||
      failed(verifyRank(op, "scales", op.getScales(), 2, 2)))
    return failure();
  Shape scales = getShape(op.getScales());
  AffineExpr columns =
      getStaticSize(scales[1]) > getStaticSize(n) ? scales[1] : n;
  return failure(
      failed(verifyShape(op, "scales", op.getScales(),
                         {k.ceilDiv(op.getGroupSize()), columns})) ||
      failed(verifyShape(op, "zero points", op.getZeroPoints(), scales)));
}

LogicalResult QuantizedLinearOp::verify() {
  Type element = getElementTypeOrSelf(getInput());
  if (failed(verifyRank(*this, "an input", getInput(), 1)) ||
      failed(verifyRank(*this, "weights", getWeights(), 2, 2)))
    return failure();
  Shape result = getShape(getInput());
  AffineExpr n = getShape(getWeights())[0], k = std::exchange(result.back(), n);
  return failure(
      failed(verifyQuantized(*this, n, k)) ||
      failed(verifyWidened(*this, "a bias", getBias(), element)) ||
      failed(verifyShape(*this, "a bias", getBias(), n)) ||
      failed(verifyWidened(*this, "a result", getResult(), element)) ||
      failed(verifyShape(*this, "a result", getResult(), result)));
}

LogicalResult DequantizeOp::verify() {
  if (failed(verifyRank(*this, "a result", getResult(), 2, 2)))
    return failure();
  Type element = getType().getElementType();
  if (!isNarrowFloat(element) && !element.isF32())
    return emitOpError() << "expected a result of f16, bf16 or f32";
  Shape result = getShape(getResult());
  return verifyQuantized(*this, result[0], result[1]);
}

LogicalResult QuantizeOp::verify() {
  Shape shape = getShape(getInput());
  return failure(failed(verifyRank(*this, "an input", getInput(), 1)) ||
                 failed(verifyShape(*this, "codes", getCodes(), shape)) ||
                 failed(verifyShape(*this, "scales", getScales(),
                                    ArrayRef(shape).drop_back())));
}

SmallVector<int64_t> QuantizeOp::getRowAxes() {
  return {getInput().getType().getRank() - 1};
}

GatherOp MatmulOp::getChoice() {
  auto gather = getRhs().getDefiningOp<GatherOp>();
  return gather && gather.getType().getRank() == 3 && gather.takesSlices()
             ? gather
             : nullptr;
}

Value MatmulOp::getMatrices() {
  return getChoice() ? getChoice().getData() : Value(getRhs());
}

bool isChoiceOfMatrices(Value tensor) {
  return !tensor.use_empty() &&
         llvm::all_of(tensor.getUses(), [](OpOperand &use) {
           auto product = dyn_cast<MatmulOp>(use.getOwner());
           return product && use == product.getRhsMutable() &&
                  product.getChoice();
         });
}

/// The operand's index for the batch of `result`, and these last two axes.
static Indices getOperandIndex(Value operand, ArrayRef<Index> result, Index row,
                               Index column, bool transposed) {
  Indices index = broadcastIndex(result.drop_back(2),
                                 ArrayRef(getShape(operand)).drop_back(2));
  if (transposed)
    std::swap(row, column);
  index.append({row, column});
  return index;
}

Indices MatmulOp::getLhsIndex(ArrayRef<Index> index, const Index &k) {
  return getOperandIndex(getLhs(), index, index[index.size() - 2], k,
                         getTransposeLhs());
}

Indices MatmulOp::getRhsIndex(ArrayRef<Index> index, const Index &k) {
  return getOperandIndex(getRhs(), index, k, index.back(), getTransposeRhs());
}

} // namespace mlir::pumice
