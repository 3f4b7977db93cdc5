#include "pumice/CodeGen/Lanes.h"

#include "pumice/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

SmallVector<Value> Lanes::expand(unsigned width) const {
  return llvm::map_to_vector(llvm::seq(width),
                             [&](unsigned lane) { return (*this)[lane]; });
}

Lanes Lanes::constant(double value) const {
  return getConstant(*builder, getType(), value);
}

Lanes Lanes::zip(ArrayRef<Lanes> operands,
                 function_ref<Value(ValueRange)> emit) {
  unsigned width = 1;
  for (const Lanes &operand : operands)
    width = std::max(width, operand.size());
  SmallVector<Value> results, previous;
  for (unsigned lane = 0; lane < width; ++lane) {
    SmallVector<Value> scalars = llvm::map_to_vector(
        operands, [&](const Lanes &operand) { return operand[lane]; });
    results.push_back(scalars == previous ? results.back() : emit(scalars));
    previous = scalars;
  }
  return {operands.front().getBuilder(), results};
}

Lanes getConstant(ImplicitLocOpBuilder &builder, Type type, double value) {
  TypedAttr attribute =
      type.isFloat()
          ? TypedAttr(builder.getFloatAttr(type, value))
          : builder.getIntegerAttr(type, static_cast<int64_t>(value));
  return {builder, arith::ConstantOp::create(builder, attribute).getResult()};
}

Lanes getConstant(ImplicitLocOpBuilder &builder, TypedAttr value) {
  Type type = kernel::getComputeType(value.getType());
  if (auto number = dyn_cast<FloatAttr>(value))
    return getConstant(builder, type, number.getValueAsDouble());
  APInt bits =
      cast<IntegerAttr>(value).getValue().sext(type.getIntOrFloatBitWidth());
  return {builder,
          arith::ConstantOp::create(builder, IntegerAttr::get(type, bits))
              .getResult()};
}

Lanes compare(arith::CmpFPredicate predicate, const Lanes &a, const Lanes &b) {
  return Lanes::zip({a, b}, [&](ValueRange scalars) -> Value {
    return arith::CmpFOp::create(a.getBuilder(), predicate, scalars[0],
                                 scalars[1]);
  });
}

Lanes compare(arith::CmpIPredicate predicate, const Lanes &a, const Lanes &b) {
  return Lanes::zip({a, b}, [&](ValueRange scalars) -> Value {
    return arith::CmpIOp::create(a.getBuilder(), predicate, scalars[0],
                                 scalars[1]);
  });
}

Lanes multiplyAdd(const Lanes &a, const Lanes &b, const Lanes &c) {
  return apply<math::FmaOp>(a, b, c);
}

TypedAttr getIdentity(Reduction kind, Type element) {
  bool isMax = kind == Reduction::Max,
       isExtreme = isMax || kind == Reduction::Min;
  int neutral = kind == Reduction::Product ? 1 : 0;
  if (element.isFloat())
    return FloatAttr::get(element, !isExtreme ? neutral
                                   : isMax    ? -HUGE_VAL
                                              : HUGE_VAL);
  unsigned bits = element.getIntOrFloatBitWidth();
  return IntegerAttr::get(element, !isExtreme ? neutral
                                   : isMax    ? llvm::minIntN(bits)
                                              : llvm::maxIntN(bits));
}

Lanes combine(Reduction kind, const Lanes &a, const Lanes &b) {
  bool isFloat = a.getType().isFloat();
  switch (kind) {
  case Reduction::Sum:
  case Reduction::Mean:
    return isFloat ? a + b : apply<arith::AddIOp>(a, b);
  case Reduction::Product:
    return isFloat ? a * b : apply<arith::MulIOp>(a, b);
  case Reduction::Max:
    return isFloat ? apply<arith::MaximumFOp>(a, b)
                   : apply<arith::MaxSIOp>(a, b);
  case Reduction::Min:
    return isFloat ? apply<arith::MinimumFOp>(a, b)
                   : apply<arith::MinSIOp>(a, b);
  }
  llvm_unreachable("unknown reduction");
}

} // namespace mlir::pumice
