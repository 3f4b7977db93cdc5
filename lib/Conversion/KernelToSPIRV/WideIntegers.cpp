// 64-bit integers as pairs of words, for targets without the feature int64.

#include "ShaderBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::pumice {

struct ShaderBuilder::Halves {
  using enum arith::CmpIPredicate;

  Vector low, high;

  static Halves extend(const Vector &word) { return {word, word.constant(0)}; }
  static Halves choose(const Vector &condition, const Halves &a,
                       const Halves &b) {
    return {select(condition, a.low, b.low), select(condition, a.high, b.high)};
  }
  template <typename OpT>
  Halves bitwise(const Halves &other) const {
    return {apply<OpT>(low, other.low), apply<OpT>(high, other.high)};
  }

  Vector word(int32_t value) const { return low.constant(value); }
  Vector toWord(const Vector &bit) const { return select(bit, 1, word(0)); }
  Vector isNegative() const { return compare(slt, high, word(0)); }
  Vector isNonzero() const { return compare(ne, low | high, word(0)); }

  Halves operator+(const Halves &other) const {
    Vector sum = low + other.low;
    return {sum, high + other.high + toWord(compare(ult, sum, low))};
  }
  Halves operator-(const Halves &other) const {
    return {low - other.low,
            high - other.high - toWord(compare(ult, low, other.low))};
  }
  Halves operator*(const Halves &other) const {
    auto product =
        arith::MulUIExtendedOp::create(low.getBuilder(), low[0], other.low[0]);
    Vector carried(low.getBuilder(), product.getHigh());
    return {
        {low.getBuilder(), product.getLow()},
        multiplyAdd(low, other.high, multiplyAdd(high, other.low, carried))};
  }
  Halves negateIf(const Vector &condition) const {
    return choose(condition, extend(word(0)) - *this, *this);
  }
  Halves abs() const { return negateIf(isNegative()); }

  Vector compareWith(arith::CmpIPredicate predicate,
                     const Halves &other) const {
    // Low halves decide only between equal high ones, and have no sign.
    arith::CmpIPredicate ofLow = predicate == slt   ? ult
                                 : predicate == sle ? ule
                                 : predicate == sgt ? ugt
                                 : predicate == sge ? uge
                                                    : predicate;
    return select(compare(eq, high, other.high), compare(ofLow, low, other.low),
                  compare(predicate, high, other.high));
  }

  /// The bits that cross from one half to the other move in two steps, since a
  /// shift by 32 is undefined.
  Halves shiftLeft(const Vector &count) const {
    Vector near = count & 31, moved = low << near;
    Vector crossing = (low >> 1) >> (near ^ 31);
    return choose(compare(ult, count, word(32)),
                  {moved, (high << near) | crossing}, {word(0), moved});
  }
  template <typename ShiftOp = arith::ShRUIOp>
  Halves shiftRight(const Vector &count) const {
    Vector near = count & 31, moved = apply<ShiftOp>(high, near);
    Vector crossing = (high << 1) << (near ^ 31);
    Vector fill = apply<ShiftOp>(apply<ShiftOp>(high, word(31)), word(1));
    return choose(compare(ult, count, word(32)),
                  {(low >> near) | crossing, moved}, {moved, fill});
  }

  /// Unsigned. It keeps the leading 31 bits and sets the last if any other is
  /// set, which then round as the whole number would.
  Vector toFloat() const {
    ImplicitLocOpBuilder &b = low.getBuilder();
    Vector highest(b, spirv::GLFindUMsbOp::create(b, high[0]).getResult());
    Vector count = select(compare(eq, high, word(0)), low >> 31, highest + 2);
    Halves leading = shiftRight(count);
    Vector isInexact = (*this - leading.shiftLeft(count)).isNonzero();
    Vector scale = (count + 127) << 23;
    return pumice::convert<arith::SIToFPOp>(leading.low | toWord(isInexact),
                                            b.getF32Type()) *
           pumice::convert<arith::BitcastOp>(scale, b.getF32Type());
  }

  /// A float is `significand * 2^(exponent - 150)`.
  static Halves fromFloat(const Vector &x) {
    Vector bits =
        pumice::convert<arith::BitcastOp>(x, x.getBuilder().getI32Type());
    Halves significand = extend((bits & 0x7FFFFF) | 0x800000);
    Vector exponent = (bits >> 23) & 0xFF;
    Vector up = exponent - 150, zero = bits.constant(0);
    Vector down = apply<arith::MinSIOp>(zero - up, bits.constant(31));
    return choose(compare(slt, up, zero), significand.shiftRight(down),
                  significand.shiftLeft(up))
        .negateIf(compare(slt, bits, zero));
  }
};

ShaderBuilder::Halves ShaderBuilder::split(Value original) {
  return {{b, extract(get(original), 0)}, {b, extract(get(original), 1)}};
}

