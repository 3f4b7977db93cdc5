#ifndef PUMICE_RUNTIME_TENSOR_H
#define PUMICE_RUNTIME_TENSOR_H

#include "pumice/Format/ElementType.h"
#include "pumice/Format/File.h"

namespace pumice {

/// A dense row-major tensor in host memory that someone else owns.
struct TensorView {
  ElementType type = ElementType::F32;
  std::span<const int64_t> shape;
  Bytes data;

  size_t elementCount() const { return data.size() / elementBytes(type); }
};

/// Spelled like "2x3xf32".
std::string printType(ElementType type, std::span<const int64_t> shape);

/// Checks inputs against an entry point's signature, and gives each of the
/// module's dimensions its value. One that no input mentions takes its minimum.
Result<> bindDimensions(const format::ModuleT &module,
                        const format::EntryPointT &entry,
                        std::span<const TensorView> inputs,
                        std::span<uint32_t> values);

} // namespace pumice

#endif // PUMICE_RUNTIME_TENSOR_H
