#include "GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_HOISTWEIGHTSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// For each value that depends on weights alone: how many elements it takes to
/// describe it, which is fewer than it has after a broadcast.
using Extents = DenseMap<Value, int64_t>;

static int64_t getElements(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getNumElements();
}

static void analyze(Operation &op, Extents &extents) {
  auto isKnown = [&](Value operand) { return extents.contains(operand); };
  if (op.getNumResults() != 1 || isa<DequantizeOp>(op) ||
      !cast<ShapedType>(op.getResult(0).getType()).hasStaticShape() ||
      !llvm::all_of(op.getOperands(), isKnown))
    return;
  Value result = op.getResult(0);
  int64_t extent = 0;
  if (SplatElementsAttr splat; matchPattern(result, m_Constant(&splat)))
    extent = 1;
  else if (isa<ViewOpInterface>(op) || op.hasTrait<OpTrait::Elementwise>())
    for (Value operand : op.getOperands())
      extent = std::max(extent, extents[operand]);
  else
    extent = getElements(result);
  extents[result] = extent;
}

/// Whether storing `value` saves work at run time without costing memory.
static bool isWorthStoring(Value value, const Extents &extents) {
  return extents.lookup(value) >= getElements(value) &&
         !isa<ReshapeOp, BroadcastOp, SliceOp, arith::ExtFOp>(
             value.getDefiningOp());
}

static void hoist(Block &body) {
  Extents extents;
  for (Operation &op : body)
    analyze(op, extents);

  // Users come first, so `running` holds every op that stays by the time its
  // operands are reached.
  DenseSet<Operation *> running;
  SmallVector<Value> stored;
  auto runs = [&](Operation *user) { return running.contains(user); };
  for (Operation &op : llvm::reverse(body)) {
    Value value = op.getNumResults() == 1 ? op.getResult(0) : Value();
    if (!value || !extents.contains(value))
      running.insert(&op);
    else if (isAtRest(value) || llvm::none_of(op.getUsers(), runs))
      continue;
    else if (isWorthStoring(value, extents))
      stored.push_back(value);
    else
      running.insert(&op);
  }
  // Clone everything first: inserting ops invalidates the block's order.
  SmallVector<Value> inits = llvm::map_to_vector(stored, [&](Value value) {
    OpBuilder detached(value.getContext());
    return cloneIntoInit(detached, value);
  });
  for (auto [value, init] : llvm::zip(stored, inits)) {
    OpBuilder(value.getDefiningOp()).insert(init.getDefiningOp());
    value.replaceAllUsesWith(init);
  }
}

namespace {
struct HoistWeightsPass : impl::HoistWeightsPassBase<HoistWeightsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      for (Block &body : function)
        hoist(body);
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
