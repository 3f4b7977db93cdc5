#include "pumice/CodeGen/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace mlir::pumice {

using Predicate = arith::CmpFPredicate;

static Vector abs(const Vector &x) { return apply<math::AbsFOp>(x); }
static Vector exp(const Vector &x) { return apply<math::ExpOp>(x); }

/// Evaluates a polynomial, whose coefficients start with the highest power.
static Vector horner(const Vector &x, ArrayRef<double> coefficients) {
  Vector sum = x.constant(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = multiplyAdd(sum, x, x.constant(coefficient));
  return sum;
}

/// Tests the bits, because Vulkan has no unordered comparison and a driver may
/// fold `x != x` to false.
Vector emitIsNan(const Vector &x) {
  Type bits =
      x.getBuilder().getIntegerType(x.getType().getIntOrFloatBitWidth());
  auto dropSign = [&](const Vector &number) {
    Vector word = convert<arith::BitcastOp>(number, bits);
    return word << 1;
  };
  return compare(arith::CmpIPredicate::ugt, dropSign(x),
                 dropSign(x.constant(HUGE_VAL)));
}

Vector emitDecay(const Vector &x) { return select(x < -104, 0, exp(x)); }

Vector emitReciprocalOrZero(const Vector &x) {
  return select(compare(Predicate::OEQ, x, x.constant(0)), 0, 1 / x);
}

/// Compares bits, because a driver would turn a float comparison into a maximum
/// that drops NaN. As signed integers, negative floats are those up to -inf.
static Vector relu(const Vector &x) {
  if (x.getType().isF64())
    return select(x < 0, 0, x);
  ImplicitLocOpBuilder &builder = x.getBuilder();
  Vector bits = convert<arith::BitcastOp>(x, builder.getI32Type());
  Vector minusInfinity = bits.constant(std::bit_cast<int32_t>(-HUGE_VALF));
  return select(compare(arith::CmpIPredicate::sle, bits, minusInfinity), 0, x);
}

static Vector sigmoid(const Vector &x) {
  // Vulkan's division is undefined for divisors past 2^126.
  return select(x < -87, 0, 1 / (1 + exp(-x)));
}

Vector emitTanh(const Vector &x) {
  Vector decay = emitDecay(-2 * abs(x));
  Vector large = (1 - decay) / (1 + decay);
  // Near 0, `1 - decay` cancels; the Taylor series does not.
  Vector small =
      x * horner(x * x, {62. / 2835, -17. / 315, 2. / 15, -1. / 3, 1});
  return select(abs(x) < 0.3, small, select(x < 0, -large, large));
}

/// For `x >= 0`, within 1.5e-7 (Abramowitz and Stegun, 7.1.26).
static Vector erfc(const Vector &x) {
  Vector t = 1 / horner(x, {0.3275911, 1});
  Vector series = horner(
      t, {1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592});
  return series * t * exp(-x * x);
}

Vector emitErf(const Vector &x) {
  Vector large = select(compare(Predicate::OGT, abs(x), x.constant(4)), 1,
                        1 - erfc(abs(x)));
  Vector small =
      2 * std::numbers::inv_sqrtpi * x *
      horner(x * x, {-1. / 1320, 1. / 216, -1. / 42, 1. / 10, -1. / 3, 1});
  return select(abs(x) < 0.5, small, select(x < 0, -large, large));
}

/// Computes `x * P(x)`, where `P(x) = 1 - P(-x)`. The polynomial `tail` is a
/// minimax fit of `log2(P(-|x|))` that keeps falling as `|x|` grows. This form
/// needs no division, and its error is below 1.1e-7.
static Vector gelu(const Vector &x, ArrayRef<double> tail) {
  Vector share = apply<math::Exp2Op>(horner(abs(x), tail));
  return x * select(x < 0, share, 1 - share);
}

Vector emitPow(const Vector &base, const Vector &exponent) {
  auto equals = [](const Vector &a, double b) {
    return compare(Predicate::OEQ, a, a.constant(b));
  };
  auto isWhole = [](const Vector &x) {
    return compare(Predicate::OEQ, apply<math::FloorOp>(x), x);
  };
  Vector atZero = select(exponent < 0, HUGE_VAL, 0 * exponent);
  Vector magnitude = select(equals(base, 0), atZero,
                            exp(exponent * apply<math::LogOp>(abs(base))));
  Vector negative =
      select(isWhole(0.5 * exponent), magnitude,
             select(isWhole(exponent), -magnitude, base.constant(NAN)));
  Vector isOne = equals(exponent, 0) | equals(base, 1);
  return select(isOne, 1, select(base < 0, negative, magnitude));
}

/// The 64 bits of 2 / pi that end `count` places behind the point, for a count
/// from 32 to 191.
static Vector getBitsOfTwoOverPi(const Vector &count) {
  static constexpr uint32_t kWords[] = {0,          0xA2F9836E, 0x4E441529,
                                        0xFC2757D1, 0xF534DDC0, 0xDB629599,
                                        0x3C439041};
  auto getWord = [&](int offset) {
    auto constant = [&](int i) {
      return count.constant(static_cast<int32_t>(kWords[i + offset]));
    };
    Vector word = constant(0);
    for (int i = 1; i < 5; ++i)
      word = select(compare(arith::CmpIPredicate::sge, count,
                            count.constant(32 * (i + 1))),
                    constant(i), word);
    return convert<arith::ExtUIOp>(word, count.getBuilder().getI64Type());
  };
  Vector high = getWord(0), middle = getWord(1), low = getWord(2);
  Vector shift = convert<arith::ExtUIOp>(count & 31, low.getType());
  Vector upper = (high << 32) + middle;
  return (upper << shift) + (low >> (low.constant(32) - shift));
}

/// Payne and Hanek's reduction. A float is `significand * 2^(exponent - 150)`,
/// so its product with the right bits of 2 / pi is its angle as a fixed-point
/// number: 2 bits of quarter turns, and 62 of fraction. Whole turns overflow
/// away. Being in integers, it is safe from a driver's reordering of sums.
Vector emitSine(const Vector &x, int quarters) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  Type word = builder.getI32Type(), single = x.getType();
  Vector bits = convert<arith::BitcastOp>(abs(x), word);
  Vector exponent = bits >> 23;
  Vector significand = (bits & 0x7FFFFF) | 0x800000;
  Vector angle = convert<arith::ExtUIOp>(significand, builder.getI64Type()) *
                 getBitsOfTwoOverPi(exponent - 88);
  auto getBitsFrom = [&](int lowest) {
    return convert<arith::TruncIOp>(angle >> lowest, word);
  };

  // Read as signed, the fraction counts from the nearest quarter turn.
  Vector fraction =
      convert<arith::SIToFPOp>(getBitsFrom(30), single) +
      0x1p-30 * convert<arith::SIToFPOp>(getBitsFrom(0) & 0x3FFFFFFF, single);
  Vector nearest = (getBitsFrom(61) + 1) >> 1;
  Vector isSmall = abs(x) < 0.75;
  Vector rest = select(isSmall, x, std::numbers::pi * 0x1p-33 * fraction);
  Vector turn = select(isSmall, 0, nearest) + quarters;
  auto hasBit = [&](int bit) {
    return compare(arith::CmpIPredicate::ne, turn & bit, turn.constant(0));
  };

  // Taylor's series, up to an eighth of a turn.
  Vector square = rest * rest;
  Vector value = select(
      hasBit(1), horner(square, {1. / 40320, -1. / 720, 1. / 24, -0.5, 1}),
      rest * horner(square, {1. / 362880, -1. / 5040, 1. / 120, -1. / 6, 1}));
  Vector flips = hasBit(2);
  if (quarters % 2 == 0)
    flips = flips ^ compare(Predicate::OLE, x, x.constant(-0.75));
  return select(
      compare(arith::CmpIPredicate::eq, exponent, exponent.constant(255)), NAN,
      select(flips, -value, value));
}

/// A driver may round ties away from zero, so a tie is halved, rounded and
/// doubled, which gives its even neighbour.
Vector emitRoundEven(const Vector &x) {
  Vector nearest = apply<math::RoundEvenOp>(x);
  Vector isTie = compare(Predicate::OEQ, abs(x - nearest), x.constant(0.5));
  return select(isTie, 2 * apply<math::RoundEvenOp>(0.5 * x), nearest);
}

Vector emitActivation(Activation kind, const Vector &x) {
  switch (kind) {
  case Activation::Relu:
    return relu(x);
  case Activation::Sigmoid:
    return sigmoid(x);
  case Activation::Tanh:
    return emitTanh(x);
  case Activation::Gelu:
    return gelu(x,
                {-2.04992063e-6, 3.00619195e-5, -1.42434089e-4, -2.4097504e-4,
                 7.19637256e-3, -0.0525850748, -0.459180665, -1.15110798, -1});
  case Activation::GeluTanh:
    return gelu(x,
                {-2.80507805e-5, 4.53220783e-4, -2.46901605e-3, 3.76962151e-3,
                 3.89628065e-3, -0.0494831385, -0.45972155, -1.15106266, -1});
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
