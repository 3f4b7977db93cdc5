#include "pumice/Dialect/Pumice/IR/Remarks.h"
#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Schedule/Key.h"
#include "pumice/Schedule/Problem.h"
#include "pumice/Schedule/Selection.h"
#include "pumice/Schedule/Transforms/Passes.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_CHOOSESCHEDULESPASS
#include "pumice/Schedule/Transforms/Passes.h.inc"

/// Names the weights that `tensor` is computed from; null if there are none.
static Attribute nameWeights(KernelOp kernel, Value tensor) {
  SmallVector<Attribute> names;
  for (Value operand : getOperandsRead(kernel, tensor))
    if (isAtRest(operand))
      operand.getDefiningOp()->walk(
          [&](WeightOp weight) { names.push_back(weight.getNameAttr()); });
  return names.empty() ? nullptr : ArrayAttr::get(kernel.getContext(), names);
}

/// Those of a product's right operand.
static Attribute nameWeights(KernelOp kernel) {
  auto product = dyn_cast_if_present<MatmulOp>(kernel.getAnchor());
  return product ? nameWeights(kernel, product.getMatrices()) : nullptr;
}

/// Whether a second copy of a product's right operand would matter.
static bool hasLargeWeights(KernelOp kernel) {
  constexpr int64_t kSmallBytes = 1 << 20;
  return nameWeights(kernel) &&
         Dims(kernel).getMaxBytes(
             cast<MatmulOp>(kernel.getAnchor()).getMatrices().getType()) >
             kSmallBytes;
}

static bool isPacked(KernelOp kernel) {
  auto matrix =
      dyn_cast_if_present<MatrixScheduleAttr>(kernel.getScheduleAttr());
  return matrix && matrix.getPacked();
}

namespace {
struct ChooseSchedulesPass
    : impl::ChooseSchedulesPassBase<ChooseSchedulesPass> {
  using Base::Base;

  /// Whether the kernel may reorder its weights to suit itself. Large weights
  /// that other kernels read too must keep one order, or they would be copied.
  bool ownsWeights(KernelOp kernel) const {
    return !hasLargeWeights(kernel) || readers.lookup(nameWeights(kernel)) <= 1;
  }

  const Choice &choose(KernelOp kernel, StringRef kind, const Target &target) {
    // Packing at load time would need another init within this one.
    // A lookup cannot read a packed table, so that would be stored twice.
    bool mayPack =
        packed && !kernel->getParentOfType<InitOp>() &&
        !(hasLargeWeights(kernel) && tables.contains(nameWeights(kernel)));
    if (kind == kPackedMatrix && !mayPack)
      kind = kStagedMatrix;
    bool owns = ownsWeights(kernel);
    Choice &choice = chosen[{getKernelKey(kernel), kind.str(), mayPack, owns,
                             canFinishInNorm(kernel, target)}];
    if (!choice.schedule)
      choice = chooseSchedule(kernel, target, {kind, mayPack, owns});
    kernel.setScheduleAttr(choice.schedule);
    return choice;
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!prefer.empty() && !llvm::is_contained(getScheduleKinds(), prefer)) {
      module.emitError() << "unknown schedule '" << prefer
                         << "'; expected one of "
                         << llvm::join(getScheduleKinds(), ", ");
      return signalPassFailure();
    }
    Target target = getTarget(module);
    readers.clear();
    tables.clear();
    module.walk([&](KernelOp kernel) {
      ++readers[nameWeights(kernel)];
      for (auto gather : kernel.getBody()->getOps<GatherOp>())
        if (!isChoiceOfMatrices(gather))
          tables.insert(nameWeights(kernel, gather.getData()));
    });
    SmallVector<KernelOp> unpacked;
    DenseSet<Attribute> packedWeights;
    for (KernelOp kernel : collect<KernelOp>(module)) {
      // The fall-back program must not depend on fragment order, whoever asked.
      if (isPacked(kernel) && !packed)
        kernel.removeScheduleAttr();
      if (kernel.getScheduleAttr()) {
        if (failed(verifySchedule(kernel, target)))
          return signalPassFailure();
        continue;
      }
      if (failed(verifyBody(kernel)))
        return signalPassFailure();
      for (const std::string &remark : choose(kernel, prefer, target).remarks)
        explain(kernel, "schedule", remark);
      if (Attribute weights = nameWeights(kernel); weights && isPacked(kernel))
        packedWeights.insert(weights);
      else if (weights)
        unpacked.push_back(kernel);
    }
    // If one reader packs some weights, all do: two copies would waste memory.
    for (KernelOp kernel : unpacked) {
      if (packedWeights.contains(nameWeights(kernel)))
        choose(kernel, kPackedMatrix, target);
      if (isPacked(kernel))
        explain(kernel, "schedule",
                "took packed_matrix instead, because another kernel has packed "
                "the same weights");
    }
  }

  /// Earlier choices, by the kernel's key and all else that bears on them.
  std::map<std::tuple<std::string, std::string, bool, bool, bool>, Choice>
      chosen;
  /// How many products read each set of weights.
  DenseMap<Attribute, int> readers;
  /// The sets that a lookup reads.
  DenseSet<Attribute> tables;
};
} // namespace

} // namespace mlir::pumice
