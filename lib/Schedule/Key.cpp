#include "pumice/Schedule/Key.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

namespace mlir::pumice {

std::string getKernelKey(KernelOp kernel) {
  std::string text;
  llvm::raw_string_ostream os(text);
  DenseMap<Value, unsigned> numbers;
  Dims dims(kernel);
  auto describe = [&](ArrayRef<AffineExpr> sizes) {
    for (AffineExpr size : sizes)
      if (!getStaticSize(size))
        os << dims.getBounds(size).min << ':' << dims.getMax(size) << ':'
           << dims.getDivisor(size) << ' ';
  };
  auto define = [&](Value value) {
    numbers.try_emplace(value, numbers.size());
    os << value.getType();
    describe(getShape(value));
  };
  for (auto [argument, operand] :
       llvm::zip(kernel.getBody()->getArguments(), kernel.getInputs())) {
    define(argument);
    os << isAtRest(operand);
  }
  for (Operation &op : *kernel.getBody()) {
    os << op.getName() << op.getPropertiesAsAttribute();
    if (auto size = dyn_cast<SizeOp>(op))
      describe(size.getValue().getSizes());
    for (Value operand : op.getOperands())
      os << ' ' << numbers.lookup(operand);
    llvm::for_each(op.getResults(), define);
  }
  return llvm::toHex(llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(text)),
                     /*LowerCase=*/true);
}

} // namespace mlir::pumice
