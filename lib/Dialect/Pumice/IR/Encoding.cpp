// The block formats, under the names that GGUF gives them.

#include "pumice/Dialect/Pumice/IR/Encoding.h"

#include <numeric>

namespace mlir::pumice {

using Bits = BlockFormat::Bits;
using Factor = BlockFormat::Factor;
using Integer = BlockFormat::Integer;
using Terms = BlockFormat::Terms;

/// Item `i` of an array at byte `start`. The first `run` items take the lowest
/// bits of as many bytes, the next `run` the bits above those, and so on.
static Bits item(const Index &i, int64_t start, int64_t bits, int64_t run = 1) {
  int64_t perByte = 8 / bits;
  return {start + i / (run * perByte) * run + i % run, i / run % perByte * bits,
          bits};
}

static Terms locateQ40(const Index &i) {
  return {{{item(i, 2, 4, 16)}, 8}, {0}};
}

static Terms locateQ41(const Index &i) {
  return {{{item(i, 4, 4, 16)}}, {0}, Factor{2, {}, Factor::NegatedHalf}};
}

static Terms locateQ50(const Index &i) {
  return {{{item(i, 6, 4, 16), item(i, 2, 1)}, 16}, {0}};
}

static Terms locateQ51(const Index &i) {
  return {{{item(i, 8, 4, 16), item(i, 4, 1)}},
          {0},
          Factor{2, {}, Factor::NegatedHalf}};
}

static Terms locateQ80(const Index &i) {
  return {{{item(i, 2, 8)}, 128, /*isSigned=*/true}, {0}};
}

static Terms locateQ2K(const Index &i) {
  return {{{item(i, 16, 2, 32)}},
          {80, Integer{{{i / 16, 0, 4}}}},
          Factor{82, Integer{{{i / 16, 4, 4}}}}};
}

static Terms locateQ3K(const Index &i) {
  return {
      {{item(i, 32, 2, 32), item(i, 0, 1, 32)}, 4},
      {108, Integer{{item(i / 16, 96, 4, 8), item(i / 16, 104, 2, 4)}, 32}}};
}

/// Q4_K and Q5_K begin with two halves, and six bits for each of eight scales
/// and eight offsets. The first four of each have a byte to themselves. The
/// others use those bytes' top two bits, and a nibble of the last four bytes.
static Terms withSixBitFactors(const Index &i, const Integer &code) {
  Index column = i / 32 % 4, isLate = i / 128;
  return {code,
          {0, Integer{{{4 + column + 8 * isLate, 0, 4},
                       {4 + column, 4 + 2 * isLate, 2}}}},
          Factor{2, Integer{{{8 + column + 4 * isLate, 4 * isLate, 4},
                             {8 + column, 4 + 2 * isLate, 2}}}}};
}

static Terms locateQ4K(const Index &i) {
  return withSixBitFactors(i, {{item(i, 16, 4, 32)}});
}

static Terms locateQ5K(const Index &i) {
  return withSixBitFactors(i, {{item(i, 48, 4, 32), item(i, 16, 1, 32)}});
}

static Terms locateQ6K(const Index &i) {
  return {{{item(i, 0, 4, 64), item(i, 128, 2, 32)}, 32},
          {208, Integer{{item(i / 16, 192, 8)}, 128, /*isSigned=*/true}}};
}

static Terms locateIQ4XS(const Index &i) {
  return {{{item(i, 8, 4, 16)}},
          {0, Integer{{item(i / 32, 4, 4), item(i / 32, 2, 2)}, 32}}};
}

static Terms locateMXFP4(const Index &i) {
  return {{{item(i, 1, 4, 16)}}, {0, {}, Factor::PowerOfTwo}};
}

ArrayRef<BlockFormat> BlockFormat::getAll() {
  static constexpr float nonLinear[] = {
      -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  // Twice the values of a 4-bit float, for a scale that is halved.
  static constexpr float fp4[] = {0, 1,  2,  3,  4,  6,  8,  12,
                                  0, -1, -2, -3, -4, -6, -8, -12};
  static const BlockFormat all[] = {
      {"Q4_0", 32, 32, {2, 16}, locateQ40},
      {"Q4_1", 32, 32, {4, 16}, locateQ41},
      {"Q5_0", 32, 32, {2, 4, 16}, locateQ50},
      {"Q5_1", 32, 32, {8, 16}, locateQ51},
      {"Q8_0", 32, 32, {2, 32}, locateQ80},
      {"Q2_K", 256, 16, {80, 4}, locateQ2K},
      {"Q3_K", 256, 16, {96, 14}, locateQ3K},
      {"Q4_K", 256, 32, {144}, locateQ4K},
      {"Q5_K", 256, 32, {176}, locateQ5K},
      {"Q6_K", 256, 16, {208, 2}, locateQ6K},
      {"IQ4_NL", 32, 32, {2, 16}, locateQ40, nonLinear},
      {"IQ4_XS", 256, 32, {8, 128}, locateIQ4XS, nonLinear},
      {"MXFP4", 32, 32, {1, 16}, locateMXFP4, fp4}};
  return all;
}

const BlockFormat *BlockFormat::find(StringRef name) {
  const BlockFormat *found = llvm::find_if(
      getAll(), [&](const BlockFormat &format) { return format.name == name; });
  return found == getAll().end() ? nullptr : found;
}

int64_t Integer::countBits() const {
  return parts.front().count + (parts.size() > 1 ? parts.back().count : 0);
}

int64_t BlockFormat::countBytes() const {
  return std::reduce(planes.begin(), planes.end());
}

CodeFormat BlockFormat::getCodeFormat() const {
  constexpr int64_t kMaxGrowthPercent = 15;
  Terms terms = locate(0);
  int64_t bits = terms.code.countBits(),
          packedBytes = elements * bits / 8 +
                        elements / groupSize * (terms.offset ? 4 : 2);
  return {bits, groupSize,
          levels.empty() &&
              100 * packedBytes <= (100 + kMaxGrowthPercent) * countBytes(),
          !levels.empty()};
}

} // namespace mlir::pumice
