// Each invocation keeps the least *excess* of the values that it has watched:
// twice the number of floats from the limit up to a magnitude, as an unsigned
// integer. That wraps around below the limit, so finite values that overflow
// give the smallest results, smaller than those of infinities and NaNs.

#include "ShaderBuilder.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::pumice {

static uint32_t doubleBits(float value) {
  return std::bit_cast<uint32_t>(value) << 1;
}

Value ShaderBuilder::getLeastExcess() {
  if (leastExcess)
    return leastExcess;
  leastExcess = addVariables(b.getI32Type()).front();
  OpBuilder::InsertionGuard guard(b);
  Block &entry = function.front();
  b.setInsertionPoint(
      &entry, llvm::find_if_not(entry, llvm::IsaPred<spirv::VariableOp>));
  spirv::StoreOp::create(b, leastExcess, constant(-1));
  return leastExcess;
}

void ShaderBuilder::translate(kernel::WatchOp op) {
  auto limit = static_cast<int32_t>(doubleBits(op.getLimit().convertToFloat()));
  auto lower = [&](ValueRange arguments) {
    Vector least(b, arguments.front());
    for (Value value : arguments.drop_front()) {
      Vector bits =
          pumice::convert<arith::BitcastOp>({b, value}, b.getI32Type());
      least = apply<arith::MinUIOp>(least, (bits << 1) - limit);
    }
    return least[0];
  };
  SmallVector<Value> operands = {spirv::LoadOp::create(b, getLeastExcess())};
  for (Value value : op.getOperands())
    operands.push_back(get(value));
  std::string name = llvm::formatv("watch_{0}_{1}", op.getNumOperands(), limit);
  spirv::StoreOp::create(b, leastExcess, call(name, operands, lower));
}

Value ShaderBuilder::translate(kernel::OverflowedOp op) {
  uint32_t infinite =
      doubleBits(HUGE_VALF) - doubleBits(op.getLimit().convertToFloat());
  Value least = spirv::LoadOp::create(b, getLeastExcess());
  return spirv::ULessThanOp::create(b, least, constant(infinite));
}

} // namespace mlir::pumice
