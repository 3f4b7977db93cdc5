#include "InPlace.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pumice {

/// The argument for the state `name`, added if the function only writes it.
static Value getState(func::FuncOp function, StringAttr name, Type type) {
  for (Value argument : function.getArguments())
    if (getStateName(argument) == name)
      return argument;
  Builder b(function);
  (void)function.insertArgument(
      function.getNumArguments(), type,
      b.getDictionaryAttr(b.getNamedAttr(PumiceDialect::kStateAttr, name)),
      function.getLoc());
  return function.getArguments().back();
}

/// Whether `next` is `state` after a chain of scatters, and nothing else reads
/// `state` or a value in between.
static bool isScatteredInto(Value state, Value next) {
  while (auto scatter = next.getDefiningOp<ScatterOp>()) {
    next = scatter.getData();
    if (!next.hasOneUse())
      return false;
  }
  return next == state;
}

/// Writes each state's next value into it. Returns the states that scatters
/// already update in place.
static DenseSet<Value> writeStates(func::FuncOp function) {
  Operation *terminator = &function.front().back();
  GraphBuilder b(terminator);
  DenseSet<Value> scattered;
  SmallVector<std::pair<OpOperand *, Value>> rewritten;
  auto getName = [&](unsigned result) {
    return function.getResultAttrOfType<StringAttr>(result,
                                                    PumiceDialect::kStateAttr);
  };
  for (unsigned result : llvm::reverse(llvm::seq(function.getNumResults()))) {
    if (getName(result) &&
        getName(result) == getStateName(terminator->getOperand(result))) {
      terminator->eraseOperand(result);
      (void)function.eraseResult(result);
    }
  }
  for (OpOperand &result : terminator->getOpOperands()) {
    StringAttr name = getName(result.getOperandNumber());
    if (!name)
      continue;
    Value next = result.get(), state = getState(function, name, next.getType());
    if (llvm::count(terminator->getOperands(), next) == 1 &&
        isScatteredInto(state, next)) {
      scattered.insert(state);
      continue;
    }
    // If the old value is read, compute the next in a separate buffer first.
    if (!state.use_empty())
      result.set(MaterializeOp::create(b, next));
    rewritten.emplace_back(&result, state);
  }
  // The writes go last in the block, so that they follow every read.
  for (auto [result, state] : rewritten)
    result->set(OverwriteOp::create(b, state, result->get()));
  return scattered;
}

/// The loop's carried tensors that scatters update in place.
static DenseSet<Value> findScatteredCarried(ControlOpInterface op,
                                            Block &body) {
  DenseSet<Value> scattered;
  OperandRange yielded = body.back().getOperands();
  for (unsigned i : llvm::seq(op.getNumCarried()))
    if (llvm::count(yielded, yielded[i]) == 1 &&
        isScatteredInto(body.getArgument(i), yielded[i]))
      scattered.insert(body.getArgument(i));
  return scattered;
}

void prepareInPlaceWrites(Block &body) {
  DenseSet<Value> scattered;
  if (auto function = dyn_cast<func::FuncOp>(body.getParentOp())) {
    // An output that is a state's old value is a read like any other.
    GraphBuilder b(&body.back());
    for (OpOperand &result : body.back().getOpOperands())
      if (getStateName(result.get()) &&
          !function.getResultAttr(result.getOperandNumber(),
                                  PumiceDialect::kStateAttr))
        result.set(MaterializeOp::create(b, result.get()));
    scattered = writeStates(function);
  }
  if (auto control = dyn_cast<ControlOpInterface>(body.getParentOp()))
    scattered = findScatteredCarried(control, body);
  // A loop overwrites its initial tensors, so give it copies.
  for (auto loop : body.getOps<ControlOpInterface>()) {
    GraphBuilder b(loop);
    for (OpOperand &initial :
         loop->getOpOperands().take_front(loop.getNumCarried()))
      initial.set(MaterializeOp::create(b, initial.get()));
  }
  for (auto scatter : body.getOps<ScatterOp>()) {
    Value data = scatter.getData();
    if (scattered.contains(data) ||
        (data.getDefiningOp<ScatterOp>() && data.hasOneUse()))
      continue;
    GraphBuilder b(scatter);
    scatter.getDataMutable().assign(MaterializeOp::create(b, data));
  }
}

} // namespace mlir::pumice
