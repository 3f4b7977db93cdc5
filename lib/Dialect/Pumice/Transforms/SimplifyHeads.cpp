#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_SIMPLIFYHEADSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// The `OpT` whose result is reshaped, and perhaps narrowed, into `operand`.
template <typename OpT>
static OpT findBehindReshape(Value operand) {
  if (auto narrowing = operand.getDefiningOp<arith::TruncFOp>())
    operand = narrowing.getIn();
  auto reshape = operand.getDefiningOp<ReshapeOp>();
  return reshape ? reshape.getInput().getDefiningOp<OpT>() : nullptr;
}

static void replaceOperand(OpOperand &use, Value source,
                           ArrayRef<AffineExpr> shape) {
  GraphBuilder b(use.getOwner());
  b.setLoc(use.get().getLoc());
  use.set(b.cast(b.reshape(source, shape), getElementTypeOrSelf(use.get())));
}

/// If `[B, H, T, D]` repeats each head of a `[B, G, 1, T, D]`, gives that.
static Value findUnrepeated(Value operand) {
  auto repeat = findBehindReshape<BroadcastOp>(operand);
  Shape heads = getShape(operand),
        from = repeat ? getShape(repeat.getInput()) : Shape();
  if (from.size() != 5 || repeat.getType().getRank() != 5 ||
      !getStaticSize(heads[1]) || getStaticSize(from[1]) <= 0)
    return {};
  Shape to = getShape(repeat.getResult());
  bool repeatsHeads =
      from[2] == 1 && areEqual(from[1], to[1]) &&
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
  auto shuffle = findBehindReshape<TransposeOp>(operand);
  int64_t rank = shuffle ? shuffle.getType().getRank() : 0;
  if (rank < 2)
    return {};
  auto swap = llvm::to_vector(llvm::seq(rank));
  std::swap(swap[rank - 2], swap[rank - 1]);
  Shape shape = getShape(shuffle.getInput());
  return shuffle.getPermutation() == ArrayRef(swap) &&
                 areEqual(shape[rank - 2] * shape[rank - 1],
                          getShape(operand).back())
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
