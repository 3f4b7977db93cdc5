#include "pumice/Conversion/Passes.h"
#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Target/Targets.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_FLATTENBRANCHESPASS
#include "pumice/Conversion/Passes.h.inc"

static Value emitInteger(ImplicitLocOpBuilder &b, int64_t value,
                         unsigned bits = 32) {
  return arith::ConstantIntOp::create(b, value, bits);
}

/// Whether `branch` gives values that SPIR-V can select, and does nothing else.
static bool canFlatten(scf::IfOp branch) {
  if (branch.getNumResults() == 0 ||
      llvm::any_of(branch.getResultTypes(), llvm::IsaPred<kernel::MatrixType>))
    return false;
  return llvm::all_of(branch->getRegions(), [](Region &arm) {
    return llvm::all_of(arm.getOps(), [](Operation &op) {
      return op.getNumRegions() == 0 &&
             (isa<kernel::LoadOp>(op) || isMemoryEffectFree(&op));
    });
  });
}

/// Moves the ops of `arm` before `branch`, and returns what it yields. Where
/// the arm is not `taken`, its loads read the start of their buffers.
static SmallVector<Value> hoistArm(scf::IfOp branch, Block &arm, Value taken) {
  for (Operation &op : llvm::make_early_inc_range(arm.without_terminator())) {
    op.moveBefore(branch);
    if (auto load = dyn_cast<kernel::LoadOp>(op)) {
      ImplicitLocOpBuilder b(load.getLoc(), load);
      Value start = emitInteger(b, -load.getOffsetAttr().getInt());
      load.getIndexMutable().assign(
          arith::SelectOp::create(b, taken, load.getIndex(), start));
    }
  }
  return llvm::to_vector(arm.getTerminator()->getOperands());
}

static void flatten(scf::IfOp branch) {
  ImplicitLocOpBuilder b(branch.getLoc(), branch);
  Value condition = branch.getCondition();
  Value opposite = arith::XOrIOp::create(b, condition, emitInteger(b, 1, 1));
  SmallVector<Value> ifTrue = hoistArm(branch, *branch.thenBlock(), condition);
  SmallVector<Value> ifFalse = hoistArm(branch, *branch.elseBlock(), opposite);
  for (auto [result, x, y] : llvm::zip(branch.getResults(), ifTrue, ifFalse))
    result.replaceAllUsesWith(arith::SelectOp::create(b, condition, x, y));
  branch.erase();
}

namespace {
struct FlattenBranchesPass
    : impl::FlattenBranchesPassBase<FlattenBranchesPass> {
  using Base::Base;

  void runOnOperation() override {
    if (!isBaseline(getTarget(getOperation())))
      return;
    getOperation().walk([&](scf::ForOp loop) {
      // Inner branches come first, so the ones around them can follow.
      SmallVector<scf::IfOp> branches;
      loop.walk([&](scf::IfOp branch) { branches.push_back(branch); });
      if (branches.size() <= maxBranches)
        return;
      for (scf::IfOp branch : branches)
        if (canFlatten(branch))
          flatten(branch);
    });
  }
};
} // namespace

} // namespace mlir::pumice
