#include "Verification.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::pumice {

/// Folds a view that changes nothing, and skips an inner view of the same kind.
template <typename OpT>
static OpFoldResult foldRepeated(OpT op) {
  if (op.getInput().getType() == op.getType())
    return op.getInput();
  auto inner = op.getInput().template getDefiningOp<OpT>();
  if (!inner)
    return {};
  op.getInputMutable().assign(inner.getInput());
  return op.getResult();
}

LogicalResult ReshapeOp::verify() {
  Shape input = getShape(getInput()), result = getShape(getResult());
  if (areEqual(getProduct(input, getContext()),
               getProduct(result, getContext())))
    return success();
  return emitOpError() << "cannot reshape " << toString(input) << " to "
                       << toString(result);
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) { return foldRepeated(*this); }

Indices ReshapeOp::getSourceIndex(IndexSpace &space, ArrayRef<Index> index) {
  return space.reshape(index, getShape(getResult()), getShape(getInput()));
}

Indices ReshapeOp::getResultIndex(IndexSpace &space, ArrayRef<Index> index) {
  return space.reshape(index, getShape(getInput()), getShape(getResult()));
}

void TransposeOp::build(OpBuilder &builder, OperationState &state, Value input,
                        ArrayRef<int64_t> permutation) {
  build(builder, state,
        getTensorType(applyPermutation(getShape(input), permutation),
                      getElementTypeOrSelf(input)),
        input, permutation);
}

LogicalResult TransposeOp::verify() {
  Shape input = getShape(getInput());
  if (getPermutation().size() != input.size() ||
      !isPermutationVector(getPermutation()))
    return emitOpError() << "expected a permutation of " << input.size()
                         << " axes, found [" << getPermutation() << "]";
  return verifyShape(*this, "a result", getResult(),
                     applyPermutation(input, getPermutation()));
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (isIdentityPermutation(getPermutation()) &&
      getInput().getType() == getType())
    return getInput();
  auto inner = getInput().getDefiningOp<TransposeOp>();
  if (!inner)
    return {};
  setPermutation(applyPermutation(inner.getPermutation(), getPermutation()));
  getInputMutable().assign(inner.getInput());
  return getResult();
}

Indices TransposeOp::getSourceIndex(IndexSpace &, ArrayRef<Index> index) {
  return Indices(
      applyPermutation(index, invertPermutationVector(getPermutation())));
}

Indices TransposeOp::getResultIndex(IndexSpace &, ArrayRef<Index> index) {
  return Indices(applyPermutation(index, getPermutation()));
}

LogicalResult RollOp::verify() {
  ArrayRef<int64_t> shape = getInput().getType().getShape();
  if (shape.empty() || getAxis() >= shape.size() - 1 || shape[getAxis()] < 0 ||
      std::cmp_greater_equal(getShift(), shape[getAxis()]))
    return emitOpError()
           << "expected a static axis before the last, and a shift within it";
  return verifyShape(*this, "a result", getResult(), getShape(getInput()));
}

static Indices roll(RollOp op, ArrayRef<Index> index, bool forward) {
  int64_t size = op.getType().getDimSize(op.getAxis()),
          shift = op.getShiftAttr().getInt();
  Indices moved(index);
  moved[op.getAxis()] =
      (index[op.getAxis()] + (forward ? shift : size - shift)) % size;
  return moved;
}

Indices RollOp::getSourceIndex(IndexSpace &, ArrayRef<Index> index) {
  return roll(*this, index, /*forward=*/false);
}

Indices RollOp::getResultIndex(IndexSpace &, ArrayRef<Index> index) {
  return roll(*this, index, /*forward=*/true);
}

LogicalResult BroadcastOp::verify() {
  Shape input = getShape(getInput()), result = getShape(getResult());
  std::optional<Shape> both = broadcastShapes(input, result);
  if (both && areEqual(*both, result))
    return success();
  return emitOpError() << "cannot broadcast " << toString(input) << " to "
                       << toString(result);
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) { return foldRepeated(*this); }

Indices BroadcastOp::getSourceIndex(IndexSpace &, ArrayRef<Index> index) {
  return broadcastIndex(index, getShape(getInput()));
}

LogicalResult SliceOp::verify() {
  Shape input = getShape(getInput()), result = getShape(getResult());
  size_t rank = input.size();
  if (failed(verifyRank(*this, "a result", getResult(), rank, rank)) ||
      failed(verifyList(*this, "starts", getStarts(), rank, 0)) ||
      failed(verifyList(*this, "steps", getSteps(), rank, -INT32_MAX)))
    return failure();
  // Dynamic axes depend on the module's bounds: pumice-verify-model has those.
  for (size_t axis = 0; axis < rank; ++axis) {
    std::optional<int64_t> size = getStaticSize(input[axis]);
    int64_t count =
        std::min<int64_t>(getStaticSize(result[axis]).value_or(0), INT32_MAX);
    int64_t first = getStarts()[axis],
            last = first + (count - 1) * getSteps()[axis];
    if (size && count > 0 && (last < 0 || std::max(first, last) >= *size))
      return emitOpError() << "reads from " << first << " to " << last
                           << " on axis " << axis << ", of size " << *size;
  }
  return success();
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  bool whole =
      getInput().getType() == getType() &&
      llvm::all_of(getSteps(), [](int64_t step) { return step == 1; }) &&
      llvm::all_of(getStarts(), [](int64_t start) { return start == 0; });
  return whole ? getInput() : OpFoldResult();
}

