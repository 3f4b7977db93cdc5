#include "Checks.h"
#include "Moving.h"
#include "Rearranging.h"
#include "StoredWeights.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Schedule/Attention.h"
#include "pumice/Schedule/LaneLayout.h"
#include "pumice/Schedule/Selection.h"
#include "pumice/Schedule/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_EXPANDSCHEDULESPASS
#include "pumice/Schedule/Transforms/Passes.h.inc"

/// Sums `parts` along its first axis with elementwise adds. A `pumice.reduce`
/// would be a second anchor in the norm's kernel, which these ops will join.
static Value addSlices(GraphBuilder &b, Value parts, int64_t count) {
  Value sum = b.slice(parts, 0, 0, 1);
  for (int64_t part = 1; part < count; ++part)
    sum = getElementTypeOrSelf(sum).isInteger()
              ? Value(arith::AddIOp::create(b, sum, b.slice(parts, 0, part, 1)))
              : arith::AddFOp::create(b, sum, b.slice(parts, 0, part, 1));
  return sum;
}

/// Moves the product to a new kernel, with the parts of K as a batch axis.
/// `kernel` is left to add the parts and run the epilogue.
static void splitK(KernelOp kernel, Tiling tiling, const Target &target) {
  bool inNorm = canFinishInNorm(kernel, target);
  auto op = cast<MatmulOp>(kernel.getAnchor());
  GraphBuilder b(op);
  size_t rank = op.getType().getRank();
  auto split = [&](Value operand, size_t kAxis) {
    Shape shape = getShape(operand);
    size_t missing = rank - shape.size();
    shape.insert(shape.begin(), missing, b.size(1));
    Value parts =
        b.splitAxis(b.reshape(operand, shape), kAxis + missing, tiling.splitK);
    return b.moveAxis(parts, static_cast<int64_t>(kAxis + missing), 0);
  };
  Value lhs = split(op.getLhs(), op.getLhsKAxis()), rhs;
  if (auto packed = op.getRhs().getDefiningOp<UnpackOp>()) {
    ArrayRef<int64_t> whole = packed.getType().getShape();
    for (OpOperand &use : packed->getOpOperands()) {
      int64_t axis = use.getOperandNumber() == 0 || packed.getByLane() ? 1 : 0;
      GraphBuilder before(packed);
      use.set(before.moveAxis(before.splitAxis(use.get(), axis, tiling.splitK),
                              axis, 0));
    }
    rhs = packed;
    rhs.setType(packed.getType().clone(
        {tiling.splitK, whole[0] / tiling.splitK, whole[1]}));
  } else {
    rhs = split(op.getRhs(), op.getRhsKAxis());
  }
  Value partial =
      b.matmul(op, lhs, rhs, kernel::getComputeType(getElementTypeOrSelf(lhs)));
  Value total = inNorm ? addSlices(b, partial, tiling.splitK)
                       : ReduceOp::create(b, Reduction::Sum, partial,
                                          ArrayRef<int64_t>{0});
  replaceWith(op, b.cast(total, op.getType().getElementType()));
  tiling.splitK = 1;
  splitOff(kernel, partial, tiling.getAttr(kernel.getContext()));
  kernel.removeScheduleAttr();
  prune(kernel);
  if (inNorm)
    inlineIntoReader(kernel);
}

static Attribute withoutSplitKeys(Attribute schedule) {
  if (auto own = dyn_cast<MatrixAttentionScheduleAttr>(schedule))
    return MatrixAttentionScheduleAttr::get(
        own.getContext(), own.getFragment(), own.getSubgroups(), own.getKeys(),
        own.getRows(), own.getDepthSubgroups(), own.getValueParts(),
        /*split_keys=*/1);
  auto own = cast<TeamAttentionScheduleAttr>(schedule);
  return TeamAttentionScheduleAttr::get(
      own.getContext(), own.getInvocations(), own.getDepthInvocations(),
      own.getKeyTeams(), own.getRows(), own.getKeys(), /*split_keys=*/1);
}

/// Moves attention to a new kernel that works on parts of the keys. `kernel` is
/// left to merge the parts and run the epilogue.
static void splitKeys(KernelOp kernel, Attribute schedule) {
  auto op = cast<AttentionOp>(kernel.getAnchor());
  GraphBuilder b(op);
  Shape shape = getShape(op.getResult());
  shape.back() = shape.back() + AttentionOp::kPartColumns;
  shape.insert(shape.begin(), b.size(getSplitKeys(schedule)));
  auto parts = cast<AttentionOp>(b.clone(*op));
  parts.setParts(getSplitKeys(schedule));
  parts.getResult().setType(getTensorType(shape, b.getF32Type()));
  Value merged =
      MergePartsOp::create(b, withElement(op.getType(), b.getF32Type()), parts);
  replaceWith(op, b.cast(merged, op.getType().getElementType()));
  splitOff(kernel, parts, withoutSplitKeys(schedule));
  kernel.removeScheduleAttr();
  prune(kernel);
}

