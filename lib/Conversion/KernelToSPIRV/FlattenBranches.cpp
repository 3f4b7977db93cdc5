#include "pumice/Conversion/Passes.h"
#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Target/Targets.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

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

static void flattenEach(ArrayRef<scf::IfOp> branches) {
  for (scf::IfOp branch : branches)
    if (canFlatten(branch))
      flatten(branch);
}

/// The values that may differ between the lanes of a subgroup.
static SetVector<Value> findVarying(kernel::FuncOp function) {
  SetVector<Value> varying;
  function.walk([&](kernel::IdOp id) {
    if (id.getKind() == kernel::Id::Invocation ||
        id.getKind() == kernel::Id::Lane)
      varying.insert(id);
  });
  for (size_t next = 0; next < varying.size(); ++next)
    for (Operation *user : varying[next].getUsers())
      varying.insert_range(
          (isa<scf::YieldOp>(user) ? user->getParentOp() : user)->getResults());
  return varying;
}

/// Whether `branch` is short, and all lanes load from one computed address.
static bool guardsSharedAddress(scf::IfOp branch,
                                const SetVector<Value> &varying) {
  constexpr unsigned kShortArm = 16;
  auto isShared = [&](kernel::LoadOp load) {
    return !varying.contains(load.getIndex()) &&
           !matchPattern(load.getIndex(), m_Constant());
  };
  return llvm::any_of(branch->getRegions(), [&](Region &arm) {
    return llvm::hasNItemsOrLess(arm.getOps(), kShortArm) &&
           llvm::any_of(arm.getOps<kernel::LoadOp>(), isShared);
  });
}

/// Inner branches come first, so that those around them can be flattened too.
static SmallVector<scf::IfOp> findBranches(Operation *root) {
  SmallVector<scf::IfOp> branches;
  root->walk([&](scf::IfOp branch) { branches.push_back(branch); });
  return branches;
}

namespace {
struct FlattenBranchesPass
    : impl::FlattenBranchesPassBase<FlattenBranchesPass> {
  using Base::Base;

  void runOnOperation() override {
    for (auto function : getOperation().getOps<kernel::FuncOp>()) {
      SetVector<Value> varying = findVarying(function);
      auto isUnsafe = [&](scf::IfOp branch) {
        return guardsSharedAddress(branch, varying);
      };
      flattenEach(llvm::filter_to_vector(findBranches(function), isUnsafe));
    }
    if (!isBaseline(getTarget(getOperation())))
      return;
    getOperation().walk([&](scf::ForOp loop) {
      if (auto branches = findBranches(loop); branches.size() > maxBranches)
        flattenEach(branches);
    });
  }
};
} // namespace

} // namespace mlir::pumice
