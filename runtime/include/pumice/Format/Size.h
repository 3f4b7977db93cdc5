// Sizes are expressions of a module's dimensions, in postfix order. This is
// their one implementation: the compiler, the runtime and Python all call it.

#ifndef PUMICE_FORMAT_SIZE_H
#define PUMICE_FORMAT_SIZE_H

#include "pumice/Format/Arithmetic.h"
#include "pumice/Format/Result.h"

#include <span>

namespace pumice {

using Dimensions = std::span<const std::unique_ptr<format::DimensionT>>;
using Expression = std::vector<format::Term>;

inline constexpr size_t maxSizeTerms = 4096;
/// No tensor, weight or arena block is larger, so sums of them cannot wrap.
inline constexpr uint64_t maxBufferBytes = uint64_t{1} << 40;

/// The most trips of a counted loop.
inline constexpr int64_t maxTrips = int64_t{1} << 24;
/// How deeply loops and branches may be nested.
inline constexpr size_t maxControlDepth = 32;

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// The values of a dimension: min, min + step, ... max.
struct Range {
  uint32_t min, max, step;
};
using Ranges = std::span<const Range>;
std::vector<Range> rangesOf(Dimensions dimensions);

inline bool isLeaf(const format::Term &term) {
  return term.operation() == format::Operation::Constant ||
         term.operation() == format::Operation::Dimension;
}

/// Computes a well-formed size in any kind of value, from `leaf(term)` and
/// `combine(operation, left, right)`.
template <typename Leaf, typename Combine>
auto foldSize(const Expression &size, Leaf leaf, Combine combine) {
  std::vector<decltype(leaf(size.front()))> stack;
  for (const format::Term &term : size) {
    if (isLeaf(term)) {
      stack.push_back(leaf(term));
      continue;
    }
    auto right = std::move(stack.back());
    stack.pop_back();
    stack.back() = combine(term.operation(), stack.back(), right);
  }
  return stack.back();
}

/// Bounds each operation by its operands' bounds. Fails if the size is
/// malformed, or might overflow or divide by anything that is not positive.
Result<Interval> verifySize(const Expression &size, Ranges ranges);
/// As verifySize, but tighter: it sees that `a - a / 4 * 4` is from 0 to 3. The
/// bounds always hold, and are exact unless the size is intricate.
Result<Interval> boundSize(const Expression &size, Ranges ranges);
/// The most bytes that the tensor takes, with its axes bounded by `bound`.
Result<uint64_t> boundBytes(const format::TensorT &tensor, Ranges ranges,
                            decltype(boundSize) bound = boundSize);

// These take well-formed sizes. They give nothing if the algebra outgrows
// 64-bit coefficients or about a thousand terms.

/// The same expression for sizes that algebra shows to be equal. It is
/// multiplied out, and does not depend on the dimensions' ranges.
std::optional<Expression> simplifySize(const Expression &size);
/// `size / divisor`, if algebra shows that it leaves no remainder.
std::optional<Expression> divideSizeExactly(const Expression &size,
                                            const Expression &divisor);
/// A number that divides every value of the size; 0 if it is always 0.
std::optional<int64_t> findSizeDivisor(const Expression &size, Ranges ranges);

// The rest take sizes that verifySize accepts, and values within bounds.

/// Allocates nothing, since it is on the path of every run.
int64_t evaluateSize(const Expression &size, std::span<const uint32_t> values);
bool isStatic(const Expression &size);
/// The index of the dimension, if the size is just that.
std::optional<size_t> asDimension(const Expression &size);
/// With divisions as calls, such as "ceildiv(rows, 16)".
std::string printSize(const Expression &size, Dimensions dimensions);
/// As MLIR's affine expressions are written, such as "(rows - 1) floordiv 16".
/// Python spells that operator "//".
std::string printInfix(const Expression &size,
                       const std::function<std::string(size_t)> &name,
                       std::string_view floorDivide = "floordiv");

} // namespace pumice

#endif // PUMICE_FORMAT_SIZE_H
