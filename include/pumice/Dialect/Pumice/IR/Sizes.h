// The IR spells a size as an affine expression of the module's dimensions.
// Static sizes are constant expressions, so one piece of code serves both
// kinds. What a size equals, and its bounds, come from pumice/Format/Size.h.

#ifndef PUMICE_DIALECT_PUMICE_IR_SIZES_H
#define PUMICE_DIALECT_PUMICE_IR_SIZES_H

#include "pumice/Dialect/Pumice/IR/PumiceAttrs.h"
#include "pumice/Format/Size.h"

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace mlir::pumice {

namespace format = ::pumice::format;
using ::pumice::Interval;
using Shape = SmallVector<AffineExpr, 6>;

AffineExpr getMinimum(AffineExpr lhs, AffineExpr rhs);
AffineExpr getMaximum(AffineExpr lhs, AffineExpr rhs);
/// In the form that modules store, and that `foldSize` takes apart.
::pumice::Expression toPostfix(AffineExpr size);
/// As #pumice.sizes spells it.
void printSize(raw_ostream &os, AffineExpr size);

Shape getShape(Type tensor);
inline Shape getShape(Value tensor) { return getShape(tensor.getType()); }
Shape getShape(ArrayRef<int64_t> sizes, MLIRContext *context);
RankedTensorType getTensorType(ArrayRef<AffineExpr> shape, Type element);
std::optional<int64_t> getStaticSize(AffineExpr size);

AffineExpr getProduct(ArrayRef<AffineExpr> sizes, MLIRContext *context);
bool areEqual(AffineExpr lhs, AffineExpr rhs);
bool areEqual(ArrayRef<AffineExpr> lhs, ArrayRef<AffineExpr> rhs);
/// NumPy's rule.
std::optional<Shape> broadcastShapes(ArrayRef<AffineExpr> lhs,
                                     ArrayRef<AffineExpr> rhs);
/// As diagnostics show it: `[s0, 64]`.
std::string toString(ArrayRef<AffineExpr> shape);

/// What an element takes in memory.
int64_t getElementBytes(Type element);

/// A chunk is the widest access to memory. Every buffer starts at one.
constexpr int64_t kChunkBytes = 16;
inline int64_t getElementsPerChunk(Type element) {
  return kChunkBytes / getElementBytes(element);
}

/// What each of a kernel's buffers takes of its push constants.
constexpr unsigned kAddressBytes = 8;

/// The dimensions of the module, or the variant, around an op.
/// Bounds saturate, never wrap.
class Dims {
public:
  explicit Dims(Operation *op);

  ArrayRef<DimAttr> getAll() const { return dims; }
  Interval getBounds(AffineExpr size) const;
  int64_t getMax(AffineExpr size) const { return getBounds(size).max; }
  int64_t getMaxElements(ArrayRef<AffineExpr> shape) const;
  int64_t getMaxElements(Type tensor) const;
  int64_t getMaxBytes(Type tensor) const;
  /// A number that divides every value of `size`; 0 if it is always 0.
  int64_t getDivisor(AffineExpr size) const;

private:
  SmallVector<DimAttr> dims;
  SmallVector<::pumice::Range, kMaxDims + 1> ranges;
};

} // namespace mlir::pumice

#endif // PUMICE_DIALECT_PUMICE_IR_SIZES_H
