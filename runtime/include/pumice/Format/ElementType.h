#ifndef PUMICE_FORMAT_ELEMENTTYPE_H
#define PUMICE_FORMAT_ELEMENTTYPE_H

#include "pumice/Format/Module_generated.h"

#include <optional>
#include <string_view>

namespace pumice {

using format::ElementType;

/// "f32", "bf16", "bool", "i8", "u64" and so on.
std::string_view elementTypeName(ElementType type);
std::optional<ElementType> parseElementType(std::string_view name);
size_t elementBytes(ElementType type);
bool isFloat(ElementType type);

} // namespace pumice

#endif // PUMICE_FORMAT_ELEMENTTYPE_H
