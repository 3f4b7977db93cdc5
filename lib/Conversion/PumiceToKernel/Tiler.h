#ifndef PUMICE_LIB_CONVERSION_PUMICETOKERNEL_TILER_H
#define PUMICE_LIB_CONVERSION_PUMICETOKERNEL_TILER_H

#include "pumice/CodeGen/ElementEmitter.h"
#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// What every schedule's code generator starts from.
class Tiler {
public:
  Tiler(KernelOp kernel, Block *body, const Target &target)
      : kernel(kernel), target(target), emitter(kernel, body),
        b(emitter.builder) {}

  /// Runs `body` with the number of each of `workgroups` workgroups.
  void launch(AffineExpr workgroups, int64_t invocations,
              function_ref<void(const Index &)> body);

  /// The invocation's number. Subgroups need not hold consecutive invocations,
  /// so code that uses them numbers invocations by subgroup and lane instead.
  Index getInvocation() { return b.getId(kernel::Id::Invocation, invocations); }
  Index getSubgroup();
  Index getLane();

  Index size(AffineExpr expression) { return b.space.getSize(expression); }
  /// `start`, `start + 1`, ... as the components of one index.
  Index span(const Index &start, int64_t width) {
    return start + b.space.getComponent(width);
  }
  /// An array of chunks in workgroup memory.
  Value allocateChunks(int64_t count);

  KernelOp kernel;
  const Target &target;
  ElementEmitter emitter;
  KernelBuilder &b;

  // Set while the kernel is emitted.
  Shape grid;
  int64_t invocations = 1, subgroupSize = 0;
};

/// Outputs whose stores wait until the loads of all of them have been issued.
class PendingStores {
public:
  explicit PendingStores(ElementEmitter &emitter) : emitter(emitter) {}

  void add(Value anchor, ArrayRef<Index> index, const Vector &vector,
           ArrayRef<Below> conditions) {
    pending.emplace_back(emitter.runEpilogue(anchor, index, vector),
                         conditions);
  }
  void flush() {
    for (auto &[outputs, conditions] : std::exchange(pending, {}))
      emitter.store(outputs, conditions);
  }

private:
  ElementEmitter &emitter;
  std::vector<std::pair<ElementEmitter::Outputs, SmallVector<Below, 3>>>
      pending;
};

void emitMap(Tiler &tiler, MapScheduleAttr schedule);
void emitRowReduce(Tiler &tiler, RowReduceScheduleAttr schedule);
/// Has the workgroup compute the statistics of the prologue's norm, if any.
void emitPrologue(Tiler &tiler);
void emitMatrixAttention(Tiler &tiler, MatrixAttentionScheduleAttr schedule);
void emitTeamAttention(Tiler &tiler, TeamAttentionScheduleAttr schedule);
void emitGemv(Tiler &tiler, GemvScheduleAttr schedule);
void emitRegisterTile(Tiler &tiler, const Tiling &tiling);
void emitMatrix(Tiler &tiler, const Tiling &tiling);
void emitPack(Tiler &tiler, PackScheduleAttr schedule);

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_PUMICETOKERNEL_TILER_H
