#include "Masks.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_HOISTWEIGHTSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// Each `pumice.init` repeats the ops that lead to it, so their number is
/// bounded.
constexpr int64_t kMaxInitOps = 256;
constexpr int64_t kMaxTableElements = 1 << 18;

namespace {
/// What is known of a value that depends on weights alone.
struct Extent {
  /// The elements of the data behind it, not counting a broadcast's repeats.
  int64_t elements = 0;
  int64_t ops = 1;
  bool hasIota = false;
};
} // namespace

using Extents = DenseMap<Value, Extent>;

static int64_t getElements(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getNumElements();
}

/// Whether `op` needs a dimension's value, which is unknown at load time.
static bool readsDims(Operation &op) {
  auto custom = dyn_cast<CustomOp>(op);
  return custom ? !llvm::all_of(custom.getGrid().getSizes(),
                                llvm::IsaPred<AffineConstantExpr>)
                : isa<SizeOp>(op);
}

static void analyze(Operation &op, Extents &extents) {
  auto isKnown = [&](Value operand) { return extents.contains(operand); };
  auto type = op.getNumResults() == 1
                  ? dyn_cast<RankedTensorType>(op.getResult(0).getType())
                  : nullptr;
  if (!type || !type.hasStaticShape() ||
      isa<EncodedOpInterface, ControlOpInterface>(op) || readsDims(op) ||
      !llvm::all_of(op.getOperands(), isKnown))
    return;
  Extent extent{.hasIota = isa<IotaOp>(op)};
  for (Value operand : op.getOperands()) {
    extent.elements = std::max(extent.elements, extents[operand].elements);
    extent.ops += extents[operand].ops;
    extent.hasIota |= extents[operand].hasIota;
  }
  if (SplatElementsAttr splat;
      matchPattern(&op, m_Constant(&splat)) || isa<IotaOp>(op))
    extent.elements = 1;
  else if (!isa<ViewOpInterface>(op) && !op.hasTrait<OpTrait::Elementwise>() &&
           !(isa<PadOp>(op) && extent.elements == 1))
    extent.elements = type.getNumElements();
  if (extent.ops <= kMaxInitOps || isa<ConcatOp>(op))
    extents[op.getResult(0)] = extent;
}

/// Whether storing `value` saves work at run time without costing memory.
static bool isWorthStoring(Value value, const Extents &extents) {
  Operation *op = value.getDefiningOp();
  // A table of positions, or a mask, that would take a dispatch in each run.
  bool isSmallTable = getElements(value) <= kMaxTableElements &&
                      !isa<ViewOpInterface>(op) &&
                      extents.lookup(value).hasIota;
  return (isSmallTable ||
          extents.lookup(value).elements >= getElements(value)) &&
         !isa<ReshapeOp, BroadcastOp, SliceOp, IotaOp, arith::ExtFOp>(op);
}

static Extents analyze(Block &body) {
  Extents extents;
  for (Operation &op : body)
    analyze(op, extents);
  return extents;
}

/// Has attention skip the keys that a mask known at load time hides.
static void skipHiddenKeys(Block &body) {
  auto ops = llvm::filter_to_vector(body.getOps<AttentionOp>(), mayHideSteps);
  Extents extents = ops.empty() ? Extents() : analyze(body);
  DenseMap<Value, Value> positions;
  for (AttentionOp op : ops) {
    if (!extents.contains(op.getMask()))
      continue;
    Value &position = positions[op.getMask()];
    if (GraphBuilder b(op); !position)
      position = findLastDiagonal(b, op.getMask());
    op.setCausal(true);
    op.getPositionMutable().assign(position);
  }
}

static void hoist(Block &body) {
  skipHiddenKeys(body);
  Extents extents = analyze(body);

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
    for (Block *body : getRunBodies(getOperation()))
      hoist(*body);
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
