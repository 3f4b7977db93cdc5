#ifndef PUMICE_FORMAT_SIZE_H
#define PUMICE_FORMAT_SIZE_H

#include "pumice/Format/Module_generated.h"
#include "pumice/Format/Result.h"

#include <optional>
#include <span>

namespace pumice {

using Dimensions = std::span<const std::unique_ptr<format::DimensionT>>;

/// No tensor, weight or arena block is larger, so sums of them cannot wrap.
inline constexpr uint64_t maxBufferBytes = uint64_t{1} << 40;

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// Both ends are included.
struct Interval {
  int64_t min, max;

  bool operator==(const Interval &) const = default;
};

/// Bounds a size over all values of the dimensions. Fails if it is malformed,
/// or could overflow or divide by anything that is not positive.
Result<Interval> boundSize(const format::SizeT &size, Dimensions dimensions);

/// The most bytes that the tensor takes, over all values of the dimensions.
Result<uint64_t> boundBytes(const format::TensorT &tensor,
                            Dimensions dimensions);

// The rest take sizes that boundSize accepts, and values within bounds.

/// Allocates nothing, since it is on the path of every run.
int64_t evaluateSize(const format::SizeT &size,
                     std::span<const uint32_t> values);
bool isStatic(const format::SizeT &size);
/// The index of the dimension, if the size is just that.
std::optional<size_t> asDimension(const format::SizeT &size);
/// In infix notation, such as "ceildiv(rows, 16)".
std::string printSize(const format::SizeT &size, Dimensions dimensions);

} // namespace pumice

#endif // PUMICE_FORMAT_SIZE_H
