#ifndef PUMICE_DIALECT_PUMICE_TRANSFORMS_GRAPHBUILDER_H
#define PUMICE_DIALECT_PUMICE_TRANSFORMS_GRAPHBUILDER_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::pumice {

/// Builds graph ops in place of another, whose location they take.
class GraphBuilder : public ImplicitLocOpBuilder {
public:
  explicit GraphBuilder(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  AffineExpr size(int64_t value) { return getAffineConstantExpr(value); }
  AffineExpr product(ArrayRef<AffineExpr> sizes) {
    return getProduct(sizes, context);
  }

  Value splat(double value, Type tensor);
  Value reshape(Value input, ArrayRef<AffineExpr> shape);
  Value broadcast(Value input, ArrayRef<AffineExpr> shape);
  /// Broadcasts a vector along every axis but `axis`.
  Value broadcastAlong(Value vector, ArrayRef<AffineExpr> shape, size_t axis);
  Value transpose(Value input, ArrayRef<int64_t> permutation);
  Value moveAxis(Value input, int64_t from, int64_t to);
  /// Appends zeros, or `value`s, to a static axis to make it a multiple.
  Value padToMultiple(Value input, size_t axis, int64_t multiple,
                      TypedAttr value = {});
  /// Cuts a static axis in two; `count` is the size of the outer.
  Value splitAxis(Value input, size_t axis, int64_t count);
  /// `count` elements of one axis, from `start` on.
  Value slice(Value input, size_t axis, int64_t start, int64_t count,
              int64_t step = 1);
  Value concat(ValueRange inputs, size_t axis);
  /// Between float types.
  Value cast(Value input, Type element);
  /// A copy of `original`, attributes included, on other operands.
  Value matmul(MatmulOp original, Value lhs, Value rhs, Type element);
};

/// Whether `op` is exempt from narrowing.
inline bool isKept(Operation *op) {
  return op && op->hasAttr(PumiceDialect::kKeepF32Attr);
}

/// The one op that reads `value`, once or more often; null if there are others.
Operation *getOnlyReader(Value value);

/// Where the elements of a tensor come from, through a few views.
class ViewChain {
public:
  explicit ViewChain(Value tensor);

  /// Steps back through one more view. False if there is none, or after eight.
  bool stepBack();

  IndexSpace space;
  /// An index into the tensor, with a variable for each axis.
  Indices index;
  /// The tensor reached so far, and where that element lies in it.
  Value source;
  Indices sourceIndex;

private:
  int steps = 0;
};

/// Whether `value` is a view or a cast of something known at load time.
bool isViewOfWeight(Value value);
/// Whether `value` is a constant whose elements are all equal.
bool isSplat(Value value);
/// The value of every element, if they are one constant.
std::optional<double> matchSplat(Value value);

/// Keeps a `pumice.schedule` that was asked of `from`.
void inheritSchedule(Operation *from, Value to);
void replaceWith(Operation *op, Value replacement);
/// Folds ops and erases dead ones. Unlike the canonicalizer, it never brings in
/// an op that kernels lack.
void foldAndSweep(Operation *root);

/// Erases what no result of `kernel` needs, operands included.
void prune(KernelOp kernel);

/// Every op of these kinds under `root`, safe to replace one by one.
template <typename OpT>
SmallVector<OpT> collect(Operation *root) {
  SmallVector<OpT> ops;
  root->walk([&](OpT op) { ops.push_back(op); });
  return ops;
}

/// The ops that `root` depends on, in order. It stops where `follow` is false.
SmallVector<Operation *> getProducers(Value root,
                                      function_ref<bool(Operation *)> follow);
/// A `pumice.init` that computes `value`, which must depend on weights alone.
Value cloneIntoInit(OpBuilder &builder, Value value);

} // namespace mlir::pumice

#endif // PUMICE_DIALECT_PUMICE_TRANSFORMS_GRAPHBUILDER_H
