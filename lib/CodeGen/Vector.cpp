#include "pumice/CodeGen/Vector.h"

#include "pumice/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

SmallVector<Value> Vector::expand(unsigned width) const {
  return llvm::map_to_vector(
      llvm::seq(width), [&](unsigned component) { return (*this)[component]; });
}

Vector Vector::constant(double value) const {
  return getConstant(*builder, getType(), value);
}

Vector Vector::zip(ArrayRef<Vector> operands,
                   function_ref<Value(ValueRange)> emit) {
  unsigned width = 1;
  for (const Vector &operand : operands)
    width = std::max(width, operand.size());
  SmallVector<Value> results, previous;
  for (unsigned component = 0; component < width; ++component) {
    SmallVector<Value> scalars = llvm::map_to_vector(
        operands, [&](const Vector &operand) { return operand[component]; });
    results.push_back(scalars == previous ? results.back() : emit(scalars));
    previous = scalars;
  }
  return {operands.front().getBuilder(), results};
}

Vector getConstant(ImplicitLocOpBuilder &builder, Type type, double value) {
  TypedAttr attribute =
      type.isFloat()
          ? TypedAttr(builder.getFloatAttr(type, value))
          : builder.getIntegerAttr(type, static_cast<int64_t>(value));
  return {builder, arith::ConstantOp::create(builder, attribute).getResult()};
}

Vector getConstant(ImplicitLocOpBuilder &builder, TypedAttr value) {
  Type type = kernel::getComputeType(value.getType());
  if (auto number = dyn_cast<FloatAttr>(value))
    return getConstant(builder, type, number.getValueAsDouble());
  APInt bits =
      cast<IntegerAttr>(value).getValue().sext(type.getIntOrFloatBitWidth());
  return {builder,
          arith::ConstantOp::create(builder, IntegerAttr::get(type, bits))
              .getResult()};
}

Vector compare(arith::CmpFPredicate predicate, const Vector &a,
               const Vector &b) {
  return Vector::zip({a, b}, [&](ValueRange scalars) -> Value {
    return arith::CmpFOp::create(a.getBuilder(), predicate, scalars[0],
                                 scalars[1]);
  });
}

Vector compare(arith::CmpIPredicate predicate, const Vector &a,
               const Vector &b) {
  return Vector::zip({a, b}, [&](ValueRange scalars) -> Value {
    return arith::CmpIOp::create(a.getBuilder(), predicate, scalars[0],
                                 scalars[1]);
  });
}

Vector multiplyAdd(const Vector &a, const Vector &b, const Vector &c) {
  return a.getType().isFloat() ? apply<math::FmaOp>(a, b, c) : a * b + c;
}

Vector exactly(const Vector &result) {
  for (Value scalar : result.getScalars())
    scalar.getDefiningOp()->setAttr(kExactAttr,
                                    result.getBuilder().getUnitAttr());
  return result;
}

Vector larger(const Vector &a, const Vector &b) {
  return Vector::zip({a, b}, [&](ValueRange scalars) -> Value {
    return arith::MaxNumFOp::create(a.getBuilder(), scalars[0], scalars[1],
                                    arith::FastMathFlags::nnan);
  });
}

Vector combine(Reduction kind, const Vector &a, const Vector &b) {
  switch (kind) {
  case Reduction::Sum:
  case Reduction::Mean:
    return a + b;
  case Reduction::Product:
    return a * b;
  case Reduction::Max:
    return applyByType<arith::MaximumFOp, arith::MaxSIOp>(a, b);
  case Reduction::Min:
    return applyByType<arith::MinimumFOp, arith::MinSIOp>(a, b);
  }
  llvm_unreachable("unknown reduction");
}

} // namespace mlir::pumice
