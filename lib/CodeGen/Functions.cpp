#include "pumice/CodeGen/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace mlir::pumice {

using Predicate = arith::CmpFPredicate;

static Lanes abs(const Lanes &x) { return apply<math::AbsFOp>(x); }
static Lanes exp(const Lanes &x) { return apply<math::ExpOp>(x); }

/// Highest power first.
static Lanes horner(const Lanes &x, ArrayRef<double> coefficients) {
  Lanes sum = x.constant(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = multiplyAdd(sum, x, x.constant(coefficient));
  return sum;
}

Lanes emitDecay(const Lanes &x) { return select(x < -104, 0, exp(x)); }

Lanes emitReciprocalOrZero(const Lanes &x) {
  return select(compare(Predicate::OEQ, x, x.constant(0)), 0, 1 / x);
}

/// Compares bits, or a driver would make this a maximum that drops NaN. Read as
/// signed integers, the negative numbers are those up to minus infinity.
static Lanes relu(const Lanes &x) {
  if (x.getType().isF64())
    return select(x < 0, 0, x);
  ImplicitLocOpBuilder &builder = x.getBuilder();
  Lanes bits = convert<arith::BitcastOp>(x, builder.getI32Type());
  Lanes minusInfinity = bits.constant(std::bit_cast<int32_t>(-HUGE_VALF));
  return select(compare(arith::CmpIPredicate::sle, bits, minusInfinity), 0, x);
}

static Lanes sigmoid(const Lanes &x) {
  // Vulkan's division is undefined for divisors past 2^126.
  return select(x < -87, 0, 1 / (1 + exp(-x)));
}

Lanes emitTanh(const Lanes &x) {
  Lanes decay = emitDecay(-2 * abs(x));
  Lanes large = (1 - decay) / (1 + decay);
  // Near 0, `1 - decay` cancels; the Taylor series does not.
  Lanes small =
      x * horner(x * x, {62. / 2835, -17. / 315, 2. / 15, -1. / 3, 1});
  return select(abs(x) < 0.3, small, select(x < 0, -large, large));
}

/// `factor * erfc(scale * x)` for `x >= 0`, within 1.5e-7 (Abramowitz and
/// Stegun, 7.1.26).
static Lanes scaledErfc(double factor, double scale, const Lanes &x) {
  Lanes t = 1 / horner(x, {0.3275911 * scale, 1});
  Lanes series = horner(t, {1.061405429 * factor, -1.453152027 * factor,
                            1.421413741 * factor, -0.284496736 * factor,
                            0.254829592 * factor});
  return series * t * exp(-scale * scale * x * x);
}

Lanes emitErf(const Lanes &x) {
  Lanes large = select(compare(Predicate::OGT, abs(x), x.constant(4)), 1,
                       1 - scaledErfc(1, 1, abs(x)));
  Lanes small =
      2 * std::numbers::inv_sqrtpi * x *
      horner(x * x, {-1. / 1320, 1. / 216, -1. / 42, 1. / 10, -1. / 3, 1});
  return select(abs(x) < 0.5, small, select(x < 0, -large, large));
}

static Lanes gelu(const Lanes &x) {
  Lanes tail = scaledErfc(0.5, 1 / std::numbers::sqrt2, abs(x));
  return x * select(x < 0, tail, 1 - tail);
}

Lanes emitPow(const Lanes &base, const Lanes &exponent) {
  auto equals = [](const Lanes &a, double b) {
    return compare(Predicate::OEQ, a, a.constant(b));
  };
  auto isWhole = [](const Lanes &x) {
    return compare(Predicate::OEQ, apply<math::FloorOp>(x), x);
  };
  Lanes atZero = select(exponent < 0, HUGE_VAL, 0 * exponent);
  Lanes magnitude = select(equals(base, 0), atZero,
                           exp(exponent * apply<math::LogOp>(abs(base))));
  Lanes negative =
      select(isWhole(0.5 * exponent), magnitude,
             select(isWhole(exponent), -magnitude, base.constant(NAN)));
  Lanes isOne = apply<arith::OrIOp>(equals(exponent, 0), equals(base, 1));
  return select(isOne, 1, select(base < 0, negative, magnitude));
}

/// A driver may round a tie away from zero. Half of a tie is not one.
Lanes emitRoundEven(const Lanes &x) {
  Lanes nearest = apply<math::RoundEvenOp>(x);
  Lanes isTie = compare(Predicate::OEQ, abs(x - nearest), x.constant(0.5));
  return select(isTie, 2 * apply<math::RoundEvenOp>(0.5 * x), nearest);
}

Lanes emitActivation(Activation kind, const Lanes &x) {
  switch (kind) {
  case Activation::Relu:
    return relu(x);
  case Activation::Sigmoid:
    return sigmoid(x);
  case Activation::Tanh:
    return emitTanh(x);
  case Activation::Gelu:
    return gelu(x);
  case Activation::GeluTanh: {
    // (1 + tanh(u)) / 2 is sigmoid(2u), which cannot overflow.
    double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return x * sigmoid(x * horner(x * x, {0.044715 * scale, scale}));
  }
  case Activation::Silu:
    return x * sigmoid(x);
  case Activation::Sqrt:
    return apply<math::SqrtOp>(x);
  case Activation::Rsqrt:
    return apply<math::RsqrtOp>(x);
  case Activation::Neg:
    return -x;
  case Activation::Abs:
    return abs(x);
  case Activation::Exp:
    return exp(x);
  case Activation::Log:
    return apply<math::LogOp>(x);
  }
  llvm_unreachable("unknown activation");
}

} // namespace mlir::pumice
