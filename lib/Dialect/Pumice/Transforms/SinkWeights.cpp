#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_SINKWEIGHTSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// Each body repeats the ops that lead to a tensor, so their number is bounded.
constexpr int64_t kMaxSunkOps = 256;

/// The tensors of `block` that depend on weights and constants alone.
static DenseMap<Value, int64_t> countOpsFromWeights(Block &block) {
  DenseMap<Value, int64_t> counts;
  for (Operation &op : block.without_terminator()) {
    if (op.hasTrait<trait::Opaque>() || isa<SizeOp>(op) ||
        !cast<ShapedType>(op.getResult(0).getType()).hasStaticShape())
      continue;
    int64_t count = 1;
    for (Value operand : op.getOperands())
      count += counts.lookup_or(operand, kMaxSunkOps);
    if (count <= kMaxSunkOps)
      counts[op.getResult(0)] = count;
  }
  return counts;
}

static void sink(Value tensor, BlockArgument argument) {
  auto builder = OpBuilder::atBlockBegin(argument.getOwner());
  IRMapping clones;
  for (Operation *op : getProducers(tensor, [](Operation *) { return true; }))
    builder.clone(*op, clones);
  argument.replaceAllUsesWith(clones.lookup(tensor));
}

static void sinkOperands(ControlOpInterface op,
                         const DenseMap<Value, int64_t> &fromWeights) {
  // The carried tensors stay, and so does what the host reads.
  unsigned first = std::max(op.getNumCarried(), 1U);
  for (unsigned i : llvm::reverse(llvm::seq(first, op->getNumOperands()))) {
    auto isUnused = [&](Region &body) {
      return body.getArgument(i).use_empty();
    };
    for (Region &body : op->getRegions())
      if (fromWeights.contains(op->getOperand(i)) && !isUnused(body))
        sink(op->getOperand(i), body.getArgument(i));
    if (!llvm::all_of(op->getRegions(), isUnused))
      continue;
    for (Region &body : op->getRegions())
      body.eraseArgument(i);
    op->eraseOperand(i);
  }
}

namespace {
struct SinkWeightsPass : impl::SinkWeightsPassBase<SinkWeightsPass> {
  void runOnOperation() override {
    SmallVector<Block *> bodies = getRunBodies(getOperation());
    for (Block *body : llvm::reverse(bodies)) {
      if (body->getOps<ControlOpInterface>().empty())
        continue;
      DenseMap<Value, int64_t> fromWeights = countOpsFromWeights(*body);
      for (auto op : body->getOps<ControlOpInterface>())
        sinkOperands(op, fromWeights);
      for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*body)))
        if (op.getNumRegions() == 0 && isOpTriviallyDead(&op))
          op.erase();
    }
  }
};
} // namespace

} // namespace mlir::pumice
