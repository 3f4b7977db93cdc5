#include "Masks.h"

namespace mlir::pumice {

/// Fewer keys take so few steps that none would be skipped.
constexpr int64_t kMinKeysToSkip = 256;

bool mayHideSteps(AttentionOp op) {
  if (!op.getMask() || op.getCausal())
    return false;
  Shape shape = getShape(op.getMask()),
        source = getShape(skipViewsAndCasts(op.getMask()));
  return shape.size() == 4 && shape[2] != 1 &&
         getStaticSize(shape[3]) >= kMinKeysToSkip &&
         (source.size() < 3 || source.end()[-3] == 1);
}

Value findLastDiagonal(GraphBuilder &b, Value mask) {
  mask = b.cast(mask, b.getF32Type());
  Shape shape = getShape(mask);
  // Compare with the row's largest element: a row that is low throughout still
  // attends to all of its keys.
  Value peaks = b.reshape(ReduceOp::create(b, Reduction::Max, mask, 3),
                          {shape[0], shape[1], shape[2], b.size(1)});
  Value isHidden = arith::CmpFOp::create(
      b, arith::CmpFPredicate::OLT,
      arith::SubFOp::create(b, mask, b.broadcast(peaks, shape)),
      b.splat(AttentionOp::kReplacingBelow, mask.getType()));
  Type integers = getTensorType(shape, b.getI32Type());
  Value query = IotaOp::create(b, integers, 2),
        key = IotaOp::create(b, integers, 3);
  Value diagonals = arith::SubIOp::create(
      b, arith::SelectOp::create(b, isHidden, query, key), query);
  return ReduceOp::create(b, Reduction::Max,
                          ReduceOp::create(b, Reduction::Max, diagonals, 3),
                          {1, 2});
}

} // namespace mlir::pumice
