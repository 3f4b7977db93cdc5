#ifndef PUMICE_CODEGEN_VECTOR_H
#define PUMICE_CODEGEN_VECTOR_H

#include "pumice/Dialect/Pumice/IR/PumiceAttrs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace mlir::pumice {

/// The values of the neighbouring elements that one invocation handles
/// together, with a scalar for each component. A single scalar stands for every
/// component. Arithmetic on a vector emits an op for each scalar.
class Vector {
public:
  Vector() = default;
  Vector(ImplicitLocOpBuilder &builder, ValueRange scalars)
      : builder(&builder), scalars(scalars) {}

  unsigned size() const { return scalars.size(); }
  Value operator[](unsigned component) const {
    return scalars[size() == 1 ? 0 : component];
  }
  Vector at(unsigned component) const { return {*builder, (*this)[component]}; }
  Vector slice(size_t first, size_t count) const {
    return size() == 1 ? *this
                       : Vector(*builder, getScalars().slice(first, count));
  }
  ArrayRef<Value> getScalars() const { return scalars; }
  /// Exactly `width` scalars.
  SmallVector<Value> expand(unsigned width) const;
  Type getType() const { return scalars.front().getType(); }
  ImplicitLocOpBuilder &getBuilder() const { return *builder; }

  /// A constant of the same type.
  Vector constant(double value) const;
  /// What stands on the right of an operator: a vector, or a plain number.
  Vector operand(const Vector &other) const { return other; }
  Vector operand(auto number) const {
    return constant(static_cast<double>(number));
  }

  /// Calls `emit` with each component's scalars, once for each distinct set.
  static Vector zip(ArrayRef<Vector> operands,
                    function_ref<Value(ValueRange)> emit);

private:
  ImplicitLocOpBuilder *builder = nullptr;
  SmallVector<Value, 8> scalars;
};

Vector getConstant(ImplicitLocOpBuilder &builder, Type type, double value);
/// A float or an integer, in the type that kernels compute it in.
Vector getConstant(ImplicitLocOpBuilder &builder, TypedAttr value);

/// An op whose result type follows from its operands.
template <typename OpT, typename... Rest>
Vector apply(const Vector &first, const Rest &...rest) {
  return Vector::zip({first, rest...}, [&](ValueRange scalars) -> Value {
    return OpT::create(first.getBuilder(), scalars);
  });
}

/// A cast to `type`, unless the vector has that type already.
template <typename OpT>
Vector convert(const Vector &vector, Type type) {
  if (vector.getType() == type)
    return vector;
  return Vector::zip(vector, [&](ValueRange scalars) -> Value {
    return OpT::create(vector.getBuilder(), type, scalars.front());
  });
}

template <typename FloatOp, typename IntegerOp>
Vector applyByType(const Vector &a, const Vector &b) {
  return a.getType().isFloat() ? apply<FloatOp>(a, b) : apply<IntegerOp>(a, b);
}

Vector operator+(const Vector &a, const auto &b) {
  return applyByType<arith::AddFOp, arith::AddIOp>(a, a.operand(b));
}
Vector operator-(const Vector &a, const auto &b) {
  return applyByType<arith::SubFOp, arith::SubIOp>(a, a.operand(b));
}
Vector operator*(const Vector &a, const auto &b) {
  return applyByType<arith::MulFOp, arith::MulIOp>(a, a.operand(b));
}
Vector operator&(const Vector &a, const auto &b) {
  return apply<arith::AndIOp>(a, a.operand(b));
}
Vector operator|(const Vector &a, const auto &b) {
  return apply<arith::OrIOp>(a, a.operand(b));
}
Vector operator^(const Vector &a, const auto &b) {
  return apply<arith::XOrIOp>(a, a.operand(b));
}
Vector operator<<(const Vector &a, const auto &b) {
  return apply<arith::ShLIOp>(a, a.operand(b));
}
/// Shifts zeros in.
Vector operator>>(const Vector &a, const auto &b) {
  return apply<arith::ShRUIOp>(a, a.operand(b));
}
/// Only floats divide and negate.
inline Vector operator/(const Vector &a, const Vector &b) {
  return apply<arith::DivFOp>(a, b);
}
inline Vector operator-(const Vector &a) { return apply<arith::NegFOp>(a); }
inline Vector operator+(double a, const Vector &b) { return b.constant(a) + b; }
inline Vector operator-(double a, const Vector &b) { return b.constant(a) - b; }
inline Vector operator*(double a, const Vector &b) { return b.constant(a) * b; }
inline Vector operator/(double a, const Vector &b) { return b.constant(a) / b; }

Vector compare(arith::CmpFPredicate predicate, const Vector &a,
               const Vector &b);
Vector compare(arith::CmpIPredicate predicate, const Vector &a,
               const Vector &b);
/// False for NaN.
inline Vector operator<(const Vector &a, double b) {
  return compare(arith::CmpFPredicate::OLT, a, a.constant(b));
}
inline Vector select(const Vector &condition, const Vector &a,
                     const Vector &b) {
  return apply<arith::SelectOp>(condition, a, b);
}
inline Vector select(const Vector &condition, double a, const Vector &b) {
  return select(condition, b.constant(a), b);
}
Vector multiplyAdd(const Vector &a, const Vector &b, const Vector &c);

/// Marks a float addition, subtraction or multiplication that must be rounded
/// as written.
constexpr StringLiteral kExactAttr = "kernel.exact";
/// Forbids a driver to fuse or reorder the op that has just made `result`.
Vector exactly(const Vector &result);

/// The larger, in one instruction; either of the two if one is NaN.
Vector larger(const Vector &a, const Vector &b);

Vector combine(Reduction kind, const Vector &a, const Vector &b);

} // namespace mlir::pumice

#endif // PUMICE_CODEGEN_VECTOR_H
