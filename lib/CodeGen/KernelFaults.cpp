// What a kernel reports about its data. Nothing catches a stray access through
// a device address, so it bounds every position that comes from data. It also
// watches for values that are too large to be narrowed.

#include "pumice/CodeGen/KernelBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pumice {

Index KernelBuilder::checkPosition(Value position, const Index &size,
                                   const Index &fallback) {
  using Predicate = arith::CmpIPredicate;
  Vector given(*this, position);
  Vector limit = convert<arith::ExtSIOp>(emitVector(size), given.getType());
  Vector wrapped = select(compare(Predicate::slt, given, given.constant(0)),
                          given + limit, given);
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

void KernelBuilder::watchRange(const Vector &values, float limit) {
  // What was loaded as f16 fits it.
  if (limit > 65504 && llvm::all_of(values.getScalars(), [](Value scalar) {
        auto words = scalar.getDefiningOp<kernel::FromWordsOp>();
        return words && words.getElement().isF16();
      }))
    return;
  overflowLimit = limit;
  kernel::WatchOp::create(*this, values.getScalars(), APFloat(limit));
}

bool KernelBuilder::reportOverflow() {
  if (!overflowLimit)
    return false;
  InsertionGuard guard(*this);
  setInsertionPointToEnd(entry);
  Value found = kernel::OverflowedOp::create(*this, APFloat(*overflowLimit));
  setInsertionPoint(scf::IfOp::create(*this, found).thenYield());
  storeWords(
      emit(1),
      entry->addArgument(getType<kernel::BufferType>(getI32Type()), getLoc()),
      0, 4);
  return true;
}

} // namespace mlir::pumice
