#include "Verification.h"

namespace mlir::pumice {

LogicalResult IotaOp::verify() {
  return verifyAxis(*this, getAxisAttr().getInt(), getResult());
}

LogicalResult SizeOp::verify() {
  if (getValue().getSizes().size() != 1)
    return emitOpError() << "expected one size, found " << getValue();
  return success();
}

template <typename OpT>
static LogicalResult verifyIndices(OpT op) {
  Shape data = getShape(op.getData());
  if (failed(verifyAxis(op, op.getAxisAttr().getInt(), op.getData())) ||
      failed(
          verifyRank(op, "indices", op.getIndices(), data.size(), data.size())))
    return failure();
  if (data[op.getAxis()] == 0 &&
      !llvm::is_contained(op.getIndices().getType().getShape(), 0))
    return op.emitOpError()
           << "has indices into axis " << op.getAxis() << ", which is empty";
  return success();
}

LogicalResult GatherOp::verify() {
  if (failed(verifyIndices(*this)))
    return failure();
  Shape data = getShape(getData()), indices = getShape(getIndices());
  data[getAxis()] = indices[getAxis()];
  std::optional<Shape> result = broadcastShapes(data, indices);
  if (!result)
    return emitOpError() << "cannot broadcast indices of shape "
                         << toString(indices) << " with data of shape "
                         << toString(getShape(getData()));
  return verifyShape(*this, "a result", getResult(), *result);
}

bool GatherOp::takesSlices() {
  return getAxis() == 0 &&
         llvm::all_of(getIndices().getType().getShape().drop_front(),
                      [](int64_t size) { return size == 1; });
}

LogicalResult ScatterOp::verify() {
  Shape updates = getShape(getData());
  if (failed(verifyIndices(*this)) ||
      failed(verifyRank(*this, "updates", getUpdates(), updates.size(),
                        updates.size())))
    return failure();
  if (getKind() == Reduction::Mean ||
      (getKind() && getType().getElementType().isInteger(1)))
    return emitOpError() << "has no " << stringifyEnum(*getKind()) << " of "
                         << getType().getElementType();
  updates[getAxis()] = getShape(getUpdates())[getAxis()];
  return failure(
      failed(verifyShape(*this, "updates", getUpdates(), updates)) ||
      failed(verifyBroadcast(*this, "indices", getIndices(), updates)));
}

LogicalResult InsertOp::verify() {
  if (failed(verifyAxis(*this, getAxisAttr().getInt(), getUpdates())) ||
      failed(verifyAxis(*this, getAxisAttr().getInt(), getResult())))
    return failure();
  Shape whole = getShape(getResult()), part = whole;
  part[getAxis()] = getShape(getUpdates())[getAxis()];
  int64_t start = getStartAttr().getInt(),
          size = getUpdates().getType().getDimSize(getAxis());
  if (start < 0 || size < 0 ||
      start > getStaticSize(whole[getAxis()]).value_or(-1) - size)
    return emitOpError() << "expected the updates to lie within a static axis";
  return failure(failed(verifyShape(*this, "updates", getUpdates(), part)) ||
                 failed(verifyShape(*this, "data", getData(), whole)) ||
                 failed(verifyElement(*this, "data", getData(),
                                      getType().getElementType())));
}

} // namespace mlir::pumice
