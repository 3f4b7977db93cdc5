#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_REGULARIZEPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

static MatmulOp mergeBatchIntoRows(MatmulOp op) {
  Shape lhs = getShape(op.getLhs());
  if (op.getTransposeLhs() || lhs.size() == 2 ||
      op.getRhs().getType().getRank() != 2)
    return op;
  GraphBuilder b(op);
  Value rows = b.reshape(op.getLhs(),
                         {b.product(ArrayRef(lhs).drop_back()), lhs.back()});
  Value merged = b.matmul(op, rows, op.getRhs(), op.getType().getElementType());
  replaceWith(op, merged);
  return merged.getDefiningOp<MatmulOp>();
}

/// Rows of an odd length can only be read an element at a time. Past this many
/// reads of each element, an aligned copy is quicker.
constexpr int64_t kReuseWorthACopy = 512;
/// Below this many multiply-adds, the copy's dispatch costs more than it saves.
constexpr int64_t kWorkWorthACopy = int64_t{1} << 28;

static void alignRows(MatmulOp op, const Dims &dims) {
  Shape result = getShape(op.getResult());
  std::optional<int64_t> k =
      getStaticSize(getShape(op.getLhs())[op.getLhsKAxis()]);
  int64_t vector = getElementsPerChunk(getElementTypeOrSelf(op.getLhs()));
  if (!k || *k % (vector / 2) == 0 || op.getTransposeLhs() ||
      op.getRhs().getDefiningOp<DequantizeOp>() ||
      dims.getMax(result.back()) < kReuseWorthACopy ||
      dims.getMaxElements(result) * *k < kWorkWorthACopy)
    return;
  GraphBuilder b(op);
  op.getLhsMutable().assign(MaterializeOp::create(
      b, b.padToMultiple(op.getLhs(), op.getLhsKAxis(), vector)));
  op.getRhsMutable().assign(
      b.padToMultiple(op.getRhs(), op.getRhsKAxis(), vector));
}

/// A workgroup reduces this many elements in about the time of a dispatch.
constexpr int64_t kElementsPerWorkgroup = 16384;
/// Rows enough to occupy any device.
constexpr int64_t kManyRows = 256;

static void splitLongRows(ReduceOp op, const Dims &dims) {
  GraphBuilder b(op);
  Shape kept = getShape(op.getResult());
  std::optional<int64_t> length =
      getStaticSize(b.product(getSizes(op.getInput(), op.getAxes())));
  Type element = op.getType().getElementType();
  if (!length || *length < 4 * kElementsPerWorkgroup ||
      dims.getMaxElements(kept) >= kManyRows ||
      op->hasAttr(PumiceDialect::kScheduleAttr))
    return;

  SmallVector<int64_t> order;
  for (int64_t axis : llvm::seq(op.getInput().getType().getRank()))
    if (!llvm::is_contained(op.getAxes(), axis))
      order.push_back(axis);
  llvm::append_range(order, op.getAxes());
  int64_t axis = std::ssize(kept);
  kept.push_back(b.size(*length));
  Type wide = isNarrowFloat(element) ? b.getF32Type() : element;
  Value rows = b.cast(b.reshape(b.transpose(op.getInput(), order), kept), wide);

  Reduction kind =
      op.getKind() == Reduction::Mean ? Reduction::Sum : op.getKind();
  rows = b.padToMultiple(rows, axis, kElementsPerWorkgroup,
                         getIdentity(kind, wide));
  rows = b.splitAxis(rows, axis,
                     llvm::divideCeilSigned(*length, kElementsPerWorkgroup));
  Value total = ReduceOp::create(
      b, kind, ReduceOp::create(b, kind, rows, axis + 1), axis);
  if (op.getKind() == Reduction::Mean)
    total = arith::DivFOp::create(
        b, total, b.splat(static_cast<double>(*length), total.getType()));
  replaceWith(op, b.cast(total, element));
}

namespace {
struct RegularizePass : impl::RegularizePassBase<RegularizePass> {
  void runOnOperation() override {
    Dims dims(getOperation());
    for (MatmulOp op : collect<MatmulOp>(getOperation()))
      alignRows(mergeBatchIntoRows(op), dims);
    for (ReduceOp op : collect<ReduceOp>(getOperation()))
      splitLongRows(op, dims);
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
