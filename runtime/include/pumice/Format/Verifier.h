#ifndef PUMICE_FORMAT_VERIFIER_H
#define PUMICE_FORMAT_VERIFIER_H

#include "pumice/Format/Module_generated.h"
#include "pumice/Format/Result.h"

namespace pumice {

/// The size of the parameter block: the status, then each dimension's value.
inline uint64_t parameterBytes(const format::ModuleT &module) {
  return sizeof(uint32_t) * (1 + module.dimensions.size());
}

/// Checks every index, byte range, size and enumerator, so that users of the
/// module need not. Kernels are opaque: what they access is taken on trust.
Result<> verifyModule(const format::ModuleT &module,
                      uint64_t weightSectionBytes);

} // namespace pumice

#endif // PUMICE_FORMAT_VERIFIER_H