Indices SliceOp::getSourceIndex(IndexSpace &, ArrayRef<Index> index) {
  Indices source;
  for (auto [i, start, step] : llvm::zip(index, getStarts(), getSteps()))
    source.push_back(start + i * step);
  return source;
}

static Shape getWindowsShape(Value input, ArrayRef<int64_t> sizes,
                             ArrayRef<int64_t> strides,
                             ArrayRef<int64_t> dilations) {
  using List = SmallVector<int64_t, 3>;
  List none(sizes.size(), 0);
  SlidingWindow window{List(sizes), List(strides), List(dilations), none, none};
  Shape from = getShape(input), shape = {from.front()};
  shape.append(window.getPositions(ArrayRef(from).slice(1, sizes.size())));
  shape.append(getShape(sizes, input.getContext()));
  shape.push_back(from.back());
  return shape;
}

void WindowsOp::build(OpBuilder &builder, OperationState &state, Value input,
                      const SlidingWindow &window) {
  Shape shape =
      getWindowsShape(input, window.sizes, window.strides, window.dilations);
  build(builder, state, getTensorType(shape, getElementTypeOrSelf(input)),
        input, window.sizes, window.strides, window.dilations);
}

LogicalResult WindowsOp::verify() {
  size_t axes = getShape(getInput()).size() - 2;
  return failure(
      failed(verifyRank(*this, "an input", getInput(), 3, 5)) ||
      failed(verifyList(*this, "the window", getWindow(), axes, 1)) ||
      failed(verifyList(*this, "strides", getStrides(), axes, 1)) ||
      failed(verifyList(*this, "dilations", getDilations(), axes, 1)) ||
      failed(verifyShape(*this, "a result", getResult(),
                         getWindowsShape(getInput(), getWindow(), getStrides(),
                                         getDilations()))));
}

Indices WindowsOp::getSourceIndex(IndexSpace &, ArrayRef<Index> index) {
  size_t axes = getWindow().size();
  Indices source = {index.front()};
  for (size_t i = 0; i < axes; ++i)
    source.push_back(index[1 + i] * getStrides()[i] +
                     index[1 + axes + i] * getDilations()[i]);
  source.push_back(index.back());
  return source;
}

static Shape getPaddedShape(Value input, ArrayRef<int64_t> low,
                            ArrayRef<int64_t> high) {
  Shape shape = getShape(input);
  for (auto [size, before, after] : llvm::zip(shape, low, high))
    size = size + (before + after);
  return shape;
}

void PadOp::build(OpBuilder &builder, OperationState &state, Value input,
                  ArrayRef<int64_t> low, ArrayRef<int64_t> high,
                  TypedAttr value) {
  build(builder, state,
        getTensorType(getPaddedShape(input, low, high),
                      getElementTypeOrSelf(input)),
        input, low, high, value);
}

LogicalResult PadOp::verify() {
  size_t rank = getShape(getInput()).size();
  if (TypedAttr value = getValueAttr();
      value && (!isa<FloatAttr, IntegerAttr>(value) ||
                value.getType() != getType().getElementType()))
    return emitOpError() << "expected a value of " << getType().getElementType()
                         << ", found " << value;
  return failure(
      failed(verifyList(*this, "low", getLow(), rank, 0)) ||
      failed(verifyList(*this, "high", getHigh(), rank, 0)) ||
      failed(verifyShape(*this, "a result", getResult(),
                         getPaddedShape(getInput(), getLow(), getHigh()))));
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : OpFoldResult();
}

LogicalResult ConcatOp::verify() {
  if (failed(verifyAxis(*this, getAxisAttr().getInt(), getResult())))
    return failure();
  Shape result = getShape(getResult());
  AffineExpr total = getAffineConstantExpr(0, getContext());
  for (Value input : getInputs()) {
    if (failed(
            verifyRank(*this, "an input", input, result.size(), result.size())))
      return failure();
    result[getAxis()] = getShape(input)[getAxis()];
    total = total + result[getAxis()];
    if (failed(verifyShape(*this, "an input", input, result)))
      return failure();
  }
  result[getAxis()] = total;
  return verifyShape(*this, "a result", getResult(), result);
}

} // namespace mlir::pumice
