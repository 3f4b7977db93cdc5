#ifndef PUMICE_TOOLS_ELEMENT_H
#define PUMICE_TOOLS_ELEMENT_H

// The C++ type behind each element type.

#include "pumice/Runtime/Tensor.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace pumice {

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(double value) {
    auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
    uint32_t roundToEven = 0x7fff + (wide >> 16 & 1);
    bits = std::isnan(value) ? 0x7fc0 : (wide + roundToEven) >> 16;
  }
  explicit operator double() const {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }

  uint16_t bits;
};

/// Calls `visit` with a zero of the C++ type. Booleans are bytes.
template <typename Visitor>
auto visitType(ElementType type, Visitor &&visit) {
  switch (type) {
  case ElementType::F32:
    return visit(float{});
  case ElementType::F16:
    return visit(_Float16{});
  case ElementType::BF16:
    return visit(BFloat16{});
  case ElementType::F64:
    return visit(double{});
  case ElementType::I8:
    return visit(int8_t{});
  case ElementType::I16:
    return visit(int16_t{});
  case ElementType::I32:
    return visit(int32_t{});
  case ElementType::I64:
    return visit(int64_t{});
  case ElementType::U16:
    return visit(uint16_t{});
  case ElementType::U32:
    return visit(uint32_t{});
  case ElementType::U64:
    return visit(uint64_t{});
  case ElementType::Bool:
  case ElementType::U8:
    break;
  }
  return visit(uint8_t{});
}

template <typename T>
T loadElement(Bytes data, size_t index) {
  T value;
  std::memcpy(&value, data.data() + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void storeElement(std::span<std::byte> data, size_t index, T value) {
  std::memcpy(data.data() + index * sizeof(T), &value, sizeof(T));
}

/// With enough digits to read back exactly.
std::string printElement(const TensorView &tensor, size_t index);

} // namespace pumice

#endif // PUMICE_TOOLS_ELEMENT_H
