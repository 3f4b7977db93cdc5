#include "Projection.h"
#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_MERGEPROJECTIONSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

namespace {

/// Builds one product out of several, or one with its columns reordered.
class Merger {
public:
  explicit Merger(ArrayRef<Projection> parts);

  void run();

private:
  using Getter = function_ref<Value(Projection)>;

  Value join(Getter get, size_t axis);
  Value joinWeights();
  void interleave(RotaryOp rotary);

  ArrayRef<Projection> parts;
  Projection first;
  GraphBuilder b;
  SmallVector<RotaryOp> rotaries;
  bool isGated;
  int64_t columns = 0;
};

} // namespace

Merger::Merger(ArrayRef<Projection> parts)
    : parts(parts), first(parts.front()), b(first.op),
      isGated(areGated(parts)) {
  SmallVector<Location> locations;
  for (const Projection &part : parts) {
    rotaries.push_back(part.findRotary());
    locations.push_back(part.op->getLoc());
    columns += part.columns;
  }
  b.setLoc(b.getFusedLoc(locations));
}

/// Joins one tensor from each part (weights, scales or bias) along `axis`.
Value Merger::join(Getter get, size_t axis) {
  SmallVector<Value> pieces;
  Shape shape;
  for (auto [part, rotary] : llvm::zip(parts, rotaries)) {
    // Clone the ops behind it, as they may come after the insertion point.
    Value piece = get(part);
    IRMapping clones;
    for (Operation *op : getProducers(piece, [](Operation *) { return true; }))
      b.clone(*op, clones);
    piece = b.slice(clones.lookup(piece), axis, part.start, part.columns);
    shape = getShape(piece);
    if (rotary) {
      auto halves = static_cast<int64_t>(axis) + 1;
      piece = b.splitAxis(
          b.splitAxis(piece, axis,
                      part.columns / rotary.getType().getShape().back()),
          halves, 2);
      piece = b.reshape(b.moveAxis(piece, halves, halves + 1), shape);
    }
    pieces.push_back(isGated ? b.splitAxis(piece, axis, part.columns) : piece);
  }
  shape[axis] = b.size(columns);
  return b.reshape(pieces.size() == 1 ? pieces.front()
                                      : b.concat(pieces, axis + isGated),
                   shape);
}

Value Merger::joinWeights() {
  Value matrices = first.op.getMatrices();
  size_t axis =
      getShape(matrices).size() - (first.op.getTransposeRhs() ? 2 : 1);
  // A copy of the first part's op, whose result has the columns of all parts.
  auto widen = [&](Operation *op, ValueRange operands) -> Value {
    Shape shape = getShape(op->getResult(0));
    shape[axis] = b.size(columns);
    Operation *wider = b.clone(*op);
    wider->setOperands(operands);
    wider->getResult(0).setType(
        getTensorType(shape, getElementTypeOrSelf(matrices)));
    return wider->getResult(0);
  };
  SmallVector<Value> operands;
  for (unsigned i = 0; first.codes && i < first.codes->getNumOperands(); ++i)
    operands.push_back(
        join([&](Projection part) { return part.codes->getOperand(i); },
             first.codes.getRowAxis(i)));
  Value joined =
      first.codes
          ? widen(first.codes, operands)
          : join([](Projection part) { return part.op.getMatrices(); }, axis);
  GatherOp choice = first.op.getChoice();
  return choice ? widen(choice, {joined, choice.getIndices()}) : joined;
}

/// Adapts `rotary` to an input whose pairs of columns are now side by side.
/// Views after it restore the order that its users expect.
void Merger::interleave(RotaryOp rotary) {
  rotary.setInterleaved(true);
  SmallVector<OpOperand *> uses =
      llvm::to_vector(llvm::make_pointer_range(rotary->getUses()));
  GraphBuilder after(rotary);
  after.setInsertionPointAfter(rotary);
  int64_t last = rotary.getType().getRank() - 1;
  Value pairs =
      after.splitAxis(rotary, last, rotary.getType().getShape().back() / 2);
  Value halves = after.reshape(after.moveAxis(pairs, last, last + 1),
                               getShape(rotary.getResult()));
  for (OpOperand *use : uses)
    use->set(halves);
}

void Merger::run() {
  if (parts.size() == 1 && !rotaries.front())
    return;
  Type element = first.op.getType().getElementType();
  Value sums = b.matmul(first.op, first.op.getLhs(), joinWeights(), element);
  sums.getDefiningOp()->setLoc(b.getLoc());
  if (llvm::any_of(parts, [](const Projection &part) { return part.bias; })) {
    auto getBias = [&](Projection part) -> Value {
      OpBuilder::InsertionGuard guard(b);
      if (!part.bias)
        return b.splat(0, RankedTensorType::get(part.columns, element));
      b.setInsertionPointAfterValue(part.bias);
      return b.reshape(part.bias, getShape(part.op.getResult()).back());
    };
    sums = arith::AddFOp::create(b, sums,
                                 b.broadcast(join(getBias, 0), getShape(sums)));
  }
  Shape shape = getShape(first.result);
  shape.back() = b.size(columns);
  sums = b.reshape(sums, shape);

  int64_t start = 0;
  for (auto [part, rotary] : llvm::zip(parts, rotaries)) {
    Value own =
        b.slice(sums, shape.size() - 1, start, part.columns, isGated ? 2 : 1);
    Value(part.result)
        .replaceAllUsesWith(b.reshape(own, getShape(part.result)));
    start += isGated ? 1 : part.columns;
    if (rotary)
      interleave(rotary);
  }
}

namespace {
struct MergeProjectionsPass
    : impl::MergeProjectionsPassBase<MergeProjectionsPass> {
  void runOnOperation() override {
    Target target = getTarget(getOperation());
    std::vector<std::vector<Projection>> groups;
    DenseMap<Value, size_t> lastGroups;
    for (MatmulOp op : collect<MatmulOp>(getOperation())) {
      std::optional<Projection> projection = Projection::match(op, target);
      if (!projection)
        continue;
      if (std::vector<Projection> parts = projection->divide();
          !parts.empty()) {
        groups.push_back(std::move(parts));
        continue;
      }
      auto [last, isFirst] = lastGroups.try_emplace(op.getLhs(), groups.size());
      if (isFirst || groups[last->second].size() == Projection::kMaxSiblings ||
          !groups[last->second].front().isLike(*projection)) {
        last->second = groups.size();
        groups.emplace_back();
      }
      groups[last->second].push_back(*projection);
    }
    for (ArrayRef<Projection> group : groups)
      Merger(group).run();
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
