#include "Fusion.h"
#include "InPlace.h"
#include "pumice/Dialect/Pumice/IR/Remarks.h"
#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Target/Targets.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_FUSEPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// Makes a tree of a concatenation with more operands than a kernel can
/// address. No other op has so many.
static void splitWideConcat(ConcatOp op, size_t maxInputs) {
  SmallVector<Value> inputs = op.getInputs();
  if (inputs.size() <= maxInputs)
    return;
  GraphBuilder b(op);
  while (inputs.size() > maxInputs) {
    SmallVector<Value> joined;
    for (ArrayRef<Value> rest = inputs; !rest.empty();) {
      ArrayRef<Value> part = rest.take_front(maxInputs);
      rest = rest.drop_front(part.size());
      joined.push_back(b.concat(part, op.getAxis()));
    }
    inputs = joined;
  }
  op.getInputsMutable().assign(inputs);
}

/// A loop may end with a copy of what it carries, which takes the bytes of the
/// upper bound. An output has room only for its actual size.
static bool mayOverrun(Value result) {
  auto loop = result.getDefiningOp<ControlOpInterface>();
  return loop && loop.getNumCarried() > 0 &&
         !cast<ShapedType>(result.getType()).hasStaticShape();
}

/// Every result needs a buffer of its own, written by a kernel.
static void copyUncomputedResults(Operation *terminator) {
  GraphBuilder b(terminator);
  DenseSet<Value> seen;
  for (OpOperand &result : terminator->getOpOperands()) {
    Value value = result.get();
    if (!value.getDefiningOp() || isAtRest(value) || mayOverrun(value) ||
        !seen.insert(value).second)
      result.set(MaterializeOp::create(b, value));
  }
}

static void storeEveryResult(Block &body) {
  for (Operation &op : llvm::make_early_inc_range(body.without_terminator())) {
    Value result = op.getResult(0);
    if (isAtRest(result) || op.hasTrait<trait::Stored>() ||
        isa<ViewOpInterface, EncodedOpInterface>(op) ||
        isChoiceOfMatrices(result))
      continue;
    GraphBuilder b(op.getNextNode());
    auto stored = MaterializeOp::create(b, result.getLoc(), result);
    result.replaceAllUsesExcept(stored, stored);
  }
}

static void buildKernel(OpBuilder &builder, const FusionGroup &group,
                        IRMapping &stored) {
  if (group.ops.front()->hasTrait<trait::Opaque>()) {
    builder.clone(*group.ops.front(), stored);
    return;
  }
  SetVector<Location> locations;
  for (Operation *op : group.ops)
    if (!isa<arith::ConstantOp>(op))
      locations.insert(op->getLoc());
  Location location = builder.getFusedLoc(locations.getArrayRef());
  SmallVector<Value> inputs = llvm::map_to_vector(
      group.inputs, [&](Value input) { return stored.lookupOrDefault(input); });
  auto kernel =
      KernelOp::create(builder, location, ValueRange(group.results).getTypes(),
                       inputs, /*schedule=*/nullptr);
  stored.map(group.results, kernel.getResults());
  for (auto [result, reason] : llvm::zip(group.results, group.reasons))
    explain(kernel, "fusion",
            "the kernel ends after " + describeOp(result.getDefiningOp()) +
                ", because " + reason);

  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&kernel.getRegion());
  IRMapping inside;
  for (Value input : group.inputs)
    inside.map(input, body->addArgument(input.getType(), location));
  for (Operation *op : group.ops) {
    if (auto copy = dyn_cast<MaterializeOp>(op)) {
      inside.map(copy.getResult(), inside.lookup(copy.getInput()));
      continue;
    }
    if (Attribute schedule = builder.clone(*op, inside)
                                 ->removeAttr(PumiceDialect::kScheduleAttr))
      kernel.setScheduleAttr(schedule);
  }
  YieldOp::create(builder, location,
                  llvm::map_to_vector(group.results, [&](Value result) {
                    return inside.lookup(result);
                  }));
}

static void fuse(Block &body, size_t maxBuffers, bool separate) {
  if (!body.getOps<KernelOp>().empty())
    return;
  for (ConcatOp concat : llvm::to_vector(body.getOps<ConcatOp>()))
    splitWideConcat(concat, maxBuffers - 1);
  if (separate)
    storeEveryResult(body);
  prepareInPlaceWrites(body);
  Operation *terminator = &body.back();
  copyUncomputedResults(terminator);

  OpBuilder builder(terminator);
  IRMapping stored;
  for (const FusionGroup &group : findFusionGroups(body, maxBuffers))
    buildKernel(builder, group, stored);
  for (OpOperand &result : terminator->getOpOperands())
    result.set(stored.lookup(result.get()));
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

namespace {
struct FusePass : impl::FusePassBase<FusePass> {
  using Base::Base;

  void runOnOperation() override {
    size_t maxBuffers =
        getTarget(getOperation()).pushConstantBytes / kAddressBytes -
        countReservedAddresses(getOperation());
    foldAndSweep(getOperation());
    for (InitOp init : collect<InitOp>(getOperation()))
      fuse(*init.getBody(), maxBuffers, separate);
    for (Block *body : getRunBodies(getOperation()))
      fuse(*body, maxBuffers, separate);
  }
};
} // namespace

} // namespace mlir::pumice
