#ifndef PUMICE_LIB_CONVERSION_PUMICETOKERNEL_FIXEDPOINT_H
#define PUMICE_LIB_CONVERSION_PUMICETOKERNEL_FIXEDPOINT_H

#include "pumice/CodeGen/KernelBuilder.h"

namespace mlir::pumice {

/// A run of floats as 16-bit integers times one power of two, for dot products
/// with bytes. Each errs by 2^-15 of the largest at most, so an f16 within a
/// factor of 8 of the largest is exact.
class FixedPoint {
public:
  /// There are a multiple of eight floats. See CodeWords for `alternates`.
  FixedPoint(KernelBuilder &b, ArrayRef<Value> floats, bool alternates);

  /// The sum of the floats' products with signed bytes, which `getWord` gives
  /// four at a time. Each of its components has a sum of its own.
  Vector dot(function_ref<Vector(int64_t)> getWord) const;

  /// The sum of the floats, which is not finite if any of them is not.
  Vector total;

private:
  KernelBuilder &b;
  /// Words of bytes. A float is `(256 * high + low) * unit`.
  KernelBuilder::Values high, low;
  Vector unit;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_PUMICETOKERNEL_FIXEDPOINT_H
