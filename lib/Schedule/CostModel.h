// Estimates, in clock cycles, that serve only to rank a kernel's schedules.

#ifndef PUMICE_LIB_SCHEDULE_COSTMODEL_H
#define PUMICE_LIB_SCHEDULE_COSTMODEL_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// Infinite if the tiling would spill registers or unroll too far.
double estimateCycles(const Tiling &tiling, const Product &product,
                      const Target &target);
double estimateCycles(GemvScheduleAttr schedule, const Product &product,
                      const Target &target);
double estimateCycles(SmallBatchScheduleAttr schedule, const Product &product,
                      const Target &target);

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_COSTMODEL_H
