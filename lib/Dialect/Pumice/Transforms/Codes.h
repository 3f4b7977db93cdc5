#ifndef PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_CODES_H
#define PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_CODES_H

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

namespace mlir::pumice {

/// A tensor seen as `(bytes - zero) * scale`, where the bytes are signed.
///
/// The zero point and the scale broadcast to the bytes' shape. They have a size
/// of 1 on each axis along which they are known not to vary.
struct Codes {
  Value bytes;
  /// In i32. Null stands for 0.
  Value zero;
  /// In f32. Null stands for 1.
  Value scale;

  /// Succeeds if `tensor` is dequantized from 8 bits, and then passes through
  /// nothing but views, padding, float casts and further factors. On failure,
  /// the ops that it has built are dead.
  static std::optional<Codes> match(GraphBuilder &b, Value tensor);
  /// Rounds each row of a float tensor to bytes, with a scale of its own.
  static Codes quantizeRows(GraphBuilder &b, Value tensor);

  /// Whether all elements along `axis` share a zero point and a scale.
  bool isUniformAlong(int64_t axis) const;
};

/// `op` on another first operand, of the same shape but of any element type.
Value repeatOn(GraphBuilder &b, Operation *op, Value operand);

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_CODES_H
