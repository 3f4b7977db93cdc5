#ifndef PUMICE_TOOLS_DIFFERENCE_H
#define PUMICE_TOOLS_DIFFERENCE_H

#include "pumice/Runtime/Tensor.h"

namespace pumice {

struct Difference {
  /// The relative L2 error; absolute if the reference is all zeros. Infinite
  /// unless NaNs and infinities match in place.
  double error = 0;
  /// The element that adds most to it.
  size_t worst = 0;
};

/// The tensors have one shape, and any types.
Difference measureDifference(const TensorView &found,
                             const TensorView &reference);

/// Gives the error of floats, and fails if it is over the tolerance. Integers
/// must match exactly.
Result<double> compareTensors(const TensorView &found,
                              const TensorView &expected, double tolerance);

} // namespace pumice

#endif // PUMICE_TOOLS_DIFFERENCE_H
