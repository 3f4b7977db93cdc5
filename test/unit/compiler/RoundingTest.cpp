#include "pumice/Support/Rounding.h"

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

using llvm::APFloat;
using mlir::pumice::isNarrowing;
using mlir::pumice::narrow;
using ::pumice::ElementType;

static const llvm::fltSemantics &getSemantics(ElementType type) {
  if (type == ElementType::F32)
    return APFloat::IEEEsingle();
  return type == ElementType::F16 ? APFloat::IEEEhalf() : APFloat::BFloat();
}

template <typename Float>
static void expectSameAsAPFloat(Float value, ElementType to) {
  APFloat expected(value);
  bool losesInfo = false;
  expected.convert(getSemantics(to), APFloat::rmNearestTiesToEven, &losesInfo);

  auto result =
      narrow(std::as_bytes(std::span(&value, 1)),
             sizeof(Float) == 8 ? ElementType::F64 : ElementType::F32, to);
  ASSERT_EQ(!result, expected.isInfinity() && std::isfinite(value)) << value;
  if (!result)
    return;
  uint64_t bits = 0;
  std::memcpy(&bits, result->data(), result->size());
  APFloat found(getSemantics(to), llvm::APInt(8 * result->size(), bits));
  ASSERT_TRUE(expected.isNaN() ? found.isNaN() : found.bitwiseIsEqual(expected))
      << value;
}

TEST(Rounding, MatchesAPFloatAroundEveryTieOfF32) {
  // Ties of both types are multiples of 2^12.
  for (uint32_t high = 0; high < 1U << 20; ++high)
    for (uint32_t bits : {(high << 12) - 1, high << 12, (high << 12) + 1})
      for (ElementType to : {ElementType::F16, ElementType::BF16})
        ASSERT_NO_FATAL_FAILURE(
            expectSameAsAPFloat(std::bit_cast<float>(bits), to));
}

TEST(Rounding, RoundsF64OnlyOnce) {
  std::mt19937_64 random(0); // NOLINT(bugprone-random-generator-seed)
  for (int i = 0; i < 100'000; ++i) {
    // Few significant bits make ties likely, and a neighbour is just off one.
    auto significand = static_cast<double>(random() >> (38 + random() % 20));
    double value =
        std::ldexp(significand, static_cast<int>(random() % 320) - 190);
    for (double near : {value, -std::nextafter(value, INFINITY)})
      for (ElementType to :
           {ElementType::F16, ElementType::BF16, ElementType::F32})
        ASSERT_NO_FATAL_FAILURE(expectSameAsAPFloat(near, to));
  }
}

TEST(Rounding, OnlyNarrowsFloats) {
  EXPECT_TRUE(isNarrowing(ElementType::F32, ElementType::BF16));
  EXPECT_FALSE(isNarrowing(ElementType::F16, ElementType::F32));
  EXPECT_FALSE(isNarrowing(ElementType::BF16, ElementType::F16));
  EXPECT_FALSE(isNarrowing(ElementType::I32, ElementType::F16));
}
