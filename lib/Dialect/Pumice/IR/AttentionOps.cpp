#include "Verification.h"

namespace mlir::pumice {

static LogicalResult verifyHeads(AttentionOp op) {
  Shape query = getShape(op.getQuery()), value = getShape(op.getValue());
  for (AffineExpr depth : {query[3], value[3]})
    if (int64_t size = getStaticSize(depth).value_or(0);
        size < 1 || size > AttentionOp::kMaxDepth)
      return op.emitOpError()
             << "expected heads of a static size from 1 to "
             << AttentionOp::kMaxDepth << ", found " << toString(depth);
  int64_t heads = getStaticSize(query[1]).value_or(0),
          groups = getStaticSize(value[1]).value_or(0);
  if (!areEqual(query[1], value[1]) &&
      (heads == 0 || groups == 0 || heads % groups != 0))
    return op.emitOpError()
           << "cannot divide " << toString(query[1]) << " heads into "
           << toString(value[1]) << " groups";
  return success();
}

LogicalResult AttentionOp::verify() {
  if (failed(verifyRank(*this, "a query", getQuery(), 4, 4)) ||
      failed(verifyRank(*this, "a value", getValue(), 4, 4)) ||
      failed(verifyHeads(*this)))
    return failure();
  if (getPosition() && !getCausal())
    return emitOpError() << "takes a position only if it is causal";
  if (getWindow() && !getCausal())
    return emitOpError() << "takes a window only if it is causal";
  Shape query = getShape(getQuery()), value = getShape(getValue());
  AffineExpr batch = query[0], groups = value[1], keys = value[2];
  Shape result = {batch, query[1], query[2], value[3]};
  if (IntegerAttr parts = getPartsAttr()) {
    result.back() = result.back() + kPartColumns;
    result.insert(result.begin(),
                  getAffineConstantExpr(parts.getInt(), getContext()));
  }
  return failure(
      failed(verifyShape(*this, "a key", getKey(),
                         {batch, groups, keys, query[3]})) ||
      failed(verifyShape(*this, "a value", getValue(),
                         {batch, groups, keys, value[3]})) ||
      failed(verifyBroadcast(*this, "a mask", getMask(),
                             {batch, query[1], query[2], keys})) ||
      failed(verifyBroadcast(*this, "a position", getPosition(), batch)) ||
      failed(verifyWidened(*this, "a result", getResult(),
                           getElementTypeOrSelf(getQuery()))) ||
      failed(verifyShape(*this, "a result", getResult(), result)));
}

LogicalResult MergePartsOp::verify() {
  if (failed(verifyRank(*this, "parts", getParts(), 5, 5)))
    return failure();
  Shape parts = getShape(getParts());
  parts.back() = parts.back() - AttentionOp::kPartColumns;
  return verifyShape(*this, "a result", getResult(),
                     ArrayRef(parts).drop_front());
}

LogicalResult RotaryOp::verify() {
  if (failed(verifyRank(*this, "an input", getInput(), 1)))
    return failure();
  Shape pairs = getShape(getInput());
  if (getStaticSize(pairs.back()).value_or(1) % 2 != 0)
    return emitOpError()
           << "expected a last axis of a static, even size, found "
           << toString(pairs);
  pairs.back() = pairs.back().floorDiv(2);
  return failure(failed(verifyBroadcast(*this, "cos", getCos(), pairs)) ||
                 failed(verifyBroadcast(*this, "sin", getSin(), pairs)));
}

} // namespace mlir::pumice
