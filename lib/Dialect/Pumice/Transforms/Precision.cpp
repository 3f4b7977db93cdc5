#include "pumice/Dialect/Pumice/Transforms/Precision.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

#include "pumice/Dialect/Pumice/Transforms/Precision.cpp.inc"

namespace mlir::pumice {

static bool holdsFloats(Value value) {
  return getElementTypeOrSelf(value).isFloat();
}

void keepAcrossRewrites(Operation *op) {
  MLIRContext *context = op->getContext();
  op->setLoc(FusedLoc::get(op->getLoc(), UnitAttr::get(context), context));
}

static bool isExemptOp(Operation *op) {
  return isKept(op) || isa<FusedLocWith<UnitAttr>>(op->getLoc());
}

PrecisionAnalysis::PrecisionAnalysis(Operation *root) {
  findNeeds(root);
  findRanges(root);
}

static Need getNeed(OpOperand &use, Need result) {
  Operation *op = use.getOwner();
  if (!isa<FreeOpInterface>(op))
    result &= ~(Need::Operand | Need::Addend);
  if (isExemptOp(op))
    result |= Need::Operand;
  Need own = result & Need::Operand;
  if (auto model = dyn_cast<PrecisionOpInterface>(op))
    return own | model.getNeed(use.getOperandNumber(), result);
  return op->hasTrait<trait::Anchor>() ? own : result;
}

// A region has an argument for each operand of its op, and yields its results.
void PrecisionAnalysis::findNeeds(Operation *op) {
  auto add = [&](Value tensor, Need need) {
    if (holdsFloats(tensor))
      facts[tensor].need |= need;
  };
  for (Region &region : op->getRegions()) {
    for (Block &body : region) {
      if (op->getNumResults() > 0)
        for (auto [yielded, result] :
             llvm::zip(body.back().getOperands(), op->getResults()))
          add(yielded, facts.lookup(result).need);
      for (Operation &inner : llvm::reverse(body))
        findNeeds(&inner);
      for (auto [operand, argument] :
           llvm::zip(op->getOperands(), body.getArguments()))
        add(operand, facts.lookup(argument).need);
    }
  }
  if (op->getNumRegions() > 0 || op->getNumResults() == 0)
    return;
  Need result = facts.lookup(op->getResult(0)).need;
  for (OpOperand &use : op->getOpOperands())
    add(use.get(), getNeed(use, result));
}

void PrecisionAnalysis::findRanges(Operation *op) {
  auto inherit = [&](ValueRange heirs, ValueRange sources) {
    for (auto [heir, source] : llvm::zip(heirs, sources)) {
      Facts from = facts.lookup(source), &to = facts[heir];
      to.range = std::max(to.range, from.range);
      to.isExempt |= from.isExempt;
      to.mayBeMask |= from.mayBeMask && any(to.need & Need::Masks);
    }
  };
  for (Region &region : op->getRegions()) {
    for (Block &body : region) {
      if (isa<FunctionOpInterface>(op))
        for (Value input : body.getArguments())
          facts[input].mayBeMask = needs(input, Need::Masks);
      inherit(body.getArguments(), op->getOperands());
      for (Operation &inner : body)
        findRanges(&inner);
      if (op->getNumResults() > 0)
        inherit(op->getResults(), body.back().getOperands());
    }
  }
  if (op->getNumRegions() > 0 || op->getNumResults() == 0)
    return;

  SmallVector<Range> ranges;
  Range range = Range::Ordinary;
  bool isExempt = isExemptOp(op), mayBeMask = isa<WeightOp>(op);
  for (Value operand : op->getOperands()) {
    Facts from = facts.lookup(operand);
    ranges.push_back(from.range);
    isExempt |= from.isExempt && isa<FreeOpInterface>(op);
    if (op->hasTrait<trait::Anchor>())
      continue;
    range = std::max(range, from.range);
    mayBeMask |= from.mayBeMask;
  }
  if (auto model = dyn_cast<PrecisionOpInterface>(op))
    range = model.getRange(ranges);
  for (Value result : llvm::make_filter_range(op->getResults(), holdsFloats)) {
    Facts &to = facts[result];
    to = {range, to.need, isExempt, mayBeMask && any(to.need & Need::Masks)};
  }
}

static const char *describeRange(Range range) {
  return range == Range::Huge    ? "it is made from a constant beyond f16"
         : range == Range::Grown ? "it is made from a square or an exponential"
                                 : nullptr;
}

constexpr const char *kNeedsDigits =
    "it leads to an angle, a coordinate or an integer";

const char *PrecisionAnalysis::findReasonToStore(Value tensor) const {
  Facts known = facts.lookup(tensor);
  if (known.isExempt)
    return "its node is exempt";
  if (needs(tensor, Need::Digits | Need::Byte))
    return kNeedsDigits;
  if (needs(tensor, Need::Operand))
    return "the op that reads it computes in f32";
  if (const char *reason = describeRange(known.range))
    return reason;
  if (needs(tensor, Need::SmallValues))
    return "it leads to a divisor or a logarithm";
  // A weight's elements are still in its file, so only its use can tell.
  if (known.mayBeMask ||
      (tensor.getDefiningOp<WeightOp>() && needs(tensor, Need::Addend)))
    return "it may hold a mask";
  return nullptr;
}

const char *PrecisionAnalysis::findReasonToMultiply(Operation *product,
                                                    unsigned count) const {
  if (isExemptOp(product))
    return "its node is exempt";
  if (needs(product->getOperand(0), Need::Operand) &&
      needs(product->getResult(0), Need::Digits | Need::Byte))
    return kNeedsDigits;
  for (Value operand : product->getOperands().take_front(count))
    if (const char *reason = describeRange(facts.lookup(operand).range))
      return reason;
  return nullptr;
}

} // namespace mlir::pumice
