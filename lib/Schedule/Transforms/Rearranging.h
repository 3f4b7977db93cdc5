// Two options of a matrix schedule want a product's operands in another order.
// These put views around the product, which still computes the same tensor.

#ifndef PUMICE_LIB_SCHEDULE_TRANSFORMS_REARRANGING_H
#define PUMICE_LIB_SCHEDULE_TRANSFORMS_REARRANGING_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// For `halo`. Lays the padded lines of a convolution's image end to end, so
/// that the next tap's operand is the same one, a few rows further down:
///
///   image [N, H, W + halo, C] -> [rows, kH * C] -> windows [rows, kW, kH * C]
///
/// The rows that straddle two lines are computed too, and cropped.
void flattenLines(KernelOp kernel, const Tiling &tiling);

/// For `in_registers`. A lane holds sums of columns that lie apart, such as 0,
/// 1, 8 and 9. Reorders the right operand's columns so that those sums belong
/// to neighbouring columns of the result, and can be stored together.
void gatherColumns(KernelOp kernel, const SumRuns &runs);

} // namespace mlir::pumice

#endif // PUMICE_LIB_SCHEDULE_TRANSFORMS_REARRANGING_H
