#ifndef PUMICE_CODEGEN_ELEMENTEMITTER_H
#define PUMICE_CODEGEN_ELEMENTEMITTER_H

#include "pumice/CodeGen/KernelBuilder.h"
#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// What a norm knows of a row once it has read all of it.
struct Statistics {
  /// None for an RMS norm.
  std::optional<Vector> mean;
  Vector scale;

  Vector normalize(const Vector &x) const {
    return (mean ? x - *mean : x) * scale;
  }
};

/// Emits the elements of the tensors in a `pumice.kernel`, on demand, by
/// composing the ops that lead to them. Its recursion is as deep as the kernel
/// is long, which fusion bounds.
class ElementEmitter {
public:
  /// Adds a buffer argument to `body` for each operand and result of `kernel`.
  ElementEmitter(KernelOp kernel, Block *body);

  KernelBuilder builder;
  /// The statistics of the row that the kernel's prologue normalizes.
  std::optional<Statistics> prologue;

  Vector valueAt(Value tensor, ArrayRef<Index> index);
  /// Issues the loads that `valueAt` will need, without the arithmetic on them.
  void prefetch(Value tensor, ArrayRef<Index> index);
  /// For each component, element `which` of its group of `count` neighbours
  /// along the last axis.
  Vector groupMemberAt(Value tensor, ArrayRef<Index> index, int64_t which,
                       int64_t count);
  /// The buffer that holds a kernel's operand.
  Value getBuffer(Value argument);

  /// A part of one of the kernel's results, computed but not yet stored.
  struct Output {
    Value buffer;
    Index position;
    Vector vector;
    /// Unless these hold, the components belong to another result or to none.
    SmallVector<Below, 1> conditions;
    /// If the epilogue narrowed them: what they were, and the overflow limit.
    std::optional<std::pair<Vector, float>> watched = std::nullopt;
  };
  using Outputs = SmallVector<Output, 1>;

  /// The updates at `index` of a scatter, each with its place in the result.
  Outputs locateUpdates(ScatterOp op, ArrayRef<Index> index);
  /// Computes the results that follow from `vector`, the anchor at `index`.
  Outputs runEpilogue(Value anchor, ArrayRef<Index> index,
                      const Vector &vector);
  /// Issues the loads that `runEpilogue` will need at `index`.
  void prefetchEpilogue(Value anchor, ArrayRef<Index> index);
  /// Stores only where the conditions hold. Computing at a clamped index and
  /// guarding only this keeps loads out of branches, so that they overlap.
  void store(ArrayRef<Output> outputs, ArrayRef<Below> conditions);

private:
  struct Place {
    Indices index;
    SmallVector<Below, 1> conditions;
  };
  /// Where an element of the anchor lands in each tensor of the epilogue, in
  /// order, the anchor first.
  using Places = llvm::MapVector<Value, Place>;

  Places locateEpilogue(Value anchor, ArrayRef<Index> index);
  Place moveThrough(OpOperand &use, Place place);
  Vector computeInEpilogue(Value tensor, const Places &places);
  void watchNarrowing(Value result, const Places &places, Output &output);
  Value getResultBuffer(unsigned number);
  Vector compute(Value tensor, ArrayRef<Index> index);

  KernelOp kernel;
  Block *body;
  std::map<std::pair<const void *, Indices>, Vector> known;
};

/// The steps with which a RowOpInterface op describes its work on one row. A
/// statistic's components line up with those of the row's elements.
class RowEmitter {
public:
  using Function = function_ref<Vector(const Vector &)>;

  virtual ~RowEmitter() = default;
  virtual KernelBuilder &getBuilder() = 0;
  /// Combines `term` of each element of the row.
  virtual Vector reduce(Reduction kind, Function term) = 0;
  /// Within a `term`: another operand's element at the same index.
  virtual Vector read(Value operand) = 0;
  /// The op's result for the row. If it has several, `leading` says which.
  virtual void yield(const Vector &result, ArrayRef<Index> leading = {}) = 0;
  /// The op's result for each element of the row.
  virtual void yieldEach(Function result) = 0;
};

void emitRow(RowOpInterface op, RowEmitter &row);
Statistics measureRow(NormOp op, RowEmitter &row);

/// The results at several indices, from one loop, so that what their windows
/// have in common is loaded once.
SmallVector<Vector> reduceTogether(ElementEmitter &emitter, ReduceOp op,
                                   ArrayRef<Indices> indices);

/// The index that has `row` along `axes` and `rest` along the others.
Indices interleaveAxes(ArrayRef<Index> rest, ArrayRef<Index> row,
                       ArrayRef<int64_t> axes);

} // namespace mlir::pumice

#endif // PUMICE_CODEGEN_ELEMENTEMITTER_H
