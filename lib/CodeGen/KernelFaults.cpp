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

/// Twice the number of floats between `limit` and each magnitude, as an
/// unsigned integer. It wraps around below the limit, so finite values that
/// overflow give the smallest results, smaller than those of infinities and
/// NaNs.
static Vector measureExcess(const Vector &values, float limit) {
  Vector bits =
      convert<arith::BitcastOp>(values, values.getBuilder().getI32Type());
  auto doubled = static_cast<int32_t>(std::bit_cast<uint32_t>(limit) << 1);
  return (bits << 1) - doubled;
}

void KernelBuilder::watchRange(const Vector &values, float limit) {
  // What was loaded as f16 fits it.
  if (limit > 65504 && llvm::all_of(values.getScalars(), [](Value scalar) {
        auto words = scalar.getDefiningOp<kernel::FromWordsOp>();
        return words && words.getElement().isF16();
      }))
    return;
  overflowLimit = limit;
  Vector excess = measureExcess(values, limit), least = excess.at(0);
  for (unsigned i = 1; i < excess.size(); ++i)
    least = apply<arith::MinUIOp>(least, excess.at(i));
  kernel::TrackMinOp::create(*this, least[0]);
}

bool KernelBuilder::reportOverflow() {
  if (!overflowLimit)
    return false;
  InsertionGuard guard(*this);
  setInsertionPointToEnd(entry);
  Vector least(*this, kernel::TrackedMinOp::create(*this).getResult());
  uint32_t span = std::bit_cast<uint32_t>(HUGE_VALF) -
                  std::bit_cast<uint32_t>(*overflowLimit);
  Vector found =
      compare(arith::CmpIPredicate::ult, least, least.constant(2. * span));
  setInsertionPoint(scf::IfOp::create(*this, found[0]).thenYield());
  storeWords(
      emit(1),
      entry->addArgument(getType<kernel::BufferType>(getI32Type()), getLoc()),
      0, 4);
  return true;
}

} // namespace mlir::pumice