/// The unsigned quotient and remainder. Numbers that fit a word, as sizes and
/// positions do, take one instruction, and others take long division.
std::pair<ShaderBuilder::Halves, ShaderBuilder::Halves>
ShaderBuilder::divide(const Halves &dividend, const Halves &divisor) {
  using enum arith::CmpIPredicate;
  Vector zero = dividend.word(0), one = dividend.word(1);
  Vector isShort = compare(eq, dividend.high | divisor.high, zero);
  Vector nonzero = apply<arith::MaxUIOp>(divisor.low, one);
  // The dividend's bits leave the quotient at the top, as its own come in.
  Halves start = Halves::choose(
      isShort, Halves::extend(apply<arith::DivUIOp>(dividend.low, nonzero)),
      dividend);
  Vector rest =
      select(isShort, apply<arith::RemUIOp>(dividend.low, nonzero), zero);
  SmallVector<Vector> end = repeat(
      {select(isShort, 0, dividend.word(64)), start.low, start.high, rest,
       zero},
      [&](ArrayRef<Vector> last) -> SmallVector<Vector> {
        Halves quotient{last[1], last[2]}, remainder{last[3], last[4]};
        Halves doubled = remainder + remainder +
                         Halves::extend(quotient.toWord(quotient.isNegative()));
        Vector fits =
            remainder.isNegative() | doubled.compareWith(uge, divisor);
        quotient = quotient + quotient + Halves::extend(quotient.toWord(fits));
        remainder = Halves::choose(fits, doubled - divisor, doubled);
        return {last[0] - one, quotient.low, quotient.high, remainder.low,
                remainder.high};
      });
  return {{end[1], end[2]}, {end[3], end[4]}};
}

/// For the ops that give an i64.
ShaderBuilder::Halves ShaderBuilder::computeWide(Operation *op) {
  using enum arith::CmpIPredicate;
  if (auto number = dyn_cast<arith::ConstantIntOp>(op))
    return {{b, constant(static_cast<int32_t>(number.value()))},
            {b, constant(number.value() >> 32)}};
  Vector first(b, get(op->getOperand(0)));
  if (isa<arith::ExtUIOp>(op))
    return Halves::extend(
        pumice::convert<arith::ExtUIOp>(first, b.getI32Type()));
  if (isa<arith::ExtSIOp>(op)) {
    Vector low = pumice::convert<arith::ExtSIOp>(first, b.getI32Type());
    return {low, apply<arith::ShRSIOp>(low, low.constant(31))};
  }
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    return Halves::fromFloat(first);
  if (auto choice = dyn_cast<arith::SelectOp>(op)) {
    Halves taken = split(choice.getTrueValue());
    return Halves::choose(first, taken, split(choice.getFalseValue()));
  }

  Halves x = split(op->getOperand(0)), y = split(op->getOperands().back());
  auto keep = [&](arith::CmpIPredicate predicate) {
    return Halves::choose(x.compareWith(predicate, y), x, y);
  };
  auto divideMagnitudes = [&] {
    Halves dividend = x.abs();
    return divide(dividend, y.abs());
  };
  return TypeSwitch<Operation *, Halves>(op)
      .Case([&](arith::AddIOp) { return x + y; })
      .Case([&](arith::SubIOp) { return x - y; })
      .Case([&](arith::MulIOp) { return x * y; })
      .Case([&](arith::DivUIOp) { return divide(x, y).first; })
      .Case([&](arith::RemUIOp) { return divide(x, y).second; })
      .Case([&](arith::DivSIOp) {
        return divideMagnitudes().first.negateIf(
            x.bitwise<arith::XOrIOp>(y).isNegative());
      })
      .Case([&](arith::RemSIOp) {
        return divideMagnitudes().second.negateIf(x.isNegative());
      })
      .Case([&](math::AbsIOp) { return x.abs(); })
      .Case([&](arith::MaxSIOp) { return keep(sgt); })
      .Case([&](arith::MaxUIOp) { return keep(ugt); })
      .Case([&](arith::MinSIOp) { return keep(slt); })
      .Case([&](arith::MinUIOp) { return keep(ult); })
      .Case<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(
          [&](auto known) { return x.bitwise<decltype(known)>(y); })
      .Case([&](arith::ShLIOp) { return x.shiftLeft(y.low); })
      .Case<arith::ShRSIOp, arith::ShRUIOp>(
          [&](auto known) { return x.shiftRight<decltype(known)>(y.low); })
      .Case([&](arith::BitcastOp) { return x; })
      .Default([&](Operation *) {
        // Converting the arithmetic then fails on this copy, and names it.
        b.clone(*op, values);
        return x;
      });
}

Value ShaderBuilder::translateWide(Operation *op) {
  Type type = op->getResult(0).getType();
  if (type.isInteger(64)) {
    Halves result = computeWide(op);
    return spirv::CompositeConstructOp::create(
        b, convert(type), ValueRange{result.low[0], result.high[0]});
  }
  Halves x = split(op->getOperand(0));
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return x.compareWith(comparison.getPredicate(),
                         split(comparison.getRhs()))[0];
  if (isa<arith::UIToFPOp>(op))
    return x.toFloat()[0];
  if (isa<arith::SIToFPOp>(op)) {
    Vector magnitude = x.abs().toFloat(), negated = -magnitude;
    return select(x.isNegative(), negated, magnitude)[0];
  }
  return pumice::convert<arith::TruncIOp>(x.low, type)[0];
}

} // namespace mlir::pumice
