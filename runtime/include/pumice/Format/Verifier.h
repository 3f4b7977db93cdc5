#ifndef PUMICE_FORMAT_VERIFIER_H
#define PUMICE_FORMAT_VERIFIER_H

#include "pumice/Format/Module_generated.h"
#include "pumice/Format/Result.h"

namespace pumice {

/// The size of the parameter block: the status, each dimension's value, and the
/// program's overflow flags.
inline uint64_t parameterBytes(const format::ModuleT &module,
                               const format::ProgramT &program) {
  return sizeof(uint32_t) *
         (1 + module.dimensions.size() + program.overflow_flags.size());
}

/// Checks every index, byte range, size and enumerator, so that users of the
/// module need not. Kernels are opaque: what they access is taken on trust.
/// Gives the oldest version of the format that can hold the module.
Result<uint64_t> verifyModule(const format::ModuleT &module,
                              uint64_t weightSectionBytes);

} // namespace pumice

#endif // PUMICE_FORMAT_VERIFIER_H
