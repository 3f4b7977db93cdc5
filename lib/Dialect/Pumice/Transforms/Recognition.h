// Each function returns the one op that computes the same as `root` and the ops
// that lead to it, or null.

#ifndef PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_RECOGNITION_H
#define PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_RECOGNITION_H

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

namespace mlir::pumice {

Value recognizeActivation(Operation *root);
Value recognizeNorm(Operation *root);
Value recognizeRotary(arith::AddFOp root);
Value recognizeAttention(MatmulOp root);

bool isActivation(Operation *op, Activation kind);

/// One of the operands of `op`, and the constant that the other is.
std::optional<std::pair<Value, double>> splitOffConstant(Operation *op);

/// `tensor` times `factor`.
struct Scaled {
  Value tensor;
  double factor;
};
/// A product with, or a quotient by, a constant.
std::optional<Scaled> matchScaled(Value value);
/// The other operand of a sum with a constant, and that constant.
std::optional<std::pair<Value, double>> matchShifted(Value value);

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_RECOGNITION_H
