#ifndef PUMICE_TOOLS_JSON_H
#define PUMICE_TOOLS_JSON_H

#include "pumice/Format/Module_generated.h"

#include <nlohmann/json.hpp>

namespace pumice {

using Json = nlohmann::ordered_json;

inline constexpr double microseconds = 1e6;

/// A model's names need not be UTF-8.
inline std::string dump(const Json &json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// An entry plan or a variant, as both descriptions and reports have it.
Json describePlan(const format::ModuleT &module,
                  const format::ProgramT &program, size_t entry,
                  const format::PlanT &plan);

} // namespace pumice

#endif // PUMICE_TOOLS_JSON_H
