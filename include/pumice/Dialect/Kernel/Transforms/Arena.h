// The arena's policy, as plain functions: which steps run together, and where
// each tensor goes.

#ifndef PUMICE_DIALECT_KERNEL_TRANSFORMS_ARENA_H
#define PUMICE_DIALECT_KERNEL_TRANSFORMS_ARENA_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace mlir::pumice::kernel {

inline constexpr int64_t kArenaAlignment = 256;

/// A tensor, by the steps that touch it. Steps are numbered in an order in
/// which they can run.
struct Use {
  /// 0 for a tensor outside the arena, which only orders its steps.
  int64_t bytes;
  size_t writer;
  /// In ascending order, without repeats.
  SmallVector<size_t, 2> readers;

  size_t getLastStep() const {
    return readers.empty() ? writer : readers.back();
  }
};

/// Bytes that are needed from time `first` to time `last`, both included.
struct Lifetime {
  int64_t bytes;
  size_t first, last;
};

struct Placement {
  int64_t block, offset;

  bool operator==(const Placement &) const = default;
};

/// The most bytes that are live at once when steps run one by one.
int64_t getPeakBytes(ArrayRef<Use> tensors, size_t numSteps);

/// The wave of each step. Steps of one wave do not depend on each other. A step
/// joins an earlier wave only if that keeps live bytes close to their peak.
std::vector<size_t> assignWaves(ArrayRef<Use> tensors, size_t numSteps);

/// Lifetimes count in waves, so no memory is reused within a wave.
std::vector<Lifetime> getLifetimes(ArrayRef<Use> tensors,
                                   ArrayRef<size_t> waves);

/// Aligned places, disjoint wherever lifetimes meet. No tensor may be larger
/// than `blockBytes`.
std::vector<Placement> placeLifetimes(ArrayRef<Lifetime> lifetimes,
                                      int64_t blockBytes);

} // namespace mlir::pumice::kernel

#endif // PUMICE_DIALECT_KERNEL_TRANSFORMS_ARENA_H
