#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_APPENDINPLACEPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// The `concat(past, new)` that `store` writes at the start of its data, if
/// `past` is what lies there already.
static ConcatOp matchAppend(ScatterOp store) {
  auto positions = store.getIndices().getDefiningOp<IotaOp>();
  auto present = store.getUpdates().getDefiningOp<ConcatOp>();
  uint64_t axis = store.getAxis();
  if (store.getKind() || !positions || positions.getAxis() != axis ||
      !present || present.getAxis() != axis || present.getNumOperands() != 2)
    return nullptr;
  auto past = present.getOperand(0).getDefiningOp<SliceOp>();
  if (!past || past.getInput() != store.getData() ||
      llvm::any_of(past.getStarts(), [](int64_t start) { return start; }) ||
      llvm::any_of(past.getSteps(), [](int64_t step) { return step != 1; }))
    return nullptr;
  return areEqual(getShape(positions)[axis], getShape(present)[axis]) ? present
                                                                      : nullptr;
}

/// The positions of `count` elements after `filled` ones, along `axis`.
static Value countFrom(GraphBuilder &b, AffineExpr filled, AffineExpr count,
                       AffineExpr capacity, Shape shape, uint64_t axis) {
  llvm::fill(shape, b.size(1));
  shape[axis] = count;
  auto asTensor = [&](AffineExpr size) {
    Type scalar = getTensorType({}, b.getI32Type());
    return b.broadcast(SizeOp::create(b, scalar, b.getAttr<SizesAttr>(size)),
                       shape);
  };
  // A negative `filled` must fail the run, but a scatter would count it from
  // the end. So replace it with a position that is out of bounds.
  Value start = asTensor(filled);
  Value isNegative = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, start,
                                           asTensor(b.size(0)));
  start = arith::SelectOp::create(b, isNegative, asTensor(capacity), start);
  return arith::AddIOp::create(b, start,
                               IotaOp::create(b, start.getType(), axis));
}

namespace {
struct AppendInPlacePass : impl::AppendInPlacePassBase<AppendInPlacePass> {
  void runOnOperation() override {
    for (ScatterOp store : collect<ScatterOp>(getOperation())) {
      ConcatOp present = matchAppend(store);
      if (!present || !getStateName(store.getData()))
        continue;
      auto past = present.getOperand(0).getDefiningOp<SliceOp>();
      Value added = present.getOperand(1);
      uint64_t axis = store.getAxis();
      GraphBuilder b(present);
      store.getIndicesMutable().assign(
          countFrom(b, getShape(past)[axis], getShape(added)[axis],
                    getShape(store)[axis], getShape(store), axis));
      store.getUpdatesMutable().assign(added);
      store->moveBefore(present);
      replaceWith(present, SliceOp::create(b, present.getType(), store,
                                           past.getStarts(), past.getSteps()));
      if (past.use_empty())
        past.erase();
    }
  }
};
} // namespace

} // namespace mlir::pumice
