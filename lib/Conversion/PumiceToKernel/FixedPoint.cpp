#include "FixedPoint.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

FixedPoint::FixedPoint(KernelBuilder &b, ArrayRef<Value> floats,
                       bool alternates)
    : b(b) {
  Type word = b.getI32Type(), single = b.getF32Type();
  Vector all(b, floats), peak = all.constant(0x1p-100);
  for (unsigned i = 0; i < all.size(); ++i) {
    peak = larger(peak, apply<math::AbsFOp>(all.at(i)));
    total = i == 0 ? all.at(i) : total + all.at(i);
  }
  // Scale the peak to between 2^14 and 2^15, with room for the 128 added below.
  Vector exponent =
      convert<arith::BitcastOp>(peak * (1 + 0x1p-7), word) & 0x7F800000;
  unit = convert<arith::BitcastOp>(exponent - (14 << 23), single);
  Vector factor = convert<arith::BitcastOp>(
      exponent.constant(254 << 23) - exponent + (14 << 23), single);
  // Adding 1.5 * 2^23 rounds into the low bits of the mantissa. With 128 more,
  // the low byte is signed once its top bit is flipped.
  Vector bits = convert<arith::BitcastOp>(
      multiplyAdd(all, factor, all.constant(0x1.8p23 + 128)), word);

  for (size_t i = 0; i < floats.size(); i += 4) {
    size_t first = alternates ? i / 8 * 8 + i / 4 % 2 : i,
           step = alternates ? 2 : 1;
    auto pair = [&](size_t place) {
      return (bits.at(first + place * step) & 0xFFFF) |
             (bits.at(first + (place + 2) * step) << 16);
    };
    constexpr int32_t kEven = 0x00FF00FF;
    Vector even = pair(0), odd = pair(1);
    high.push_back((((even >> 8) & kEven) | (odd & ~kEven))[0]);
    low.push_back((((even & kEven) | ((odd << 8) & ~kEven)) ^
                   static_cast<int32_t>(0x80808080))[0]);
  }
}

Vector FixedPoint::dot(function_ref<Vector(int64_t)> getWord) const {
  auto addDots = [&](ArrayRef<Value> bytes, Vector sum) {
    for (int64_t i = 0; i < std::ssize(bytes); ++i)
      sum = apply<kernel::DotAddOp>(Vector(b, bytes[i]), getWord(i), sum);
    return sum;
  };
  Vector sum = addDots(low, addDots(high, b.emitVector(0)) << 8);
  return convert<arith::SIToFPOp>(sum, b.getF32Type()) * unit;
}

} // namespace mlir::pumice
