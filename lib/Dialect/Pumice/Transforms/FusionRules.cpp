#include "FusionRules.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

namespace mlir::pumice {

bool isUniform(Value tensor) {
  auto broadcast = tensor.getDefiningOp<BroadcastOp>();
  return isSplat(broadcast ? broadcast.getInput() : tensor);
}

/// About what an elementwise op costs for each element.
static int64_t countInstructions(Operation *op) {
  if (auto activation = dyn_cast<ActivationOp>(op))
    return activation.getKind() == Activation::Relu ? 1 : 10;
  return isa<arith::ArithDialect>(op->getDialect()) ? 1 : 10;
}

bool hasWholeRuns(Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return !shape.empty() && shape.back() > 0 &&
         shape.back() % kEpilogueColumns == 0;
}

/// Whether aligned runs of kEpilogueColumns stay together through the view.
static bool keepsColumns(Operation *view) {
  auto transpose = dyn_cast<TransposeOp>(view);
  return hasWholeRuns(view->getResult(0)) &&
         (!transpose || transpose.keepsLastAxis());
}

/// The one tensor that an elementwise op or a view is a function of; else null.
static Value getOnlySource(Operation *op) {
  if (!op || !(op->hasTrait<OpTrait::Elementwise>() ||
               (isa<FreeOpInterface>(op) && !isa<WindowsOp>(op))))
    return {};
  auto tensors = llvm::make_filter_range(
      op->getOperands(), [](Value operand) { return !isUniform(operand); });
  return !tensors.empty() && llvm::all_equal(tensors) ? *tensors.begin()
                                                      : Value();
}

bool isTermOfReduction(Operation *op) {
  Operation *last = op, *first = op;
  while (getOnlySource(last))
    last = getOnlyReader(last->getResult(0));
  if (!isa_and_present<ReduceOp>(last))
    return false;
  while (Value source = getOnlySource(first)) {
    if (!getOnlyReader(source))
      return true;
    first = source.getDefiningOp();
  }
  return false;
}

/// Whether a kernel reads whole runs of a row through the views and casts that
/// make `tensor`, and each run once.
static bool keepsRows(Value tensor) {
  bool crossesRows = false;
  for (Operation *view = tensor.getDefiningOp();
       isa_and_present<FreeOpInterface>(view) && view->getNumOperands() > 0;
       view = view->getOperand(0).getDefiningOp()) {
    if (isa<BroadcastOp>(view))
      return true;
    auto windows = dyn_cast<WindowsOp>(view);
    if (view->hasTrait<trait::Indexable>() ||
        (windows && llvm::product_of(windows.getWindow()) > 1))
      return false;
    auto transpose = dyn_cast<TransposeOp>(view);
    crossesRows |= transpose && !transpose.keepsLastAxis();
  }
  return !crossesRows;
}

/// Each column of tiles repeats what a product's loads compute. So this bounds
/// the instructions for an element, times the product's columns.
constexpr int64_t kRepeatedInstructions = 2048;
/// A product with fewer columns still has one column of tiles.
constexpr int64_t kTileColumns = 64;

SmallVector<Operation *>
findArithmeticInLoads(MatmulOp product,
                      function_ref<bool(Operation *)> isStored) {
  RankedTensorType lhs = product.getLhs().getType();
  if (!lhs.getElementType().isFloat() || product.getTransposeLhs() ||
      product.getChoice() || lhs.getRank() != product.getType().getRank())
    return {};
  Dims dims(product);
  // Widening an element and narrowing it again take two.
  int64_t budget =
      kRepeatedInstructions /
          std::max(dims.getMax(getShape(product).back()), kTileColumns) -
      2;
  llvm::SmallPtrSet<Operation *, 16> taken = {product};
  auto isTaken = [&](Operation *op) { return taken.contains(op); };
  SmallVector<OpOperand *> uses = {&product.getLhsMutable()};
  SmallVector<Operation *> arithmetic;
  while (!uses.empty()) {
    OpOperand *use = uses.pop_back_val();
    Value value = use->get();
    Operation *op = value.getDefiningOp();
    // A concatenation costs nothing to store if its parts are written into it.
    if (!op || isAtRest(value) || isStored(op) || isa<ConcatOp>(op))
      continue;
    // What lies behind a broadcast is small, so its order hardly matters.
    if (!isa<FreeOpInterface>(use->getOwner()) && !keepsRows(value) &&
        dims.getMaxElements(value.getType()) >= dims.getMaxElements(lhs))
      return {};
    bool isFree = isa<FreeOpInterface>(op);
    // Anything else, such as a gather, would then be stored on its own.
    if (!isFree && !op->hasTrait<OpTrait::Elementwise>())
      return {};
    if (!llvm::all_of(op->getUsers(), isTaken) || !taken.insert(op).second)
      continue;
    llvm::append_range(uses, llvm::make_pointer_range(op->getOpOperands()));
    if (isFree)
      continue;
    arithmetic.push_back(op);
    budget -= countInstructions(op);
    if (budget < 0)
      return {};
  }
  return arithmetic;
}

SmallVector<Operation *> findPrologue(NormOp norm) {
  Dims dims(norm);
  int64_t length =
      dims.getMaxElements(getSizes(norm.getInput(), norm.getAxes()));
  if (length == 0 || dims.getMaxElements(norm.getType()) != length ||
      getElementTypeOrSelf(norm).isF64())
    return {};
  SmallVector<Operation *> ops = {norm};
  while (ops.back()->hasOneUse() && ops.size() < 8) {
    OpOperand &use = *ops.back()->use_begin();
    Operation *user = use.getOwner();
    if (isa<MatmulOp>(user) && use.getOperandNumber() == 0 &&
        dims.getMaxElements(user->getResult(0).getType()) > 0)
      return ops;
    auto isOwnOrWeight = [&](Value operand) {
      return operand == use.get() || isViewOfWeight(operand);
    };
    if (!(getReading(use) == Reading::Pointwise || isa<ReshapeOp>(user)) ||
        !llvm::all_of(user->getOperands(), isOwnOrWeight))
      break;
    ops.push_back(user);
  }
  return {};
}

std::optional<Member> follow(OpOperand &use, Member from) {
  Operation *op = use.getOwner();
  from.isOnlyCut &= isa<FreeOpInterface>(op);
  if (use.get().getDefiningOp()->hasTrait<trait::Stored>())
    return std::nullopt;
  if (keepsIndex(use) || isa<MaterializeOp>(op))
    return from;
  if (isa<InvertibleViewOpInterface>(op))
    return Member{from.group, op, from.hasColumns && keepsColumns(op),
                  from.isOnlyCut};
  if (from.hasColumns && getReading(use) == Reading::Columns)
    return Member{from.group, op, /*hasColumns=*/true, /*isOnlyCut=*/true};
  // The elements that a crop drops are never stored, so its input must have no
  // other use.
  if (getReading(use) == Reading::Crop && use.get().hasOneUse())
    return Member{from.group, op, from.hasColumns, /*isOnlyCut=*/true};
  if (!from.hasColumns || getReading(use) != Reading::Grouped)
    return std::nullopt;
  // The slices that take every second, or fourth, column of one tensor are
  // computed at the same index, so they share a frame and can be combined.
  return isa<SliceOp>(op) ? Member{from.group, use.get().getAsOpaquePointer(),
                                   /*hasColumns=*/false, /*isOnlyCut=*/true}
                          : from;
}

} // namespace mlir::pumice
