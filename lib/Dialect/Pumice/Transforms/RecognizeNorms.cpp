#include "Recognition.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

/// Looks through views that only add axes of size 1, or drop them.
static Value skipUnitAxes(Value value) {
  auto getLongAxes = [](Value tensor) {
    Shape shape = getShape(tensor);
    llvm::erase_if(shape, [](AffineExpr size) { return size == 1; });
    return shape;
  };
  while (isa_and_present<ReshapeOp, BroadcastOp>(value.getDefiningOp())) {
    Value input = value.getDefiningOp()->getOperand(0);
    if (!areEqual(getLongAxes(input), getLongAxes(value)))
      break;
    value = input;
  }
  return value;
}

namespace {
/// One value for each row, repeated along it.
struct PerRow {
  explicit PerRow(Value repeated) : value(repeated), shape(getShape(repeated)) {
    if (auto broadcast = value.getDefiningOp<BroadcastOp>()) {
      value = broadcast.getInput();
      Shape small = getShape(value);
      small.insert(small.begin(), shape.size() - small.size(),
                   getAffineConstantExpr(1, value.getContext()));
      shape = small;
    }
    value = skipUnitAxes(value);
  }

  /// Whether the rows are those that `mean` reduces.
  bool linesUpWith(ReduceOp mean) const {
    Shape expected = getShape(mean.getInput());
    for (int64_t axis : mean.getAxes())
      expected[axis] = getAffineConstantExpr(1, value.getContext());
    return areEqual(shape, expected);
  }

  Value value;
  Shape shape;
};
} // namespace

static ReduceOp matchMean(Value value) {
  auto reduce = skipUnitAxes(value).getDefiningOp<ReduceOp>();
  return reduce && reduce.getKind() == Reduction::Mean ? reduce : nullptr;
}

/// The base, if `value` is that to the power `exponent`: 2, 1/2 or -1/2.
static Value matchPower(Value value, double exponent) {
  Operation *op = skipUnitAxes(value).getDefiningOp();
  bool matches = (isa_and_present<math::PowFOp>(op) &&
                  matchSplat(op->getOperand(1)) == exponent) ||
                 (exponent == 2 && isa_and_present<arith::MulFOp>(op) &&
                  op->getOperand(0) == op->getOperand(1)) ||
                 (exponent == 0.5 && (isa_and_present<math::SqrtOp>(op) ||
                                      isActivation(op, Activation::Sqrt))) ||
                 (exponent == -0.5 && (isa_and_present<math::RsqrtOp>(op) ||
                                       isActivation(op, Activation::Rsqrt)));
  if (matches)
    return skipUnitAxes(op->getOperand(0));
  auto reciprocal = dyn_cast_if_present<arith::DivFOp>(op);
  if (exponent < 0 && reciprocal && matchSplat(reciprocal.getLhs()) == 1)
    return matchPower(reciprocal.getRhs(), -exponent);
  return {};
}

/// `x` times `(mean(x * x) + epsilon) ^ exponent`, or over it.
static Value matchNorm(Operation *root, Value x, const PerRow &scale,
                       double exponent) {
  Value base = matchPower(scale.value, exponent);
  auto shifted = base ? matchShifted(base) : std::nullopt;
  ReduceOp variance = shifted ? matchMean(shifted->first) : nullptr;
  if (!variance || !scale.linesUpWith(variance) ||
      matchPower(variance.getInput(), 2) != skipUnitAxes(x) ||
      variance.getInput().getType() != x.getType())
    return {};
  Normalization kind = Normalization::Rms;
  if (auto centred = x.getDefiningOp<arith::SubFOp>()) {
    PerRow centre(centred.getRhs());
    ReduceOp mean = matchMean(centre.value);
    if (mean && mean.getInput() == centred.getLhs() &&
        mean.getAxes() == variance.getAxes() && centre.linesUpWith(mean)) {
      kind = Normalization::Layer;
      x = centred.getLhs();
    }
  }
  GraphBuilder b(root);
  return NormOp::create(b, x.getType(), kind, x, variance.getAxes(),
                        APFloat(shifted->second));
}

static Value skipCast(Value value) {
  value = skipUnitAxes(value);
  return isa_and_present<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp())
             ? value.getDefiningOp()->getOperand(0)
             : value;
}

/// `x` over `sqrt(sum(x * x))`, which may have a lower bound, and may be
/// computed in wider floats.
static Value matchL2Norm(Operation *root, Value x, const PerRow &divisor) {
  Value length = divisor.value;
  double least = 0;
  if (auto bounded = length.getDefiningOp<arith::MaximumFOp>())
    if (auto parts = splitOffConstant(bounded))
      std::tie(length, least) = *parts;
  Value base = matchPower(skipCast(length), 0.5);
  auto sum = base ? base.getDefiningOp<ReduceOp>() : nullptr;
  if (!sum || sum.getKind() != Reduction::Sum || sum.getAxes().empty() ||
      !divisor.linesUpWith(sum) ||
      !areEqual(getShape(sum.getInput()), getShape(x)))
    return {};
  Value squared = matchPower(sum.getInput(), 2);
  if (auto widened = squared ? squared.getDefiningOp<arith::ExtFOp>() : nullptr;
      widened && squared != skipUnitAxes(x))
    squared = skipUnitAxes(widened.getIn());
  if (squared != skipUnitAxes(x))
    return {};
  GraphBuilder b(root);
  return NormOp::create(b, x.getType(), Normalization::L2, x, sum.getAxes(),
                        APFloat(least));
}

Value recognizeNorm(Operation *root) {
  Value lhs = root->getOperand(0), rhs = root->getOperand(1);
  if (isa<arith::DivFOp>(root)) {
    Value norm = matchNorm(root, lhs, PerRow(rhs), 0.5);
    return norm ? norm : matchL2Norm(root, lhs, PerRow(rhs));
  }
  Value norm = matchNorm(root, lhs, PerRow(rhs), -0.5);
  return norm ? norm : matchNorm(root, rhs, PerRow(lhs), -0.5);
}

} // namespace mlir::pumice
