// Nothing catches a stray access through a device address, so a kernel bounds
// every position that comes from data.

#include "pumice/CodeGen/KernelBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pumice {

Index KernelBuilder::checkPosition(Value position, const Index &size,
                                   const Index &fallback) {
  using Predicate = arith::CmpIPredicate;
  Vector given(*this, position);
  Vector limit = convert<arith::ExtSIOp>(emitVector(size), given.getType());
  Vector wrapped = select(compare(Predicate::slt, given, given.constant(0)),
                          apply<arith::AddIOp>(given, limit), given);
  Vector isBad = compare(Predicate::uge, wrapped, limit);
  faults[getInsertionBlock()].push_back(isBad[0]);
  Vector safe = select(isBad, emitVector(fallback),
                       convert<arith::TruncIOp>(wrapped, getI32Type()));
  return space.getVariable(
      safe[0], std::max(size.getBounds().max, fallback.getBounds().max + 1));
}

void KernelBuilder::reportFaults() {
  InsertionGuard guard(*this);
  for (auto &[block, conditions] : faults) {
    setInsertionPoint(block, block == entry ? block->end()
                                            : block->back().getIterator());
    Value any = conditions.front();
    for (Value condition : llvm::drop_begin(conditions))
      any = arith::OrIOp::create(*this, any, condition);
    setInsertionPoint(scf::IfOp::create(*this, any).thenYield());
    storeWords(emit(1), getParameters(), 0, 4);
  }
}

} // namespace mlir::pumice
