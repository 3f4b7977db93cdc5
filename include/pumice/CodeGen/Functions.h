// Functions that drivers lack, or get wrong at the edges of their range. All
// are in f32 and keep NaN.

#ifndef PUMICE_CODEGEN_FUNCTIONS_H
#define PUMICE_CODEGEN_FUNCTIONS_H

#include "pumice/CodeGen/Lanes.h"

namespace mlir::pumice {

Lanes emitActivation(Activation kind, const Lanes &x);
/// For `x <= 0`; exactly 0 at minus infinity.
Lanes emitDecay(const Lanes &x);
/// Of a softmax's denominator, which is 0 if every key is masked.
Lanes emitReciprocalOrZero(const Lanes &x);
Lanes emitTanh(const Lanes &x);
Lanes emitErf(const Lanes &x);
Lanes emitPow(const Lanes &base, const Lanes &exponent);
/// Also in f64.
Lanes emitRoundEven(const Lanes &x);

} // namespace mlir::pumice

#endif // PUMICE_CODEGEN_FUNCTIONS_H
