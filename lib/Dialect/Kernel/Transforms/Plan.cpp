#include "pumice/Dialect/Kernel/Transforms/Plan.h"

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pumice::kernel {

static bool isStep(Operation *op) {
  return isa_and_present<DispatchOp, ControlOpInterface>(op);
}

SmallVector<Operation *> getSteps(Block &plan) {
  return llvm::filter_to_vector(llvm::make_pointer_range(plan), isStep);
}

static LogicalResult requirePlan(Region &body) {
  Operation *owner = body.getParentOp();
  if (!body.hasOneBlock())
    return owner->emitOpError("needs a body of one block to be planned");
  for (Operation &op : body.front().without_terminator())
    if (!isa<DispatchOp, WeightOp, arith::ConstantOp>(op) &&
        (!isa<InitOp, ControlOpInterface>(op) || isa<InitOp>(owner)))
      return op.emitOpError("must become a dispatch before planning");

  Operation &terminator = body.front().back();
  DenseSet<Value> returned;
  for (auto [index, value] : llvm::enumerate(terminator.getOperands()))
    if (!isStep(value.getDefiningOp()) || !returned.insert(value).second)
      return terminator.emitOpError("operand #")
             << index << " must be a distinct result of a dispatch";
  return success();
}

LogicalResult forEachPlan(ModuleOp module,
                          function_ref<LogicalResult(Block &)> callback) {
  SmallVector<Region *> bodies;
  for (auto function : module.getOps<func::FuncOp>())
    function.walk([&](Region *region) {
      if (isa<func::FuncOp, InitOp, ControlOpInterface>(region->getParentOp()))
        bodies.push_back(region);
    });
  for (Region *body : bodies)
    if (failed(requirePlan(*body)) || failed(callback(body->front())))
      return failure();
  return success();
}

LogicalResult requirePlacements(Block &plan) {
  for (Operation *step : getSteps(plan))
    if (!step->hasAttr(kPlacementAttr))
      return step->emitOpError("has no placement; run pumice-plan-arena first");
  return success();
}

Value getOverwritten(Value tensor) {
  if (auto loop = tensor.getDefiningOp<ControlOpInterface>();
      loop && loop.getNumCarried() > 0)
    return loop->getOperand(cast<OpResult>(tensor).getResultNumber());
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

bool isCarriedInPlace(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Block *body = value.getParentBlock();
  auto loop = dyn_cast<ControlOpInterface>(body->getParentOp());
  return argument && loop && argument.getArgNumber() < loop.getNumCarried() &&
         getOwner(body->back().getOperand(argument.getArgNumber())) == value;
}

DenseSet<Value> getReturnedOwners(Block &plan) {
  return {llvm::from_range,
          llvm::map_range(plan.back().getOperands(), getOwner)};
}

std::optional<Placement> getPlacement(Value tensor) {
  Operation *step = tensor.getDefiningOp();
  if (!isStep(step))
    return std::nullopt;
  size_t index = cast<OpResult>(tensor).getResultNumber();
  ArrayRef<int64_t> numbers =
      step->getAttrOfType<DenseI64ArrayAttr>(kPlacementAttr).asArrayRef();
  Placement placement = {numbers[2 * index], numbers[2 * index + 1]};
  if (placement == kReturned)
    return std::nullopt;
  return placement;
}

std::vector<Use> getUses(Block &plan) {
  Dims dims(plan.getParentOp());
  DenseSet<Value> returned = getReturnedOwners(plan);
  std::vector<Use> uses, orders;
  SmallVector<Operation *> steps = getSteps(plan);
  DenseMap<Value, size_t> indices;
  DenseMap<Value, SmallVector<size_t>> readers;
  auto read = [&](Value tensor, size_t step) {
    if (auto found = indices.find(tensor);
        found != indices.end() && uses[found->second].getLastStep() != step)
      uses[found->second].readers.push_back(step);
  };
  for (auto [step, op] : llvm::enumerate(steps)) {
    for (Value result : op->getResults())
      for (size_t reader : readers.lookup(getOverwritten(result)))
        orders.push_back({0, reader, {step}});
    for (Value input : op->getOperands()) {
      read(input, step);
      read(getOwner(input), step);
      readers[input].push_back(step);
    }
    for (Value result : op->getResults()) {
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
