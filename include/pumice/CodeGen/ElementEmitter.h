#ifndef PUMICE_CODEGEN_ELEMENTEMITTER_H
#define PUMICE_CODEGEN_ELEMENTEMITTER_H

#include "pumice/CodeGen/KernelBuilder.h"
#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// Whether each element of `use` bears only on the result's element at the
/// same index.
bool isPointwise(OpOperand &use);
/// Whether `op` is an `arith` or `math` op that kernels can apply to scalars.
bool isSupportedArithmetic(Operation *op);

/// Emits the elements of the tensors in a `pumice.kernel`, on demand, by
/// composing the ops that lead to them. Its recursion is as deep as the kernel
/// is long, which fusion bounds.
class ElementEmitter {
public:
  /// Adds a buffer argument to `body` for each operand and result of `kernel`.
  ElementEmitter(KernelOp kernel, Block *body);

  KernelBuilder builder;

  Lanes valueAt(Value tensor, ArrayRef<Index> index);
  /// The buffer that holds a kernel's operand.
  Value getBuffer(Value argument);

  /// A part of one of the kernel's results, computed but not yet stored.
  struct Output {
    Value buffer;
    Index position;
    Lanes lanes;
  };
  using Outputs = SmallVector<Output, 1>;

  /// Every result that follows from the anchor's being `lanes` at `index`.
  Outputs runEpilogue(Value anchor, ArrayRef<Index> index, const Lanes &lanes);
  /// Issues the loads that `runEpilogue` will need at `index`.
  void prefetchEpilogue(Value anchor, ArrayRef<Index> index);
  /// Stores only where the conditions hold. Computing at a clamped index and
  /// guarding only this keeps loads out of branches, so that they overlap.
  void store(ArrayRef<Output> outputs, ArrayRef<Below> conditions);

private:
  /// Where an element of the anchor lands in each tensor of the epilogue, in
  /// order, the anchor first.
  using Places = llvm::MapVector<Value, Indices>;

  Places locateEpilogue(Value anchor, ArrayRef<Index> index);
  Lanes compute(Value tensor, ArrayRef<Index> index);

  KernelOp kernel;
  Block *body;
  std::map<std::pair<const void *, Indices>, Lanes> known;
};

/// What a RowOpInterface op is written in terms of. Lanes of a row's statistic
/// line up with lanes of its elements.
class RowEmitter {
public:
  using Function = function_ref<Lanes(const Lanes &)>;

  virtual ~RowEmitter() = default;
  virtual KernelBuilder &getBuilder() = 0;
  /// Combines `term` of each element of the row.
  virtual Lanes reduce(Reduction kind, Function term) = 0;
  /// The op's one result for the row.
  virtual void yield(const Lanes &result) = 0;
  /// The op's result for each element of the row.
  virtual void yieldEach(Function result) = 0;
};

/// The index that has `row` along `axes` and `rest` along the others.
Indices interleaveAxes(ArrayRef<Index> rest, ArrayRef<Index> row,
                       ArrayRef<int64_t> axes);
/// The sizes of `tensor` along `axes`.
Shape getSizes(Value tensor, ArrayRef<int64_t> axes);

} // namespace mlir::pumice

#endif // PUMICE_CODEGEN_ELEMENTEMITTER_H
