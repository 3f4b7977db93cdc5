#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_SIMPLIFYHEADSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// Whether `op` only swaps the last two axes.
static bool transposesMatrices(TransposeOp op) {
  int64_t rank = op ? op.getType().getRank() : 0;
  if (rank < 2)
    return false;
  auto swap = llvm::to_vector(llvm::seq(rank));
  std::swap(swap[rank - 2], swap[rank - 1]);
  return op.getPermutation() == ArrayRef(swap);
}

static Value skipReshapes(Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>())
    value = reshape.getInput();
  return value;
}

/// The tensor that has the elements of `operand` in their order. Exporters
/// transpose the keys in another shape than attention transposes them back in.
static Value findUnchanged(Value operand) {
  if (auto narrowing = operand.getDefiningOp<arith::TruncFOp>())
    operand = narrowing.getIn();
  Value source = skipReshapes(operand);
  auto back = source.getDefiningOp<TransposeOp>();
  if (!transposesMatrices(back))
    return source;
  auto there = skipReshapes(back.getInput()).getDefiningOp<TransposeOp>();
  return transposesMatrices(there) &&
                 areEqual(ArrayRef(getShape(there.getInput())).take_back(2),
                          ArrayRef(getShape(source)).take_back(2))
             ? skipReshapes(there.getInput())
             : source;
}

static void replaceOperand(OpOperand &use, Value source,
                           ArrayRef<AffineExpr> shape) {
  GraphBuilder b(use.getOwner());
  b.setLoc(use.get().getLoc());
  use.set(b.cast(b.reshape(source, shape), getElementTypeOrSelf(use.get())));
}

/// If `[B, H, T, D]` repeats each head of a `[B, G, 1, T, D]`, gives that.
static Value findUnrepeated(Value operand) {
  auto repeat = findUnchanged(operand).getDefiningOp<BroadcastOp>();
  Shape heads = getShape(operand),
        from = repeat ? getShape(repeat.getInput()) : Shape();
  if (from.size() != 5 || repeat.getType().getRank() != 5 ||
      !getStaticSize(heads[1]) || getStaticSize(from[1]) <= 0)
    return {};
  Shape to = getShape(repeat.getResult());
  bool repeatsHeads =
      from[2] == 1 && areEqual(from[1] * to[2], heads[1]) &&
      areEqual(from[1], to[1]) &&
      areEqual({from[0], from[3], from[4]}, {to[0], to[3], to[4]}) &&
      areEqual({to[0], to[3], to[4]}, {heads[0], heads[2], heads[3]});
  return repeatsHeads ? repeat.getInput() : Value();
}

static void groupHeads(AttentionOp op) {
  Value key = findUnrepeated(op.getKey()),
        value = findUnrepeated(op.getValue());
  if (!key || !value || !areEqual(getShape(key)[1], getShape(value)[1]))
    return;
  for (auto [use, source] : {std::pair(&op.getKeyMutable(), key),
                             std::pair(&op.getValueMutable(), value)}) {
    Shape shape = getShape(use->get());
    shape[1] = getShape(source)[1];
    replaceOperand(*use, source, shape);
  }
}

/// If the depth of `operand` is a matrix that was transposed and flattened,
/// gives the tensor that ends in that matrix.
static Value findUnshuffled(Value operand) {
  auto shuffle = findUnchanged(operand).getDefiningOp<TransposeOp>();
  if (!transposesMatrices(shuffle))
    return {};
  Shape shape = getShape(shuffle.getInput());
  return areEqual(shape.end()[-2] * shape.back(), getShape(operand).back())
             ? shuffle.getInput()
             : Value();
}

static void unshuffleDepth(AttentionOp op) {
  Value query = findUnshuffled(op.getQuery()),
        key = findUnshuffled(op.getKey());
  if (!query || !key || !areEqual(getShape(query).back(), getShape(key).back()))
    return;
  replaceOperand(op.getQueryMutable(), query, getShape(op.getQuery()));
  replaceOperand(op.getKeyMutable(), key, getShape(op.getKey()));
}

namespace {
struct SimplifyHeadsPass : impl::SimplifyHeadsPassBase<SimplifyHeadsPass> {
  void runOnOperation() override {
    for (auto simplify : {groupHeads, unshuffleDepth}) {
      llvm::for_each(collect<AttentionOp>(getOperation()), simplify);
      foldAndSweep(getOperation());
    }
  }
};
} // namespace

} // namespace mlir::pumice
