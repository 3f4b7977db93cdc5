// Checks that many verifiers share. Each reports what it expected and found.

#ifndef PUMICE_LIB_DIALECT_PUMICE_IR_VERIFICATION_H
#define PUMICE_LIB_DIALECT_PUMICE_IR_VERIFICATION_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::pumice {

inline LogicalResult verifyShape(Operation *op, StringRef name, Value tensor,
                                 ArrayRef<AffineExpr> expected) {
  if (!tensor || areEqual(getShape(tensor), expected))
    return success();
  return op->emitOpError() << "expected " << name << " of shape "
                           << toString(expected) << ", found "
                           << toString(getShape(tensor));
}

inline LogicalResult verifyBroadcast(Operation *op, StringRef name,
                                     Value tensor, ArrayRef<AffineExpr> shape) {
  if (!tensor)
    return success();
  std::optional<Shape> both = broadcastShapes(getShape(tensor), shape);
  if (both && areEqual(*both, shape))
    return success();
  return op->emitOpError() << "cannot broadcast " << name << " of shape "
                           << toString(getShape(tensor)) << " to "
                           << toString(shape);
}

inline LogicalResult verifyRank(Operation *op, StringRef name, Value tensor,
                                size_t min, size_t max = SIZE_MAX) {
  size_t rank = getShape(tensor).size();
  if (rank >= min && rank <= max)
    return success();
  InFlightDiagnostic error = op->emitOpError();
  error << "expected " << name << " of rank " << min;
  if (max == SIZE_MAX)
    error << " or more";
  else if (max != min)
    error << " to " << max;
  return error << ", found " << rank;
}

inline LogicalResult verifyElement(Operation *op, StringRef name, Value tensor,
                                   Type expected) {
  if (!tensor || getElementTypeOrSelf(tensor) == expected)
    return success();
  return op->emitOpError() << "expected " << name << " of " << expected
                           << ", found " << getElementTypeOrSelf(tensor);
}

/// As verifyElement, but f32 may stand in for a narrow float.
inline LogicalResult verifyWidened(Operation *op, StringRef name, Value tensor,
                                   Type expected) {
  if (tensor && isNarrowFloat(expected) && getElementTypeOrSelf(tensor).isF32())
    return success();
  return verifyElement(op, name, tensor, expected);
}

inline LogicalResult verifyAxis(Operation *op, int64_t axis, Value tensor) {
  int64_t rank = cast<ShapedType>(tensor.getType()).getRank();
  if (axis >= 0 && axis < rank)
    return success();
  return op->emitOpError() << "axis " << axis << " is out of range for rank "
                           << rank;
}

/// `values` must be `count` numbers, none below `min`.
inline LogicalResult verifyList(Operation *op, StringRef name,
                                std::optional<ArrayRef<int64_t>> values,
                                size_t count, int64_t min) {
  auto inRange = [&](int64_t value) {
    return value >= min && value <= INT32_MAX;
  };
  if (!values || (values->size() == count && llvm::all_of(*values, inRange)))
    return success();
  return op->emitOpError() << "expected " << name << " to be " << count
                           << " numbers from " << min << " to 2^31 - 1, found ["
                           << *values << "]";
}

/// Checks the attributes that convolution and pooling have in common.
template <typename OpT>
LogicalResult verifySliding(OpT op, size_t axes) {
  return failure(
      failed(verifyList(op, "strides", op.getStrides(), axes, 1)) ||
      failed(verifyList(op, "dilations", op.getDilations(), axes, 1)) ||
      failed(verifyList(op, "padding", op.getPadding(), 2 * axes, 0)));
}

template <typename OpT>
SlidingWindow makeSlidingWindow(OpT op, ArrayRef<int64_t> sizes) {
  size_t axes = sizes.size();
  SmallVector<int64_t> ones(axes, 1), zeros(2 * axes, 0);
  ArrayRef<int64_t> padding = op.getPadding().value_or(zeros);
  auto copy = [](ArrayRef<int64_t> list) {
    return SmallVector<int64_t, 3>(list);
  };
  return {copy(sizes), copy(op.getStrides().value_or(ones)),
          copy(op.getDilations().value_or(ones)),
          copy(padding.take_front(axes)), copy(padding.take_back(axes))};
}

/// The result of sliding `window` over `input` must have `channels` channels.
LogicalResult verifySlidingResult(Operation *op, const SlidingWindow &window,
                                  bool channelsLast, AffineExpr channels);

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_IR_VERIFICATION_H
