#ifndef PUMICE_RUNTIME_TENSOR_H
#define PUMICE_RUNTIME_TENSOR_H

#include "pumice/Format/ElementType.h"
#include "pumice/Format/File.h"
#include "pumice/Format/Size.h"

namespace pumice {

/// All of a tensor but its elements. Someone else owns the shape.
struct TensorType {
  ElementType element = ElementType::F32;
  std::span<const int64_t> shape;
  uint64_t bytes = 0;
};

/// Fails if a size is negative, or the tensor is over the limit.
Result<TensorType> makeTensorType(ElementType element,
                                  std::span<const int64_t> shape,
                                  uint64_t maxBytes = maxBufferBytes);

/// A dense row-major tensor in host memory that someone else owns.
struct TensorView {
  ElementType type = ElementType::F32;
  std::span<const int64_t> shape;
  Bytes data;

  size_t elementCount() const { return data.size() / elementBytes(type); }
  TensorType tensorType() const { return {type, shape, data.size()}; }
};

/// Spelled like "2x3xf32".
std::string printType(ElementType type, std::span<const int64_t> shape);

/// Checks inputs against an entry point's signature, and gives each of the
/// module's dimensions its value. One that no input mentions takes its minimum.
Result<> bindDimensions(const format::ModuleT &module,
                        const format::EntryPointT &entry,
                        std::span<const TensorType> inputs,
                        std::span<uint32_t> values);
Result<> bindDimensions(const format::ModuleT &module,
                        const format::EntryPointT &entry,
                        std::span<const TensorView> inputs,
                        std::span<uint32_t> values);

} // namespace pumice

#endif // PUMICE_RUNTIME_TENSOR_H
