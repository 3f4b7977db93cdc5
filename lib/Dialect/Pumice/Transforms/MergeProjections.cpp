#include "GraphBuilder.h"

#include "pumice/CodeGen/ElementEmitter.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_MERGEPROJECTIONSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// More would keep results alive long before they are needed.
constexpr size_t kMaxSiblings = 4;

static Operation *getOnlyUser(Value value) {
  return value.hasOneUse() ? *value.user_begin() : nullptr;
}

static int64_t getLastSize(Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return shape.empty() ? 0 : shape.back();
}

namespace {

/// A product with weights, and the bias and reshapes after it.
struct Projection {
  static std::optional<Projection> match(MatmulOp op);

  /// The half-split rotation that alone uses the result, if any.
  RotaryOp findRotary() const;
  bool isLike(const Projection &other) const;

  MatmulOp op;
  DequantizeOp codes;
  Value bias, result;
  int64_t columns;
};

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

static Value matchBias(Operation *add, Value sums, int64_t columns) {
  if (!isa<arith::AddFOp>(add))
    return {};
  Value bias = add->getOperand(add->getOperand(0) == sums ? 1 : 0);
  if (auto broadcast = bias.getDefiningOp<BroadcastOp>())
    bias = broadcast.getInput();
  auto type = cast<ShapedType>(bias.getType());
  bool isRow = type.hasStaticShape() && type.getNumElements() == columns && getLastSize(bias) == columns;
  return isRow && isViewOfWeight(bias) ? bias : Value();
}

std::optional<Projection> Projection::match(MatmulOp op) {
  auto codes = op.getRhs().getDefiningOp<DequantizeOp>();
  bool hasWeights = codes ? op.getTransposeRhs() && llvm::all_of(codes->getOperands(), isViewOfWeight) : isViewOfWeight(op.getRhs());
  // Parallel convolutions already overlap, and their readers want them apart.
  Value source = op.getLhs();
  while (isa_and_present<ReshapeOp, arith::TruncFOp>(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  int64_t columns = getLastSize(op);
  if (!hasWeights || source.getDefiningOp<WindowsOp>() || op.getRhs().getType().getRank() != 2 || !op.getRhs().getType().hasStaticShape() ||
      columns <= 0 || columns % kEpilogueColumns != 0 || !op->getDiscardableAttrs().empty())
    return std::nullopt;

  Projection found{op, codes, {}, op, columns};
  while (Operation *user = getOnlyUser(found.result)) {
    if (Value bias = found.bias ? Value() : matchBias(user, found.result, columns))
      found.bias = bias;
    else if (!isa<ReshapeOp>(user) || getLastSize(user->getResult(0)) != columns)
      break;
    found.result = user->getResult(0);
  }
  return found;
}

RotaryOp Projection::findRotary() const {
  Value value = result;
  while (Operation *user = getOnlyUser(value)) {
    auto transpose = dyn_cast<TransposeOp>(user);
    if (auto rotary = dyn_cast<RotaryOp>(user)) {
      int64_t depth = getLastSize(value);
      bool fits = rotary.getInput() == value && !rotary.getInterleaved() && depth > 0 && depth % kEpilogueColumns == 0 && columns % depth == 0;
      return fits ? rotary : nullptr;
    }
    bool keepsHeads = transpose ? transpose.getPermutation().back() + 1 == std::ssize(transpose.getPermutation())
                                : isa<arith::ExtFOp, arith::TruncFOp>(user) || (isa<ReshapeOp>(user) && getLastSize(user->getResult(0)) > 0 && getLastSize(value) % getLastSize(user->getResult(0)) == 0);
    if (!keepsHeads)
      break;
    value = user->getResult(0);
  }
  return nullptr;
}

bool Projection::isLike(const Projection &other) const {
  auto haveLikeElements = [](Operation *a, Operation *b) {
    auto getElement = [](Type type) { return getElementTypeOrSelf(type); };
    return a->getPropertiesAsAttribute() == b->getPropertiesAsAttribute() &&
           llvm::equal(llvm::map_range(a->getOperandTypes(), getElement), llvm::map_range(b->getOperandTypes(), getElement)) &&
           getElement(a->getResult(0).getType()) == getElement(b->getResult(0).getType());
  };
  return haveLikeElements(op, other.op) && (codes && other.codes ? haveLikeElements(codes, other.codes) : !codes && !other.codes);
}

/// The first op with other operands that `value` reaches, by elementwise ops.
static Operation *findMeeting(Value value) {
  Operation *user = getOnlyUser(value);
  while (user && user->hasTrait<OpTrait::Elementwise>() && user->getNumOperands() == 1)
    user = getOnlyUser(user->getResult(0));
  return user && user->hasTrait<OpTrait::Elementwise>() ? user : nullptr;
}

Merger::Merger(ArrayRef<Projection> parts)
    : parts(parts), first(parts.front()), b(first.op),
      isGated(parts.size() == 2 && first.columns == parts[1].columns && findMeeting(first.result) && findMeeting(first.result) == findMeeting(parts[1].result)) {
  SmallVector<Location> locations;
  for (const Projection &part : parts) {
    rotaries.push_back(part.findRotary());
    locations.push_back(part.op->getLoc());
    columns += part.columns;
  }
  b.setLoc(b.getFusedLoc(locations));
}

/// Joins a tensor of each part that has the columns along `axis`.
Value Merger::join(Getter get, size_t axis) {
  SmallVector<Value> pieces;
  Shape shape;
  for (auto [part, rotary] : llvm::zip(parts, rotaries)) {
    // A later part's weights may not be defined yet.
    Value piece = get(part);
    IRMapping clones;
    for (Operation *op : getProducers(piece, [](Operation *) { return true; }))
      b.clone(*op, clones);
    piece = b.slice(clones.lookup(piece), axis, 0, part.columns);
    shape = getShape(piece);
    if (rotary) {
      auto halves = static_cast<int64_t>(axis) + 1;
      piece = b.splitAxis(b.splitAxis(piece, axis, part.columns / getLastSize(rotary)), halves, 2);
      piece = b.reshape(b.moveAxis(piece, halves, halves + 1), shape);
    }
    pieces.push_back(isGated ? b.splitAxis(piece, axis, part.columns) : piece);
  }
  shape[axis] = b.size(columns);
  return b.reshape(pieces.size() == 1 ? pieces.front() : b.concat(pieces, axis + isGated), shape);
}

Value Merger::joinWeights() {
  if (!first.codes)
    return join([](Projection part) -> Value { return part.op.getRhs(); }, first.op.getTransposeRhs() ? 0 : 1);
  SmallVector<Value> operands;
  for (unsigned i = 0; i < first.codes->getNumOperands(); ++i)
    operands.push_back(join([&](Projection part) { return part.codes->getOperand(i); }, i == 0 ? 0 : 1));
  Operation *joined = b.clone(*first.codes);
  joined->setOperands(operands);
  joined->getResult(0).setType(first.codes.getType().clone({columns, first.codes.getType().getDimSize(1)}));
  return joined->getResult(0);
}

/// The input of `rotary` now has its pairs side by side; so has its result,
/// until views put it back.
void Merger::interleave(RotaryOp rotary) {
  rotary.setInterleaved(true);
  SmallVector<OpOperand *> uses = llvm::to_vector(llvm::make_pointer_range(rotary->getUses()));
  GraphBuilder after(rotary);
  after.setInsertionPointAfter(rotary);
  int64_t last = rotary.getType().getRank() - 1;
  Value pairs = after.splitAxis(rotary, last, getLastSize(rotary) / 2);
  Value halves = after.reshape(after.moveAxis(pairs, last, last + 1), getShape(rotary.getResult()));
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
      return b.reshape(part.bias, b.size(part.columns));
    };
    sums = arith::AddFOp::create(b, sums, b.broadcast(join(getBias, 0), getShape(sums)));
  }
  Shape shape = getShape(first.result);
  shape.back() = b.size(columns);
  sums = b.reshape(sums, shape);

  int64_t start = 0;
  for (auto [part, rotary] : llvm::zip(parts, rotaries)) {
    Value own = b.slice(sums, shape.size() - 1, start, part.columns, isGated ? 2 : 1);
    Value(part.result).replaceAllUsesWith(b.reshape(own, getShape(part.result)));
    start += isGated ? 1 : part.columns;
    if (rotary)
      interleave(rotary);
  }
}

namespace {
struct MergeProjectionsPass : impl::MergeProjectionsPassBase<MergeProjectionsPass> {
  void runOnOperation() override {
    std::vector<SmallVector<Projection, kMaxSiblings>> groups;
    DenseMap<Value, size_t> lastGroups;
    for (MatmulOp op : collect<MatmulOp>(getOperation())) {
      std::optional<Projection> projection = Projection::match(op);
      if (!projection)
        continue;
      auto [last, isFirst] = lastGroups.try_emplace(op.getLhs(), groups.size());
      if (isFirst || groups[last->second].size() == kMaxSiblings || !groups[last->second].front().isLike(*projection)) {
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
