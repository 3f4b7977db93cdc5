// Rounds floats by their bits, since APFloat would take minutes on a big model.

#include "pumice/Support/Rounding.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace mlir::pumice {

using ::pumice::Bytes;
using ::pumice::ElementType;
using ::pumice::Result;

namespace {

template <ElementType Type, typename Storage, int FractionBits>
struct Format {
  using Bits = Storage;
  static constexpr ElementType kType = Type;
  static constexpr int kFractionBits = FractionBits;
  static constexpr int kSignBit = 8 * sizeof(Bits) - 1;
  static constexpr int kBias = (1 << (kSignBit - FractionBits - 1)) - 1;
  static constexpr uint64_t kInfinity = uint64_t{2 * kBias + 1} << FractionBits;
};

using F16 = Format<ElementType::F16, uint16_t, 10>;
using BF16 = Format<ElementType::BF16, uint16_t, 7>;
using F32 = Format<ElementType::F32, uint32_t, 23>;
using F64 = Format<ElementType::F64, uint64_t, 52>;

} // namespace

/// Takes a finite value without its sign. Overflow gives at least
/// To::kInfinity.
template <typename From, typename To>
static uint64_t roundMagnitude(uint64_t magnitude) {
  int exponent =
      std::max(static_cast<int>(magnitude >> From::kFractionBits), 1);
  uint64_t significand =
      magnitude - (static_cast<uint64_t>(exponent - 1) << From::kFractionBits);
  exponent += To::kBias - From::kBias;
  // A subnormal result keeps fewer bits.
  int dropped = From::kFractionBits - To::kFractionBits +
                std::clamp(1 - exponent, 0, To::kFractionBits + 2);
  uint64_t isOdd = (significand >> dropped) & 1;
  significand += (uint64_t{1} << (dropped - 1)) - 1 + isOdd;
  // The leading bit, and any carry out of it, adds to the exponent.
  return (static_cast<uint64_t>(std::max(exponent - 1, 0))
          << To::kFractionBits) +
         (significand >> dropped);
}

template <typename From, typename To>
static Result<std::vector<std::byte>> narrowAll(Bytes values) {
  using Float = std::conditional_t<std::is_same_v<From, F64>, double, float>;
  size_t count = values.size() / sizeof(Float);
  std::vector<std::byte> results(count * sizeof(typename To::Bits));
  for (size_t i = 0; i < count; ++i) {
    typename From::Bits bits;
    std::memcpy(&bits, &values[i * sizeof(bits)], sizeof(bits));
    uint64_t sign = bits >> From::kSignBit;
    uint64_t magnitude = bits - (sign << From::kSignBit);

    uint64_t rounded = To::kInfinity;
    if (magnitude < From::kInfinity) {
      rounded = roundMagnitude<From, To>(magnitude);
      if (rounded >= To::kInfinity)
        return ::pumice::fail(::pumice::ErrorCode::InvalidArgument,
                              "the value ", std::bit_cast<Float>(bits),
                              " overflows ",
                              ::pumice::elementTypeName(To::kType));
    } else if (magnitude > From::kInfinity) {
      rounded |= uint64_t{1} << (To::kFractionBits - 1); // A quiet NaN.
    }
    auto result = static_cast<To::Bits>(sign << To::kSignBit | rounded);
    std::memcpy(&results[i * sizeof(result)], &result, sizeof(result));
  }
  return results;
}

bool isNarrowing(ElementType from, ElementType to) {
  return ::pumice::isFloat(from) && ::pumice::isFloat(to) &&
         ::pumice::elementBytes(to) < ::pumice::elementBytes(from);
}

Result<std::vector<std::byte>> narrow(Bytes values, ElementType from,
                                      ElementType to) {
  assert(isNarrowing(from, to));
  if (to == ElementType::F32)
    return narrowAll<F64, F32>(values);
  if (from == ElementType::F64)
    return to == ElementType::F16 ? narrowAll<F64, F16>(values)
                                  : narrowAll<F64, BF16>(values);
  return to == ElementType::F16 ? narrowAll<F32, F16>(values)
                                : narrowAll<F32, BF16>(values);
}

} // namespace mlir::pumice
