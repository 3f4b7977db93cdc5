#ifndef PUMICE_LIB_SCHEDULE_ATTENTIONSELECTION_H
#define PUMICE_LIB_SCHEDULE_ATTENTIONSELECTION_H

#include "pumice/Schedule/Attention.h"

namespace mlir::pumice {

/// Calls `offer` with each legal schedule and its estimate in clock cycles.
void listAttentionSchedules(KernelOp kernel, const Target &target,
                            function_ref<void(Attribute, double)> offer);

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_ATTENTIONSELECTION_H
