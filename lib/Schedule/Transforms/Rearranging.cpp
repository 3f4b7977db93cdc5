#include "Rearranging.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

namespace mlir::pumice {

/// The right operand as `[..., K, N]`.
static Value getUprightRhs(GraphBuilder &b, MatmulOp op) {
  int64_t rank = op.getRhs().getType().getRank();
  return op.getTransposeRhs() ? b.moveAxis(op.getRhs(), rank - 1, rank - 2)
                              : op.getRhs();
}

static Value multiplyUpright(GraphBuilder &b, MatmulOp op, Value lhs,
                             Value rhs) {
  op.setTransposeRhs(false);
  return b.matmul(op, lhs, rhs, op.getType().getElementType());
}

/// `batch` followed by `rest`.
static Shape joinShapes(ArrayRef<AffineExpr> batch, ArrayRef<AffineExpr> rest) {
  Shape shape(batch);
  llvm::append_range(shape, rest);
  return shape;
}

void flattenLines(KernelOp kernel, const Tiling &tiling) {
  Product product(kernel);
  const Taps &taps = *product.taps;
  MatmulOp op = product.op;
  WindowsOp windows = taps.windows;
  GraphBuilder b(op);

  // Slide the window along every axis but the last.
  using List = SmallVector<int64_t, 3>;
  List none(windows.getWindow().size(), 0);
  SlidingWindow column{List(windows.getWindow()), List(windows.getStrides()),
                       List(windows.getDilations()), none, none};
  column.sizes.back() = 1;
  Value columns = WindowsOp::create(b, windows.getInput(), column);
  Shape shape = getShape(columns);
  size_t axes = none.size();
  AffineExpr lines = b.product(ArrayRef(shape).take_front(axes)),
             width = shape[axes], rows = lines * width,
             groups = b.product(product.batch),
             channels = shape.back().floorDiv(groups),
             height = b.product(ArrayRef(shape).slice(axes + 1, axes));
  Value flat = b.reshape(
      b.moveAxis(b.reshape(columns, {rows, height, groups, channels}), 2, 0),
      {groups, rows, height * channels});
  int64_t depth = llvm::alignTo(taps.depth, tiling.tile.k);
  flat = b.createOrFold<PadOp>(
      b.cast(flat, product.element), ArrayRef<int64_t>{0, 0, 0},
      ArrayRef<int64_t>{0, taps.getHalo(), depth - taps.depth});
  AffineExpr k = b.size(taps.count * depth), count = b.size(taps.count);
  Value lhs = b.reshape(
      WindowsOp::create(
          b, flat, SlidingWindow{{taps.count}, {1}, {taps.dilation}, {0}, {0}}),
      joinShapes(product.batch, {rows, k}));

  Value rhs = b.reshape(getUprightRhs(b, op),
                        {groups, height, count, channels, product.n});
  rhs = b.reshape(b.moveAxis(rhs, 2, 1),
                  {groups, count, height * channels, product.n});
  rhs = b.reshape(b.padToMultiple(rhs, 2, tiling.tile.k),
                  joinShapes(product.batch, {k, product.n}));

  Value sums = b.reshape(multiplyUpright(b, op, lhs, rhs),
                         {groups, lines, width, product.n});
  Type cropped =
      getTensorType({groups, lines, width - taps.getHalo(), product.n},
                    op.getType().getElementType());
  replaceWith(op,
              SliceOp::create(b, cropped, sums, {0, 0, 0, 0}, {1, 1, 1, 1}));
  prune(kernel);
}

/// Reorders the last axis in blocks of 2^n: bit i of the new position, counted
/// from the highest, is bit `order[i]` of the old.
static Value permuteBits(GraphBuilder &b, Value tensor,
                         ArrayRef<int64_t> order) {
  Shape whole = getShape(tensor);
  Shape shape = {b.product(ArrayRef(whole).drop_back(2)), whole.end()[-2],
                 whole.back().floorDiv(1 << order.size())};
  SmallVector<int64_t> permutation = {0, 1, 2};
  for (int64_t bit : order) {
    shape.push_back(b.size(2));
    permutation.push_back(3 + bit);
  }
  return b.reshape(b.transpose(b.reshape(tensor, shape), permutation), whole);
}

void gatherColumns(KernelOp kernel, const SumRuns &runs) {
  auto op = cast<MatmulOp>(kernel.getAnchor());
  GraphBuilder b(op);
  // Order a column's bits so that those that choose a lane are the highest.
  SmallVector<int64_t> order;
  std::map<int64_t, int64_t> lanes = runs.layout.getColumnMasks();
  int64_t nextOfLane = 0, nextOfElement = std::ssize(lanes);
  for (int64_t step = runs.span / 2; step > 0; step /= 2)
    order.push_back(lanes.contains(step) ? nextOfLane++ : nextOfElement++);

  Value rhs = getUprightRhs(b, op);
  rhs = permuteBits(
      b, b.padToMultiple(rhs, getShape(rhs).size() - 1, runs.span), order);
  Value sums = permuteBits(b, multiplyUpright(b, op, op.getLhs(), rhs),
                           invertPermutationVector(order));
  ArrayRef<int64_t> shape = op.getType().getShape();
  replaceWith(op, b.slice(sums, shape.size() - 1, 0, shape.back()));
}

} // namespace mlir::pumice
