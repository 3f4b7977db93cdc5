#include "Moving.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"
#include "pumice/Schedule/Problem.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::pumice {

Value splitOff(KernelOp kernel, Value tensor, Attribute schedule) {
  if (isa<BlockArgument>(tensor))
    return tensor;
  OpBuilder builder(kernel);
  auto first = KernelOp::create(builder, kernel.getLoc(), tensor.getType(),
                                kernel.getInputs(), schedule);
  IRMapping clones;
  kernel.getRegion().cloneInto(&first.getRegion(), clones);
  first.getBody()->back().setOperands(clones.lookup(tensor));
  prune(first);

  Value stored = first.getResult(0);
  if (llvm::all_of(first.getInputs(), isAtRest) &&
      !kernel->getParentOfType<InitOp>() &&
      cast<ShapedType>(stored.getType()).hasStaticShape()) {
    stored = cloneIntoInit(builder, stored);
    first.erase();
  }
  kernel.getInputsMutable().append(stored);
  Value argument =
      kernel.getBody()->addArgument(tensor.getType(), tensor.getLoc());
  tensor.replaceAllUsesWith(argument);
  return argument;
}

/// Replaces `kernel` by one that also yields `tensor`, and returns that result.
static Value addResult(KernelOp kernel, Value tensor) {
  Operation &yield = kernel.getBody()->back();
  yield.insertOperands(yield.getNumOperands(), tensor);
  OpBuilder builder(kernel);
  auto larger =
      KernelOp::create(builder, kernel.getLoc(), yield.getOperandTypes(),
                       kernel.getInputs(), kernel.getScheduleAttr());
  larger->setDiscardableAttrs(kernel->getDiscardableAttrDictionary());
  larger.getRegion().takeBody(kernel.getRegion());
  kernel->replaceAllUsesWith(larger.getResults().drop_back());
  kernel.erase();
  return larger.getResults().back();
}

void inlineIntoReader(KernelOp kernel) {
  OpOperand &use = *findFirstUse(kernel);
  auto reader = cast<KernelOp>(use.getOwner());
  Block *body = reader.getBody();
  Value read = body->getArgument(use.getOperandNumber());
  IRMapping clones;
  for (Value argument : kernel.getBody()->getArguments())
    clones.map(argument,
               body->addArgument(argument.getType(), argument.getLoc()));
  reader.getInputsMutable().append(kernel.getInputs());
  auto builder = OpBuilder::atBlockBegin(body);
  for (Operation &op : kernel.getBody()->without_terminator())
    builder.clone(op, clones);
  Value computed = clones.lookup(kernel.getYielded().front());
  read.replaceAllUsesWith(computed);
  prune(reader);
  if (!kernel->use_empty())
    kernel.getResult(0).replaceAllUsesWith(addResult(reader, computed));
  kernel.erase();
}

} // namespace mlir::pumice
