#include "pumice/Dialect/Kernel/Transforms/Plan.h"

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pumice::kernel {

static LogicalResult requirePlan(Region &body) {
  Operation *owner = body.getParentOp();
  if (!body.hasOneBlock())
    return owner->emitOpError("needs a body of one block to be planned");
  for (Operation &op : body.front().without_terminator())
    if (!isa<DispatchOp, WeightOp, arith::ConstantOp>(op) &&
        !(isa<InitOp>(op) && isa<func::FuncOp>(owner)))
      return op.emitOpError("must become a dispatch before planning");

  Operation &terminator = body.front().back();
  DenseSet<Value> returned;
  for (auto [index, value] : llvm::enumerate(terminator.getOperands()))
    if (!value.getDefiningOp<DispatchOp>() || !returned.insert(value).second)
      return terminator.emitOpError("operand #")
             << index << " must be a distinct result of a dispatch";
  return success();
}

LogicalResult forEachPlan(ModuleOp module,
                          function_ref<LogicalResult(Block &)> callback) {
  SmallVector<Region *> bodies;
  for (auto function : module.getOps<func::FuncOp>()) {
    for (auto init : function.getBody().getOps<InitOp>())
      bodies.push_back(&init.getRegion());
    bodies.push_back(&function.getBody());
  }
  for (Region *body : bodies)
    if (failed(requirePlan(*body)) || failed(callback(body->front())))
      return failure();
  return success();
}

LogicalResult requirePlacements(Block &plan) {
  for (auto dispatch : plan.getOps<DispatchOp>())
    if (!dispatch.getPlacement())
      return dispatch.emitOpError(
          "has no placement; run pumice-plan-arena first");
  return success();
}

Value getOverwritten(Value tensor) {
  auto dispatch = tensor.getDefiningOp<DispatchOp>();
  if (!dispatch || !dispatch.getInPlace())
    return {};
  int64_t input =
      dispatch.getInPlaceAttr()[cast<OpResult>(tensor).getResultNumber()];
  return input < 0 ? Value() : dispatch.getInputs()[input];
}

Value getOwner(Value tensor) {
  while (Value earlier = getOverwritten(tensor))
    tensor = earlier;
  return tensor;
}

DenseSet<Value> getReturnedOwners(Block &plan) {
  return {llvm::from_range,
          llvm::map_range(plan.back().getOperands(), getOwner)};
}

std::optional<Placement> getPlacement(Value tensor) {
  auto dispatch = tensor.getDefiningOp<DispatchOp>();
  if (!dispatch)
    return std::nullopt;
  size_t index = cast<OpResult>(tensor).getResultNumber();
  ArrayRef<int64_t> numbers = dispatch.getPlacementAttr().asArrayRef();
  Placement placement = {numbers[2 * index], numbers[2 * index + 1]};
  if (placement == kReturned)
    return std::nullopt;
  return placement;
}

std::vector<Use> getUses(Block &plan) {
  Dims dims(plan.getParentOp());
  DenseSet<Value> returned = getReturnedOwners(plan);
  std::vector<Use> uses, orders;
  DenseMap<Value, size_t> indices;
  DenseMap<Value, SmallVector<size_t>> stateReaders;
  auto read = [&](Value tensor, size_t step) {
    if (auto found = indices.find(tensor);
        found != indices.end() && uses[found->second].getLastStep() != step)
      uses[found->second].readers.push_back(step);
  };
  for (auto [step, dispatch] : llvm::enumerate(plan.getOps<DispatchOp>())) {
    for (Value result : dispatch->getResults())
      for (size_t reader : stateReaders.lookup(getOverwritten(result)))
        orders.push_back({0, reader, {step}});
    for (Value input : dispatch->getOperands()) {
      read(input, step);
      read(getOwner(input), step);
      if (getStateName(input))
        stateReaders[input].push_back(step);
    }
    for (Value result : dispatch->getResults()) {
      bool needsMemory = !getOverwritten(result) && !returned.contains(result);
      indices[result] = uses.size();
      uses.push_back(
          {needsMemory ? dims.getMaxBytes(result.getType()) : 0, step, {}});
    }
  }
  llvm::append_range(uses, orders);
  return uses;
}

} // namespace mlir::pumice::kernel
