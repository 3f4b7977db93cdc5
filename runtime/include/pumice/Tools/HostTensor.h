#ifndef PUMICE_TOOLS_HOSTTENSOR_H
#define PUMICE_TOOLS_HOSTTENSOR_H

#include "pumice/Runtime/Tensor.h"

namespace pumice {

/// Tools hold tensors in memory whole, so they refuse larger ones.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr uint64_t maxHostTensorBytes = uint64_t{1} << 12;
#else
inline constexpr uint64_t maxHostTensorBytes = uint64_t{1} << 32;
#endif

/// A dense row-major tensor that owns its elements.
struct HostTensor {
  ElementType type = ElementType::F32;
  std::vector<int64_t> shape;
  std::vector<std::byte> data;

  static Result<HostTensor> zeros(ElementType type, std::vector<int64_t> shape);
  static HostTensor copyOf(const TensorView &view);
  /// Floats are about unit normal, and bytes uniform but never zero. Booleans
  /// and wider integers are 1, since they are usually masks and indices.
  static Result<HostTensor> random(ElementType type, std::vector<int64_t> shape,
                                   uint64_t seed);

  TensorView view() const { return {type, shape, data}; }
};

/// The bytes that a shape takes; fails if it is negative or over the limit.
Result<uint64_t> countBytes(ElementType type, std::span<const int64_t> shape);

} // namespace pumice

#endif // PUMICE_TOOLS_HOSTTENSOR_H
