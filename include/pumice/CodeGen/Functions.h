// Functions that drivers lack, or get wrong at the edges of their range. All
// are in f32 and keep NaN.

#ifndef PUMICE_CODEGEN_FUNCTIONS_H
#define PUMICE_CODEGEN_FUNCTIONS_H

#include "pumice/CodeGen/Vector.h"

namespace mlir::pumice {

Vector emitActivation(Activation kind, const Vector &x);
/// `exp(x)` for `x <= 0`; exactly 0 at minus infinity.
Vector emitDecay(const Vector &x);
/// `1 / x` of a softmax's denominator; 0 if every key is masked.
Vector emitReciprocalOrZero(const Vector &x);
Vector emitTanh(const Vector &x);
Vector emitErf(const Vector &x);
Vector emitIsNan(const Vector &x);
Vector emitPow(const Vector &base, const Vector &exponent);
/// The sine of `x` plus so many quarter turns: 1 gives the cosine.
Vector emitSine(const Vector &x, int quarters);
/// Also in f64.
Vector emitRoundEven(const Vector &x);

} // namespace mlir::pumice

#endif // PUMICE_CODEGEN_FUNCTIONS_H
