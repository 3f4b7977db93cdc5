// Decides which f32 tensors can bear 16 bits. What a reader needs of a tensor
// flows backward through the graph, and how large it may be flows forward.

#ifndef PUMICE_DIALECT_PUMICE_TRANSFORMS_PRECISION_H
#define PUMICE_DIALECT_PUMICE_TRANSFORMS_PRECISION_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

#include "llvm/ADT/BitmaskEnum.h"

namespace mlir::pumice {

/// The magnitudes that a tensor's ops give it, whatever the data.
enum class Range : uint8_t {
  Ordinary, ///< Those of an activation. Kernels check that it fits.
  Grown,    ///< It is a square or an exponential, or is made from one.
  Huge      ///< It is made from a constant beyond f16, as masks are.
};

/// What the readers of a tensor need of it.
enum class Need : uint8_t {
  None = 0,
  /// All its digits: it leads to an angle, a coordinate or an integer.
  Digits = 1,
  /// The same, unless it is rounded to a byte on purpose, as in quantization.
  Byte = 2,
  /// Values near zero: it leads to a divisor or a logarithm.
  SmallValues = 4,
  /// Any mask that it holds: it leads to a softmax.
  Masks = 8,
  // The rest pass only through views and casts.
  /// It is an operand of an op that computes in f32.
  Operand = 16,
  /// It is added or selected. A weight that is used so may be a mask.
  Addend = 32,
  LLVM_MARK_AS_BITMASK_ENUM(Addend)
};
LLVM_ENABLE_BITMASK_ENUMS_IN_NAMESPACE();

constexpr double kLargestHalf = 65504;

/// Works on a graph before or after fusion.
class PrecisionAnalysis {
public:
  explicit PrecisionAnalysis(Operation *root);

  /// Why `tensor` must be stored in f32, to follow "because"; null if it need
  /// not be.
  const char *findReasonToStore(Value tensor) const;
  /// The same for the first `count` operands of a product.
  const char *findReasonToMultiply(Operation *product, unsigned count) const;

private:
  struct Facts {
    Range range = Range::Ordinary;
    Need need = Need::None;
    /// It comes from a node that `--keep-f32` names.
    bool isExempt = false;
    /// It brings an input's or a weight's elements to a softmax, and they may
    /// be a mask.
    bool mayBeMask = false;
  };

  void findNeeds(Operation *op);
  void findRanges(Operation *op);
  bool needs(Value tensor, Need need) const {
    return any(facts.lookup(tensor).need & need);
  }

  DenseMap<Value, Facts> facts;
};

/// Marks the location of an op that has `pumice.keep_f32`. Later rewrites drop
/// attributes but keep locations, so the ops that replace it stay exempt.
void keepAcrossRewrites(Operation *op);

/// Gives ops their PrecisionOpInterface.
void registerPrecisionModels(DialectRegistry &registry);

} // namespace mlir::pumice

#include "pumice/Dialect/Pumice/Transforms/Precision.h.inc"

#endif // PUMICE_DIALECT_PUMICE_TRANSFORMS_PRECISION_H