namespace {
struct ExpandSchedulesPass
    : impl::ExpandSchedulesPassBase<ExpandSchedulesPass> {
  /// Packs the right operand, and adds one check for each kind of fragment.
  void pack(KernelOp kernel, const Tiling &tiling, const Target &target) {
    Value rhs = cast<MatmulOp>(kernel.getAnchor()).getMatrices();
    if (rhs.getDefiningOp<UnpackOp>())
      return;
    Type element = getElementTypeOrSelf(rhs);
    bool byLane = packRhs(kernel, tiling, target).getByLane();
    for (bool ofScales : {false, byLane}) {
      std::tuple matrix(tiling.fragment, element, ofScales);
      if (llvm::is_contained(checked, matrix))
        continue;
      checked.push_back(matrix);
      KernelOp check = (ofScales ? addScaleLayoutCheck : addFragmentCheck)(
          getOperation(), tiling.fragment, element, target);
      packRhs(check,
              Tiling::get(cast<MatrixScheduleAttr>(check.getScheduleAttr())),
              target);
    }
  }

  using AddCheck = void (*)(ModuleOp, MNK, Type);

  /// Adds a check of each layout that kernels rely on, once.
  void checkLayout(AddCheck addCheck, MNK fragment, Type element,
                   const Target &target) {
    std::tuple matrix(addCheck, fragment, element);
    if (!LaneLayout::ofSums(fragment, element, target) ||
        llvm::is_contained(checkedLayouts, matrix))
      return;
    checkedLayouts.push_back(matrix);
    addCheck(getOperation(), fragment, element);
  }

  void prepareOperands(KernelOp kernel, const Tiling &tiling,
                       const Target &target) {
    Product product(kernel);
    bool isPrepared = product.op.getMatrices().getDefiningOp<UnpackOp>();
    if (tiling.halo && !isPrepared)
      flattenLines(kernel, tiling);
    if (std::optional<SumRuns> runs =
            SumRuns::find(kernel, tiling, product, target)) {
      if (!isPrepared)
        gatherColumns(kernel, *runs);
      checkLayout(addSumLayoutCheck, tiling.fragment, product.element, target);
    }
    if (tiling.packed)
      pack(kernel, tiling, target);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Target target = getTarget(module);
    // Splitting may replace norm kernels, so list only kinds that stay valid.
    SmallVector<KernelOp> kernels = collect<KernelOp>(module);
    llvm::erase_if(kernels, [](KernelOp kernel) {
      return !isa_and_present<MatrixScheduleAttr, RegisterTileScheduleAttr,
                              MatrixAttentionScheduleAttr,
                              TeamAttentionScheduleAttr>(
          kernel.getScheduleAttr());
    });
    for (KernelOp kernel : kernels)
      if (failed(verifySchedule(kernel, target)))
        return signalPassFailure();
    for (KernelOp kernel : kernels) {
      Attribute schedule = kernel.getScheduleAttr();
      std::optional<Tiling> tiling = Tiling::get(kernel);
      if (auto matrix = dyn_cast<MatrixAttentionScheduleAttr>(schedule))
        checkLayout(addAttentionLayoutCheck, matrix.getFragment(),
                    getElementTypeOrSelf(kernel.getAnchor()->getOperand(0)),
                    target);
      if (getSplitKeys(schedule) > 1)
        splitKeys(kernel, schedule);
      if (!tiling || tiling->splitK == 1)
        continue;
      if (tiling->splitsBetweenRuns(Product(kernel), target))
        pack(kernel, *tiling, target);
      splitK(kernel, *tiling, target);
    }
    for (KernelOp kernel : collect<KernelOp>(module))
      if (std::optional<Tiling> tiling = Tiling::get(kernel))
        prepareOperands(kernel, *tiling, target);
    for (DecodeOp op : collect<DecodeOp>(module))
      separatePlanes(op, target);
    checkOtherMatrices();
    foldAndSweep(module);
  }

  /// Some drivers get even plain matrices wrong, so each kind that no check
  /// multiplies yet gets one.
  void checkOtherMatrices() {
    SmallVector<std::pair<MNK, Type>> used, covered;
    for (KernelOp kernel : collect<KernelOp>(getOperation())) {
      Attribute schedule = kernel.getScheduleAttr();
      auto product = dyn_cast_if_present<MatrixScheduleAttr>(schedule);
      auto attention =
          dyn_cast_if_present<MatrixAttentionScheduleAttr>(schedule);
      if (product || attention)
        (kernel->getParentOp()->hasAttr(PumiceDialect::kCheckAttr) ? covered
                                                                   : used)
            .emplace_back(
                product ? product.getFragment() : attention.getFragment(),
                getElementTypeOrSelf(kernel.getAnchor()->getOperand(0)));
    }
    for (auto matrix : used)
      if (!llvm::is_contained(covered, matrix)) {
        covered.push_back(matrix);
        addMatrixCheck(getOperation(), matrix.first, matrix.second);
      }
  }

  SmallVector<std::tuple<MNK, Type, bool>> checked;
  SmallVector<std::tuple<AddCheck, MNK, Type>> checkedLayouts;
};
} // namespace

} // namespace mlir::pumice
