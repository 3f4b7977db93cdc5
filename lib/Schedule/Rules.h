#ifndef PUMICE_LIB_SCHEDULE_RULES_H
#define PUMICE_LIB_SCHEDULE_RULES_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// Calls `offer` with the schedules of a map or of an op over rows, each with a
/// rank: the lower the better. Returns the rule that decided, for a remark.
std::string listByRules(KernelOp kernel, const Target &target,
                        function_ref<void(Attribute, double)> offer);

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_RULES_H
