#include "Projection.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

namespace mlir::pumice {

static int64_t getLastSize(Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return shape.empty() ? 0 : shape.back();
}

static Value matchBias(Operation *add, Value sums, int64_t columns) {
  if (!isa<arith::AddFOp>(add))
    return {};
  Value bias = add->getOperand(add->getOperand(0) == sums ? 1 : 0);
  if (auto broadcast = bias.getDefiningOp<BroadcastOp>())
    bias = broadcast.getInput();
  auto type = cast<ShapedType>(bias.getType());
  bool isRow = type.hasStaticShape() && type.getNumElements() == columns &&
               getLastSize(bias) == columns;
  return isRow && isViewOfWeight(bias) ? bias : Value();
}

std::optional<Projection> Projection::match(MatmulOp op, const Target &target) {
  Value matrices = op.getMatrices();
  auto codes = matrices.getDefiningOp<EncodedOpInterface>();
  bool hasWeights = codes
                        ? op.getTransposeRhs() &&
                              llvm::all_of(codes->getOperands(), isViewOfWeight)
                        : isViewOfWeight(matrices);
  // Convolutions are not merged: parallel ones already overlap on the device,
  // and their readers want separate results.
  Value source = op.getLhs();
  while (isa_and_present<ReshapeOp, arith::TruncFOp>(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  int64_t columns = getLastSize(op);
  if (!hasWeights || source.getDefiningOp<WindowsOp>() ||
      (op.getRhs().getType().getRank() != 2 && !op.getChoice()) ||
      !cast<ShapedType>(matrices.getType()).hasStaticShape() || columns <= 0 ||
      columns % kEpilogueColumns != 0 || !op->getDiscardableAttrs().empty())
    return std::nullopt;

  // The joined weights, and results, must stay within the limits on a tensor.
  Dims dims(op);
  int64_t rhsBytes =
      dims.getMaxBytes((codes ? codes->getOperand(0) : matrices).getType());
  auto room = static_cast<int64_t>(
      std::min<uint64_t>(target.maxAllocationBytes, INT32_MAX) / kMaxSiblings);
  if (std::max(rhsBytes, dims.getMaxBytes(op.getType())) > room ||
      dims.getMaxElements(matrices.getType()) > INT32_MAX / kMaxSiblings)
    return std::nullopt;

  Projection found{op, codes, {}, op, columns};
  while (Operation *user = getOnlyReader(found.result)) {
    if (Value bias =
            found.bias ? Value() : matchBias(user, found.result, columns))
      found.bias = bias;
    else if (!isa<ReshapeOp>(user) ||
             getLastSize(user->getResult(0)) != columns)
      break;
    found.result = user->getResult(0);
  }
  return found;
}

RotaryOp Projection::findRotary() const {
  Value value = result;
  while (Operation *user = getOnlyReader(value)) {
    auto transpose = dyn_cast<TransposeOp>(user);
    if (auto rotary = dyn_cast<RotaryOp>(user)) {
      int64_t depth = getLastSize(value);
      bool fits = rotary.getInput() == value && !rotary.getInterleaved() &&
                  depth > 0 && depth % kEpilogueColumns == 0 &&
                  columns % depth == 0;
      return fits ? rotary : nullptr;
    }
    bool keepsHeads =
        transpose
            ? transpose.keepsLastAxis()
            : isa<arith::ExtFOp, arith::TruncFOp>(user) ||
                  (isa<ReshapeOp>(user) &&
                   getLastSize(user->getResult(0)) > 0 &&
                   getLastSize(value) % getLastSize(user->getResult(0)) == 0);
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
           llvm::equal(llvm::map_range(a->getOperandTypes(), getElement),
                       llvm::map_range(b->getOperandTypes(), getElement)) &&
           getElement(a->getResult(0).getType()) ==
               getElement(b->getResult(0).getType());
  };
  auto getChosen = [](MatmulOp product) {
    return product.getChoice() ? product.getChoice().getIndices() : Value();
  };
  auto getCount = [](MatmulOp product) {
    return getShape(product.getMatrices()).front();
  };
  return haveLikeElements(op, other.op) &&
         getChosen(op) == getChosen(other.op) &&
         (!getChosen(op) || getCount(op) == getCount(other.op)) &&
         (codes && other.codes ? haveLikeElements(codes, other.codes)
                               : !codes && !other.codes);
}

/// Follows `value` through unary ops to the first elementwise op with another
/// operand; null if there is none.
static Operation *findMeeting(Value value) {
  Operation *user = getOnlyReader(value);
  while (user && user->hasTrait<OpTrait::Elementwise>() &&
         user->getNumOperands() == 1)
    user = getOnlyReader(user->getResult(0));
  return user && user->hasTrait<OpTrait::Elementwise>() ? user : nullptr;
}

bool areGated(ArrayRef<Projection> parts) {
  return parts.size() == 2 && parts[0].columns == parts[1].columns &&
         findMeeting(parts[0].result) &&
         findMeeting(parts[0].result) == findMeeting(parts[1].result);
}

static bool takesWholeColumns(SliceOp slice) {
  Shape input = getShape(slice.getInput()), part = getShape(slice.getResult());
  int64_t columns = getLastSize(slice);
  return columns > 0 && columns % kEpilogueColumns == 0 &&
         llvm::all_of(slice.getSteps(),
                      [](int64_t step) { return step == 1; }) &&
         llvm::all_of(slice.getStarts().drop_back(), std::logical_not()) &&
         areEqual(ArrayRef(input).drop_back(), ArrayRef(part).drop_back());
}

std::vector<Projection> Projection::divide() const {
  std::vector<Projection> parts;
  int64_t taken = 0;
  for (Operation *user : result.getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    if (!slice || !takesWholeColumns(slice) || parts.size() == kMaxSiblings)
      return {};
    parts.push_back(
        {op, codes, bias, slice, getLastSize(slice), slice.getStarts().back()});
    taken += parts.back().columns;
  }
  llvm::sort(parts, [](auto &a, auto &b) { return a.start < b.start; });
  bool reorders = areGated(parts) || llvm::any_of(parts, [](auto &part) {
                    return part.findRotary();
                  });
  if (!reorders || taken > columns)
    return {};
  return parts;
}

} // namespace mlir::pumice
