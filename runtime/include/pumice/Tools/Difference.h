#ifndef PUMICE_TOOLS_DIFFERENCE_H
#define PUMICE_TOOLS_DIFFERENCE_H

#include "pumice/Runtime/Tensor.h"

namespace pumice {

/// The relative L2 distance between tensors of one type and shape; absolute if
/// the reference is all zeros. It is infinite unless NaNs and infinities match
/// in place. Unlike compareTensors, it is quick and does not say where.
double measureDifference(const TensorView &found, const TensorView &reference);

} // namespace pumice

#endif // PUMICE_TOOLS_DIFFERENCE_H
