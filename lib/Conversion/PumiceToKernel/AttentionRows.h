#ifndef PUMICE_LIB_CONVERSION_PUMICETOKERNEL_ATTENTIONROWS_H
#define PUMICE_LIB_CONVERSION_PUMICETOKERNEL_ATTENTIONROWS_H

#include "Tiler.h"

#include "pumice/CodeGen/Functions.h"
#include "pumice/Schedule/Attention.h"

namespace mlir::pumice {

/// The running maximum and denominator of a softmax that is taken in steps.
struct OnlineSoftmax {
  /// The weight of a score that is this far from the maximum.
  using Decay = function_ref<Vector(const Vector &)>;

  /// The maximum starts finite, so that masked scores never make a NaN.
  static OnlineSoftmax start(KernelBuilder &b);

  /// Raises the maximum to `candidate`, if that is larger. Returns the factor
  /// for whatever was summed under the old one.
  Vector raise(const Vector &candidate, Decay decay = emitDecay);
  /// The weights of `scores`, which join the denominator.
  Vector weigh(const Vector &scores, Decay decay = emitDecay);
  /// What a part of the keys stores after its result, for the merge.
  Vector getPartColumns() const;

  Vector peak, total;
};

/// The largest component of `vector`.
Vector getLargest(const Vector &vector);

/// One workgroup's view of the keys of one group, in one element of the batch.
/// They are counted from the first that the window, if any, lets a query see.
class AttentionKeys {
public:
  /// The workgroup's queries lie between `firstQuery` and `lastQuery`.
  AttentionKeys(Tiler &tiler, const Attention &attention, Index batch,
                Index group, const Index &firstQuery, Index lastQuery);

  /// Reads `operand`, the keys or the values, at `key` and `depth`.
  Vector read(Value operand, const Index &key, const Index &depth);

  /// How many steps of `stride` keys one part of the keys takes. Parts take
  /// alternate steps, so that they share the work however many keys are
  /// visible.
  Index countSteps(int64_t stride, const Index &part);
  /// An index into the op's result, which has an axis of parts if it has any.
  Indices locateResult(const Index &part, const Index &head, const Index &query,
                       const Index &column);

  /// Which of one query's products a vector holds: those with the keys at
  /// `offsets` from `firstKey`.
  struct Pairing {
    Index head, query, firstKey;
    ArrayRef<int64_t> offsets;
  };
  /// The mask's elements for those products. A later call finds them loaded.
  Vector loadMask(const Pairing &pairing);
  /// Applies the op's scale, and adds its mask.
  Vector scaleAndMask(const Vector &products, const Pairing &pairing);
  /// Gives minus infinity to keys that are past the end, in the future, or
  /// before the window.
  Vector hide(const Vector &scores, const Pairing &pairing);
  /// The conditions under which `firstQuery` and all later queries see all of
  /// the `step` keys from `firstKey` on. `firstKey` is a multiple of `step`.
  SmallVector<Below> areAllSeen(const Index &firstQuery, const Index &firstKey,
                                int64_t step);

  /// How many keys some query sees.
  Index visible;

private:
  Index countSeen(const Index &query);
  /// How many keys lie before the window of `query`, if it is positive.
  Index countPassed(const Index &query);

  Tiler &tiler;
  KernelBuilder &b;
  AttentionOp op;
  Index batch, group, lastQuery, count, position, origin;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_PUMICETOKERNEL_ATTENTIONROWS_H
