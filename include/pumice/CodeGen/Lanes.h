#ifndef PUMICE_CODEGEN_LANES_H
#define PUMICE_CODEGEN_LANES_H

#include "pumice/Dialect/Pumice/IR/PumiceAttrs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace mlir::pumice {

/// The values of neighbouring elements, as scalars. A single scalar stands for
/// every lane. Arithmetic on lanes emits an op for each.
class Lanes {
public:
  Lanes() = default;
  Lanes(ImplicitLocOpBuilder &builder, ValueRange scalars)
      : builder(&builder), scalars(scalars) {}

  unsigned size() const { return scalars.size(); }
  Value operator[](unsigned lane) const {
    return scalars[size() == 1 ? 0 : lane];
  }
  Lanes at(unsigned lane) const { return {*builder, (*this)[lane]}; }
  ArrayRef<Value> getScalars() const { return scalars; }
  /// Exactly `width` scalars.
  SmallVector<Value> expand(unsigned width) const;
  Type getType() const { return scalars.front().getType(); }
  ImplicitLocOpBuilder &getBuilder() const { return *builder; }

  /// A constant of the same type.
  Lanes constant(double value) const;

  /// Calls `emit` with each lane's scalars, once for each distinct set.
  static Lanes zip(ArrayRef<Lanes> operands,
                   function_ref<Value(ValueRange)> emit);

private:
  ImplicitLocOpBuilder *builder = nullptr;
  SmallVector<Value, 8> scalars;
};

Lanes getConstant(ImplicitLocOpBuilder &builder, Type type, double value);
/// A float or an integer, in the type that kernels compute it in.
Lanes getConstant(ImplicitLocOpBuilder &builder, TypedAttr value);

/// An op whose result type follows from its operands.
template <typename OpT, typename... Rest>
Lanes apply(const Lanes &first, const Rest &...rest) {
  return Lanes::zip({first, rest...}, [&](ValueRange scalars) -> Value {
    return OpT::create(first.getBuilder(), scalars);
  });
}

/// A cast to `type`, unless the lanes have it.
template <typename OpT>
Lanes convert(const Lanes &lanes, Type type) {
  if (lanes.getType() == type)
    return lanes;
  return Lanes::zip(lanes, [&](ValueRange scalars) -> Value {
    return OpT::create(lanes.getBuilder(), type, scalars.front());
  });
}

inline Lanes operator+(const Lanes &a, const Lanes &b) {
  return apply<arith::AddFOp>(a, b);
}
inline Lanes operator-(const Lanes &a, const Lanes &b) {
  return apply<arith::SubFOp>(a, b);
}
inline Lanes operator*(const Lanes &a, const Lanes &b) {
  return apply<arith::MulFOp>(a, b);
}
inline Lanes operator/(const Lanes &a, const Lanes &b) {
  return apply<arith::DivFOp>(a, b);
}
inline Lanes operator-(const Lanes &a) { return apply<arith::NegFOp>(a); }
inline Lanes operator+(double a, const Lanes &b) { return b.constant(a) + b; }
inline Lanes operator-(double a, const Lanes &b) { return b.constant(a) - b; }
inline Lanes operator*(double a, const Lanes &b) { return b.constant(a) * b; }
inline Lanes operator/(double a, const Lanes &b) { return b.constant(a) / b; }

Lanes compare(arith::CmpFPredicate predicate, const Lanes &a, const Lanes &b);
Lanes compare(arith::CmpIPredicate predicate, const Lanes &a, const Lanes &b);
/// False for NaN.
inline Lanes operator<(const Lanes &a, double b) {
  return compare(arith::CmpFPredicate::OLT, a, a.constant(b));
}
inline Lanes select(const Lanes &condition, const Lanes &a, const Lanes &b) {
  return apply<arith::SelectOp>(condition, a, b);
}
inline Lanes select(const Lanes &condition, double a, const Lanes &b) {
  return select(condition, b.constant(a), b);
}
Lanes multiplyAdd(const Lanes &a, const Lanes &b, const Lanes &c);

/// The larger; `a` if `b` is NaN.
inline Lanes larger(const Lanes &a, const Lanes &b) {
  return select(compare(arith::CmpFPredicate::OGT, b, a), b, a);
}

/// The value that changes nothing in a reduction of `element`s.
TypedAttr getIdentity(Reduction kind, Type element);
Lanes combine(Reduction kind, const Lanes &a, const Lanes &b);

} // namespace mlir::pumice

#endif // PUMICE_CODEGEN_LANES_H
