// Exporters associate the factors of a GELU in every order, so this compares
// polynomials and products, not trees of ops.

#include "Recognition.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace mlir::pumice {

/// No exporter's spelling is deeper.
constexpr int kMaxNesting = 6;

namespace {

/// Coefficients, lowest power first.
using Cubic = std::array<double, 4>;

struct Factors {
  double coefficient = 1;
  SmallVector<Value> tensors;
};

} // namespace

static std::optional<Cubic> multiplyCubics(const Cubic &a, const Cubic &b) {
  Cubic product{};
  for (auto [i, p] : llvm::enumerate(a)) {
    for (auto [j, q] : llvm::enumerate(b)) {
      if (i + j < product.size())
        product[i + j] += p * q;
      else if (p * q != 0)
        return std::nullopt;
    }
  }
  return product;
}

static std::optional<Cubic> matchCubic(Value value, Value x, int depth = 0) {
  if (value == x)
    return Cubic{0, 1};
  if (std::optional<double> constant = matchSplat(value))
    return Cubic{*constant};
  Operation *op = value.getDefiningOp();
  if (depth == kMaxNesting || !isa_and_present<arith::AddFOp, arith::MulFOp,
                                               arith::DivFOp, math::PowFOp>(op))
    return std::nullopt;
  std::optional<Cubic> a = matchCubic(op->getOperand(0), x, depth + 1),
                       b = matchCubic(op->getOperand(1), x, depth + 1);
  if (!a || !b)
    return std::nullopt;
  if (isa<arith::MulFOp>(op))
    return multiplyCubics(*a, *b);
  if (isa<math::PowFOp>(op))
    return a == Cubic{0, 1} && b == Cubic{3} ? std::optional(Cubic{0, 0, 0, 1})
                                             : std::nullopt;
  if (isa<arith::DivFOp>(op))
    return b == Cubic{b->front()} ? multiplyCubics(*a, {1 / b->front()})
                                  : std::nullopt;
  std::ranges::transform(*a, *b, a->begin(), std::plus());
  return a;
}

static void collectFactors(Value value, Factors &factors, int depth = 0) {
  std::optional<Scaled> scaled = matchScaled(value);
  auto product = value.getDefiningOp<arith::MulFOp>();
  if (depth == kMaxNesting || (depth > 0 && !value.hasOneUse()) ||
      (!scaled && !product)) {
    factors.tensors.push_back(value);
  } else if (scaled) {
    factors.coefficient *= scaled->factor;
    collectFactors(scaled->tensor, factors, depth + 1);
  } else {
    for (Value operand : product->getOperands())
      collectFactors(operand, factors, depth + 1);
  }
}

bool isActivation(Operation *op, Activation kind) {
  auto activation = dyn_cast_if_present<ActivationOp>(op);
  return activation && activation.getKind() == kind;
}

/// The activation that `x * gate` is a multiple of, and that multiple.
static std::optional<std::pair<Activation, double>> matchGate(Value gate,
                                                              Value x) {
  Operation *op = gate.getDefiningOp();
  if (isActivation(op, Activation::Sigmoid) && op->getOperand(0) == x)
    return std::pair(Activation::Silu, 1.);
  auto shifted = matchShifted(gate);
  op = shifted && shifted->second == 1 ? shifted->first.getDefiningOp()
                                       : nullptr;
  // The model's constants were rounded to its type, so compare loosely.
  double tolerance = getElementTypeOrSelf(x).isF32() ? 2e-6 : 4e-3;
  auto hasArgument = [&](const Cubic &wanted) {
    std::optional<Cubic> found = matchCubic(op->getOperand(0), x);
    return found && llvm::equal(*found, wanted, [&](double a, double b) {
             return std::abs(a - b) <= tolerance * b;
           });
  };
  using namespace std::numbers;
  if (isa_and_present<math::ErfOp>(op) && hasArgument({0, 1 / sqrt2}))
    return std::pair(Activation::Gelu, 2.);
  constexpr double kSlope = sqrt2 * inv_sqrtpi;
  if ((isa_and_present<math::TanhOp>(op) ||
       isActivation(op, Activation::Tanh)) &&
      hasArgument({0, kSlope, 0, 0.044715 * kSlope}))
    return std::pair(Activation::GeluTanh, 2.);
  return std::nullopt;
}

Value recognizeActivation(Operation *root) {
  Factors factors;
  collectFactors(root->getResult(0), factors);
  if (factors.tensors.size() != 2)
    return {};
  for (size_t side : {0, 1}) {
    Value x = factors.tensors[side];
    auto match = matchGate(factors.tensors[1 - side], x);
    if (!match)
      continue;
    GraphBuilder b(root);
    Value result = ActivationOp::create(b, match->first, x);
    double factor = factors.coefficient * match->second;
    return factor == 1
               ? result
               : arith::MulFOp::create(b, result, b.splat(factor, x.getType()));
  }
  return {};
}

} // namespace mlir::pumice
