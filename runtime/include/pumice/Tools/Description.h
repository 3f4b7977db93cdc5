#ifndef PUMICE_TOOLS_DESCRIPTION_H
#define PUMICE_TOOLS_DESCRIPTION_H

#include "pumice/Format/Module_generated.h"

namespace pumice {

/// JSON: the signature, and each program's requirements, kernels and plans.
std::string describeModule(const format::ModuleT &module);

} // namespace pumice

#endif // PUMICE_TOOLS_DESCRIPTION_H
