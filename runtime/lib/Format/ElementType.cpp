#include "pumice/Format/ElementType.h"

using namespace pumice;

namespace {
struct Traits {
  std::string_view name;
  size_t bytes;
};
} // namespace

/// In the order of the enumeration.
static constexpr Traits traits[] = {
    {"f32", 4}, {"f16", 2}, {"bf16", 2}, {"f64", 8}, {"bool", 1},
    {"i8", 1},  {"i16", 2}, {"i32", 4},  {"i64", 8}, {"u8", 1},
    {"u16", 2}, {"u32", 4}, {"u64", 8}};
static_assert(std::size(traits) == static_cast<size_t>(ElementType::MAX) + 1);

std::string_view pumice::elementTypeName(ElementType type) {
  return traits[static_cast<size_t>(type)].name;
}

std::optional<ElementType> pumice::parseElementType(std::string_view name) {
  for (ElementType type : format::EnumValuesElementType())
    if (elementTypeName(type) == name)
      return type;
  return std::nullopt;
}

size_t pumice::elementBytes(ElementType type) {
  return traits[static_cast<size_t>(type)].bytes;
}

bool pumice::isFloat(ElementType type) {
  return type == ElementType::F32 || type == ElementType::F16 ||
         type == ElementType::BF16 || type == ElementType::F64;
}
