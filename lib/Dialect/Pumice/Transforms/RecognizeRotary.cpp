// Finds `x * cos + concat(-second half, first half) * sin`.

#include "Recognition.h"

namespace mlir::pumice {

constexpr int kMaxAngleOps = 10;

static bool isLastAxis(int64_t axis, Value tensor) {
  return axis + 1 == std::ssize(getShape(tensor));
}

/// Whether the last axis is known to hold the same values twice.
static bool repeatsHalf(Value value, int depth = 0) {
  Operation *op = value.getDefiningOp();
  if (matchSplat(value))
    return true;
  if (!op || depth == kMaxAngleOps)
    return false;
  auto repeats = [&](Value operand) { return repeatsHalf(operand, depth + 1); };
  if (auto concat = dyn_cast<ConcatOp>(op))
    return isLastAxis(concat.getAxisAttr().getInt(), value) &&
           op->getNumOperands() == 2 && op->getOperand(0) == op->getOperand(1);
  if (op->hasTrait<OpTrait::Elementwise>())
    return llvm::all_of(op->getOperands(), repeats);
  if (!isa<ReshapeOp, BroadcastOp>(op))
    return false;
  Shape from = getShape(op->getOperand(0));
  return !from.empty() && from.back() == getShape(value).back() &&
         repeats(op->getOperand(0));
}

/// Half of a value that `repeatsHalf`, if that is a view of the two halves
/// just as they were joined. The joined tensor then need not be stored.
static Value findUnjoinedHalf(GraphBuilder &b, Value value) {
  Operation *op = value.getDefiningOp();
  if (matchSplat(value) || !isa<ConcatOp, ReshapeOp, BroadcastOp>(op))
    return {};
  if (isa<ConcatOp>(op))
    return op->getOperand(0);
  Value half = findUnjoinedHalf(b, op->getOperand(0));
  if (!half)
    return {};
  Shape shape = getShape(value);
  shape.back() = getShape(half).back();
  return isa<ReshapeOp>(op) ? b.reshape(half, shape) : b.broadcast(half, shape);
}

/// Whether `value` is half of the last axis of `x`: the first, or the second.
static bool isHalf(Value value, Value x, int64_t which) {
  auto slice = value.getDefiningOp<SliceOp>();
  if (!slice || slice.getInput() != x)
    return false;
  int64_t half = slice.getType().getShape().back();
  return half > 0 && 2 * half == slice.getInput().getType().getShape().back() &&
         slice.getStarts().back() == which * half &&
         llvm::all_of(slice.getSteps(), [](int64_t step) { return step == 1; });
}

static bool isQuarterTurn(Value value, Value x) {
  auto concat = value.getDefiningOp<ConcatOp>();
  if (!concat || concat.getNumOperands() != 2 ||
      !isLastAxis(concat.getAxisAttr().getInt(), value))
    return false;
  Operation *negation = concat.getOperand(0).getDefiningOp();
  return (isa_and_present<arith::NegFOp>(negation) ||
          isActivation(negation, Activation::Neg)) &&
         isHalf(negation->getOperand(0), x, 1) &&
         isHalf(concat.getOperand(1), x, 0);
}

Value recognizeRotary(arith::AddFOp root) {
  for (unsigned order = 0; order < 8; ++order) {
    unsigned term = order & 1, xSide = order >> 1 & 1, turnSide = order >> 2;
    auto straight = root->getOperand(term).getDefiningOp<arith::MulFOp>(),
         turned = root->getOperand(1 - term).getDefiningOp<arith::MulFOp>();
    if (!straight || !turned)
      return {};
    Value x = straight->getOperand(xSide),
          cos = straight->getOperand(1 - xSide),
          sin = turned->getOperand(1 - turnSide);
    if (!isQuarterTurn(turned->getOperand(turnSide), x) || !repeatsHalf(cos) ||
        !repeatsHalf(sin))
      continue;
    GraphBuilder b(root);
    auto type = cast<RankedTensorType>(x.getType());
    auto halve = [&](Value angles) {
      if (Value half = findUnjoinedHalf(b, angles))
        return half;
      return b.slice(angles, type.getRank() - 1, 0, type.getShape().back() / 2);
    };
    return RotaryOp::create(b, type, x, halve(cos), halve(sin),
                            /*interleaved=*/false);
  }
  return {};
}

} // namespace mlir::pumice
