#include "SplitRows.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Target/Targets.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_REGULARIZEPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// `tensor` with other elements, converted where it is decoded or before it is
/// gathered. Schedules look for those ops directly behind a product.
static Value castAtSource(GraphBuilder &b, Value tensor, Type element) {
  Operation *source = tensor.getDefiningOp();
  if (getElementTypeOrSelf(tensor) == element ||
      !isa_and_present<EncodedOpInterface, GatherOp>(source))
    return b.cast(tensor, element);
  SmallVector<Value> operands = source->getOperands();
  if (isa<GatherOp>(source))
    operands.front() = castAtSource(b, operands.front(), element);
  Operation *copy = b.clone(*source);
  copy->setOperands(operands);
  copy->getResult(0).setType(withElement(tensor.getType(), element));
  return copy->getResult(0);
}

/// Moves casts and a transposition from between a product and the op that
/// decodes or chooses its right operand.
static void exposeMatrices(MatmulOp op) {
  Value source = op.getRhs();
  bool isTransposed = op.getTransposeRhs();
  for (Operation *view = nullptr; (view = source.getDefiningOp());
       source = view->getOperand(0)) {
    auto transpose = dyn_cast<TransposeOp>(view);
    if (transpose && llvm::is_contained(
                         {ArrayRef<int64_t>{1, 0}, ArrayRef<int64_t>{0, 2, 1}},
                         transpose.getPermutation()))
      isTransposed = !isTransposed;
    else if (!isa<arith::TruncFOp>(view))
      break;
  }
  auto gather = source.getDefiningOp<GatherOp>();
  if (gather ? gather.getType().getRank() != 3 || !gather.takesSlices()
             : !source.getDefiningOp<EncodedOpInterface>())
    return;
  GraphBuilder b(op);
  op.getRhsMutable().assign(
      castAtSource(b, source, getElementTypeOrSelf(op.getRhs())));
  op.setTransposeRhs(isTransposed);
}

/// If `tensor` is a view of something widened, the same view of what that was
/// before; otherwise null.
static Value undoWidening(GraphBuilder &b, Value tensor) {
  SmallVector<Operation *> views;
  while (isa_and_present<ReshapeOp, TransposeOp, BroadcastOp, SliceOp>(
      tensor.getDefiningOp()))
    tensor = views.emplace_back(tensor.getDefiningOp())->getOperand(0);
  auto widening = tensor.getDefiningOp<arith::ExtFOp>();
  if (!widening)
    return {};
  Value narrow = widening.getIn();
  for (Operation *view : llvm::reverse(views)) {
    Operation *copy = b.clone(*view);
    copy->setOperand(0, narrow);
    copy->getResult(0).setType(withElement(view->getResult(0).getType(),
                                           getElementTypeOrSelf(narrow)));
    narrow = copy->getResult(0);
  }
  return narrow;
}

/// The product of two f16 is exact in f32. So if both operands were widened,
/// f16 matrices can multiply them as they were, with the same f32 sums.
static void multiplyBeforeWidening(MatmulOp op) {
  if (!op.getType().getElementType().isF32() || isKept(op) ||
      op->hasAttr(PumiceDialect::kScheduleAttr))
    return;
  GraphBuilder b(op);
  Value lhs = undoWidening(b, op.getLhs()), rhs = undoWidening(b, op.getRhs());
  auto isHalf = [](Value tensor) {
    return tensor && getElementTypeOrSelf(tensor).isF16();
  };
  if (!isHalf(lhs) || !isHalf(rhs))
    return;
  op->setOperands({lhs, rhs});
  op.setAccumulateF16(false);
}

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
      op.getRhs().getDefiningOp<EncodedOpInterface>() || op.getChoice() ||
      dims.getMax(result.back()) < kReuseWorthACopy ||
      dims.getMaxElements(result) * *k < kWorkWorthACopy)
    return;
  GraphBuilder b(op);
  op.getLhsMutable().assign(MaterializeOp::create(
      b, b.padToMultiple(op.getLhs(), op.getLhsKAxis(), vector)));
  op.getRhsMutable().assign(
      b.padToMultiple(op.getRhs(), op.getRhsKAxis(), vector));
}

/// Turns `concat(x[n:], x[:n])` into a roll. That is a view, so it fuses with
/// its producer and its readers, whereas a concatenation is stored.
static void recognizeRoll(ConcatOp op) {
  auto end = op.getInputs().front().getDefiningOp<SliceOp>(),
       start = op.getInputs().back().getDefiningOp<SliceOp>();
  if (op.getInputs().size() != 2 || !end || !start ||
      end.getInput() != start.getInput() ||
      end.getInput().getType() != op.getType() ||
      op.getAxisAttr().getInt() + 1 == op.getType().getRank())
    return;
  int64_t shift = end.getType().getDimSize(op.getAxis()),
          rest = start.getType().getDimSize(op.getAxis());
  SmallVector<int64_t> starts(op.getType().getRank(), 0),
      ones(starts.size(), 1);
  bool isAtStart = start.getStarts() == ArrayRef(starts);
  starts[op.getAxis()] = rest;
  if (shift > 0 && rest > 0 && isAtStart &&
      end.getStarts() == ArrayRef(starts) &&
      start.getSteps() == ArrayRef(ones) && end.getSteps() == ArrayRef(ones)) {
    GraphBuilder b(op);
    replaceWith(op, RollOp::create(b, op.getType(), end.getInput(),
                                   op.getAxis(), shift));
  }
}

namespace {
struct RegularizePass : impl::RegularizePassBase<RegularizePass> {
  void runOnOperation() override {
    Dims dims(getOperation());
    // Without matrices, a product of f16 may keep short sums in f16.
    bool hasMatrices = llvm::any_of(
        getTarget(getOperation()).matrices, [](const MatrixShape &shape) {
          return shape.operand == "f16" && shape.accumulator == "f32";
        });
    for (MatmulOp op : collect<MatmulOp>(getOperation())) {
      if (hasMatrices)
        multiplyBeforeWidening(op);
      exposeMatrices(op);
    }
    for (MatmulOp op : collect<MatmulOp>(getOperation()))
      alignRows(mergeBatchIntoRows(op), dims);
    llvm::for_each(collect<ConcatOp>(getOperation()), recognizeRoll);
    splitLongRows(getOperation());
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
