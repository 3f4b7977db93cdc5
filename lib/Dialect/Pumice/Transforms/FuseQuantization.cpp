#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Target/Targets.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_FUSEQUANTIZATIONPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// Whether every op that depends on `source` keeps its index, or quantizes.
static bool staysInPlace(Value source) {
  SetVector<Value> reached(llvm::from_range, ArrayRef(source));
  for (size_t next = 0; next < reached.size(); ++next) {
    for (Operation *user : reached[next].getUsers()) {
      if (user->hasTrait<OpTrait::Elementwise>())
        reached.insert(user->getResult(0));
      else if (!isa<YieldOp, QuantizeOp>(user))
        return false;
    }
  }
  return true;
}

/// The kernel that normalizes the very rows that `kernel` quantizes, if any.
static KernelOp findNorm(KernelOp kernel, const Target &target) {
  if (!isa_and_present<QuantizeOp>(kernel.getAnchor()) ||
      kernel.getNumOperands() != 1 ||
      !staysInPlace(kernel.getBody()->getArgument(0)))
    return nullptr;
  auto before = kernel.getOperand(0).getDefiningOp<KernelOp>();
  auto norm =
      dyn_cast_if_present<NormOp>(before ? before.getAnchor() : nullptr);
  if (!norm || before.getScheduleAttr() || !staysInPlace(norm) ||
      norm.getAxes() != ArrayRef(norm.getType().getRank() - 1))
    return nullptr;
  size_t buffers =
      before.getNumOperands() + before.getNumResults() + kernel.getNumResults();
  buffers += countReservedAddresses(before);
  return buffers * kAddressBytes <= target.pushConstantBytes ? before : nullptr;
}

/// Replaces two kernels with one. The second reads only a result of the first.
static void merge(KernelOp first, KernelOp second) {
  auto read = cast<OpResult>(second.getOperand(0));
  IRMapping clones;
  clones.map(second.getBody()->getArgument(0),
             first.getYielded()[read.getResultNumber()]);
  Operation *yield = &first.getBody()->back();
  OpBuilder builder(yield);
  for (Operation &op : second.getBody()->without_terminator())
    builder.clone(op, clones);

  SmallVector<Value> results, yielded;
  for (auto [result, value] :
       llvm::zip(first.getResults(), first.getYielded())) {
    if (result == read && result.hasOneUse())
      continue;
    results.push_back(result);
    yielded.push_back(value);
  }
  llvm::append_range(results, second.getResults());
  for (Value value : second.getYielded())
    yielded.push_back(clones.lookup(value));
  yield->setOperands(yielded);

  builder.setInsertionPoint(first);
  auto merged = KernelOp::create(
      builder, builder.getFusedLoc({first.getLoc(), second.getLoc()}),
      ValueRange(results).getTypes(), first.getInputs(), Attribute());
  merged->setDiscardableAttrs(first->getDiscardableAttrDictionary());
  merged.getRegion().takeBody(first.getRegion());
  for (auto [result, replacement] : llvm::zip(results, merged.getResults()))
    result.replaceAllUsesWith(replacement);
  second.erase();
  first.erase();
}

namespace {
struct FuseQuantizationPass
    : impl::FuseQuantizationPassBase<FuseQuantizationPass> {
  void runOnOperation() override {
    Target target = getTarget(getOperation());
    for (KernelOp kernel : collect<KernelOp>(getOperation()))
      if (KernelOp norm = findNorm(kernel, target))
        merge(norm, kernel);
  }
};
} // namespace

} // namespace mlir::pumice
