#ifndef PUMICE_DIALECT_PUMICE_IR_PUMICEATTRS_H
#define PUMICE_DIALECT_PUMICE_IR_PUMICEATTRS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/TensorEncoding.h"

#include "pumice/Dialect/Pumice/IR/PumiceDialect.h.inc"
#include "pumice/Dialect/Pumice/IR/PumiceEnums.h.inc"

namespace mlir::pumice {

/// A size along each axis of a matrix product.
struct MNK {
  int64_t m = 1, n = 1, k = 1;

  int64_t volume() const { return m * n * k; }
  bool operator==(const MNK &) const = default;
};

inline MNK operator*(MNK a, MNK b) { return {a.m * b.m, a.n * b.n, a.k * b.k}; }
inline MNK operator/(MNK a, MNK b) { return {a.m / b.m, a.n / b.n, a.k / b.k}; }
inline raw_ostream &operator<<(raw_ostream &os, MNK sizes) {
  return os << sizes.m << 'x' << sizes.n << 'x' << sizes.k;
}
// NOLINTNEXTLINE(readability-identifier-naming): found by llvm::hash_combine.
inline llvm::hash_code hash_value(MNK sizes) {
  return llvm::hash_combine(sizes.m, sizes.n, sizes.k);
}

struct BlockFormat;

bool isSchedule(Attribute attribute);

constexpr unsigned kMaxDims = 64;

} // namespace mlir::pumice

#define GET_ATTRDEF_CLASSES
#include "pumice/Dialect/Pumice/IR/PumiceAttrs.h.inc"

#endif // PUMICE_DIALECT_PUMICE_IR_PUMICEATTRS_H
