// Symbolic index arithmetic. Knowing each variable's range, it cancels the
// divisions that views introduce, and so proves accesses contiguous and
// aligned.

#ifndef PUMICE_DIALECT_PUMICE_IR_INDEX_H
#define PUMICE_DIALECT_PUMICE_IR_INDEX_H

#include "pumice/Dialect/Pumice/IR/Sizes.h"

#include <deque>
#include <map>

namespace mlir::pumice {

class IndexSpace;
struct Atom;

/// A constant plus multiples of atoms, always simplified. Division rounds down.
class Index {
public:
  struct Term {
    const Atom *atom;
    int64_t factor;

    bool operator==(const Term &) const = default;
  };

  Index() = default;
  Index(std::integral auto constant) : offset(static_cast<int64_t>(constant)) {}
  explicit Index(const Atom *atom) : terms({{atom, 1}}) {}

  ArrayRef<Term> getTerms() const { return terms; }
  int64_t getOffset() const { return offset; }
  std::optional<int64_t> getConstant() const;
  Interval getBounds() const;
  /// A number that divides every value; 0 if the index is 0.
  int64_t getDivisor() const;

  /// How many elements the index stands for: 1 unless it has a component atom.
  unsigned getWidth() const;
  Index atComponent(unsigned component) const;

  /// Merges the digits that division made: `x / 8 * 8 + x % 8` becomes `x`.
  Index recombine() const;

  friend Index operator+(const Index &lhs, const Index &rhs);
  friend Index operator*(const Index &lhs, const Index &rhs);
  friend Index operator/(const Index &lhs, const Index &rhs);
  friend Index operator%(const Index &lhs, const Index &rhs);
  friend Index operator-(const Index &lhs, const Index &rhs) {
    return lhs + rhs * -1;
  }
  bool operator==(const Index &) const = default;
  /// An arbitrary but repeatable order, for use as a key.
  bool operator<(const Index &other) const;

private:
  SmallVector<Term, 2> terms;
  int64_t offset = 0;
};

using Indices = SmallVector<Index, 4>;

Index minimum(const Index &lhs, const Index &rhs);
inline Index maximum(const Index &lhs, const Index &rhs) {
  return 0 - minimum(0 - lhs, 0 - rhs);
}
/// Clamps `start` so that `width` elements from it stay below `limit`. Both
/// must be multiples of `width`.
inline Index clamp(const Index &start, const Index &limit, int64_t width = 1) {
  return minimum(start / width, limit / width - 1) * width;
}
inline Index ceilDiv(const Index &lhs, const Index &rhs) {
  return (lhs + rhs - 1) / rhs;
}
unsigned getWidth(ArrayRef<Index> index);
Indices atComponent(ArrayRef<Index> index, unsigned component);
/// The element of a tensor of shape `source` that is broadcast to `index`.
Indices broadcastIndex(ArrayRef<Index> index, ArrayRef<AffineExpr> source);

/// A term of an Index that cannot be written as a sum.
struct Atom {
  enum class Kind : uint8_t {
    Variable,  ///< An SSA value.
    Dimension, ///< The module's dimension number `lhs`, divided by `rhs`.
    Component, ///< Each of `lhs` neighbouring elements at once.
    Product,
    Quotient,
    Remainder,
    Minimum
  };

  IndexSpace *space;
  unsigned id;
  Kind kind;
  Index lhs, rhs;
  Interval bounds;
  unsigned width;
  Value variable;
};

/// Owns the atoms of one kernel.
class IndexSpace {
public:
  explicit IndexSpace(Dims dims) : dims(std::move(dims)) {}
  IndexSpace(const IndexSpace &) = delete;

  const Dims &getDims() const { return dims; }

  /// An i32 value that lies in `[0, count)`.
  Index getVariable(Value value, int64_t count);
  /// 0, 1, ... `width - 1`, at once.
  Index getComponent(int64_t width);
  Index getSize(AffineExpr size);

  /// Row-major order, and back.
  Index linearize(ArrayRef<Index> index, ArrayRef<AffineExpr> shape);
  Indices delinearize(Index position, ArrayRef<AffineExpr> shape);
  Indices reshape(ArrayRef<Index> index, ArrayRef<AffineExpr> from,
                  ArrayRef<AffineExpr> to);

  /// The atom of this kind with these operands; equal atoms are shared.
  Index getAtom(Atom::Kind kind, const Index &lhs, const Index &rhs,
                Interval bounds);
  Index atComponent(const Atom *atom, unsigned component);

private:
  Dims dims;
  std::deque<Atom> atoms;
  std::map<std::tuple<Atom::Kind, Index, Index>, const Atom *> unique;
  DenseMap<std::pair<const Atom *, unsigned>, Index> components;
};

} // namespace mlir::pumice

#endif // PUMICE_DIALECT_PUMICE_IR_INDEX_H
