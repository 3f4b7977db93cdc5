#ifndef PUMICE_LIB_CONVERSION_PUMICETOKERNEL_ATTENTIONROWS_H
#define PUMICE_LIB_CONVERSION_PUMICETOKERNEL_ATTENTIONROWS_H

#include "Tiler.h"

#include "pumice/Schedule/Attention.h"

namespace mlir::pumice {

/// The running maximum and denominator of a softmax that is taken in steps.
struct OnlineSoftmax {
  /// The maximum starts finite, so that masked scores never make a NaN.
  static OnlineSoftmax start(KernelBuilder &b);

  /// Raises the maximum to `candidate`, if that is larger. Returns the factor
  /// for whatever was summed under the old one.
  Vector raise(const Vector &candidate);
  /// The weights of `scores`, which join the denominator.
  Vector weigh(const Vector &scores);

  Vector peak, total;
};

/// The largest component of `vector`.
Vector getLargest(const Vector &vector);

/// One workgroup's view of the keys of one group, in one element of the batch.
class AttentionKeys {
public:
  /// No query of the workgroup comes after `lastQuery`.
  AttentionKeys(Tiler &tiler, const Attention &attention, Index batch,
                Index group, const Index &lastQuery);

  /// An operand that has keys' shape, at `key` and `depth`.
  Vector read(Value operand, const Index &key, const Index &depth);
  /// Scales and masks `products`, of a query with neighbouring keys from
  /// `firstKey`, a multiple of their number.
  Vector score(const Vector &products, const Index &head, const Index &query,
               const Index &firstKey);

  /// How many keys some query sees.
  Index visible;

private:
  Tiler &tiler;
  KernelBuilder &b;
  AttentionOp op;
  Index batch, group, count, position;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_PUMICETOKERNEL_ATTENTIONROWS_H
