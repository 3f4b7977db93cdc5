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

/// All that a dispatch may touch, at the bounds of its plan.
uint64_t countBytes(const format::DispatchT &dispatch);
/// The seconds that its traffic or its arithmetic, whichever is slower, would
/// take at the target's peak rates. 0 if the module does not know them.
double findRoofline(const format::DispatchT &dispatch,
                    const format::KernelT &kernel);

/// An entry plan or a variant, as both descriptions and reports have it.
Json describePlan(const format::ModuleT &module,
                  const format::ProgramT &program, size_t entry,
                  const format::PlanT &plan);

} // namespace pumice

#endif // PUMICE_TOOLS_JSON_H
