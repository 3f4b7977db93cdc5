#include "Checks.h"
#include "Rearranging.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Schedule/LaneLayout.h"
#include "pumice/Schedule/Selection.h"
#include "pumice/Schedule/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_EXPANDSCHEDULESPASS
#include "pumice/Schedule/Transforms/Passes.h.inc"

/// Has another kernel compute `tensor`, at load time if it can, and `kernel`
/// read it from memory. Returns the value that replaces `tensor`.
static Value splitOff(KernelOp kernel, Value tensor, Attribute schedule = {}) {
  if (isa<BlockArgument>(tensor))
    return tensor;
  OpBuilder builder(kernel);
  auto first = KernelOp::create(builder, kernel.getLoc(), tensor.getType(),
                                kernel.getInputs(), schedule);
  IRMapping clones;
  kernel.getRegion().cloneInto(&first.getRegion(), clones);
  first.getBody()->back().setOperands(clones.lookup(tensor));
  prune(first);

  Value stored = first.getResult(0);
  if (llvm::all_of(first.getInputs(), isAtRest) &&
      !kernel->getParentOfType<InitOp>() &&
      cast<ShapedType>(stored.getType()).hasStaticShape()) {
    stored = cloneIntoInit(builder, stored);
    first.erase();
  }
  kernel.getInputsMutable().append(stored);
  Value argument =
      kernel.getBody()->addArgument(tensor.getType(), tensor.getLoc());
  tensor.replaceAllUsesWith(argument);
  return argument;
}

/// Replaces `kernel` by one that also yields `tensor`, and returns that result.
static Value addResult(KernelOp kernel, Value tensor) {
  Operation &yield = kernel.getBody()->back();
  yield.insertOperands(yield.getNumOperands(), tensor);
  OpBuilder builder(kernel);
  auto larger =
      KernelOp::create(builder, kernel.getLoc(), yield.getOperandTypes(),
                       kernel.getInputs(), kernel.getScheduleAttr());
  larger->setDiscardableAttrs(kernel->getDiscardableAttrDictionary());
  larger.getRegion().takeBody(kernel.getRegion());
  kernel->replaceAllUsesWith(larger.getResults().drop_back());
  kernel.erase();
  return larger.getResults().back();
}

/// Moves the work of `kernel` into the loads of the first kernel that reads it.
static void inlineIntoReader(KernelOp kernel) {
  OpOperand &use = *findFirstUse(kernel);
  auto reader = cast<KernelOp>(use.getOwner());
  Block *body = reader.getBody();
  Value read = body->getArgument(use.getOperandNumber());
  IRMapping clones;
  for (Value argument : kernel.getBody()->getArguments())
    clones.map(argument,
               body->addArgument(argument.getType(), argument.getLoc()));
  reader.getInputsMutable().append(kernel.getInputs());
  auto builder = OpBuilder::atBlockBegin(body);
  for (Operation &op : kernel.getBody()->without_terminator())
    builder.clone(op, clones);
  Value computed = clones.lookup(kernel.getYielded().front());
  read.replaceAllUsesWith(computed);
  prune(reader);
  if (!kernel->use_empty())
    kernel.getResult(0).replaceAllUsesWith(addResult(reader, computed));
  kernel.erase();
}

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
    Value words =
        b.moveAxis(b.splitAxis(packed.getWords(), 1, tiling.splitK), 1, 0);
    rhs = UnpackOp::create(
        b,
        packed.getType().clone(
            {tiling.splitK, whole[0] / tiling.splitK, whole[1]}),
        words, Value(), Value(), packed.getBitsAttr(), nullptr);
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

/// Moves attention to a new kernel that works on parts of the keys. `kernel` is
/// left to merge the parts and run the epilogue.
static void splitKeys(KernelOp kernel, TeamAttentionScheduleAttr schedule) {
  auto op = cast<AttentionOp>(kernel.getAnchor());
  GraphBuilder b(op);
  Shape shape = getShape(op.getResult());
  shape.back() = shape.back() + AttentionOp::kPartColumns;
  shape.insert(shape.begin(), b.size(schedule.getSplitKeys()));
  auto parts = cast<AttentionOp>(b.clone(*op));
  parts.setParts(schedule.getSplitKeys());
  parts.getResult().setType(getTensorType(shape, b.getF32Type()));
  Value merged =
      MergePartsOp::create(b, withElement(op.getType(), b.getF32Type()), parts);
  replaceWith(op, b.cast(merged, op.getType().getElementType()));
  splitOff(kernel, parts,
           b.getAttr<TeamAttentionScheduleAttr>(
               schedule.getInvocations(), schedule.getDepthInvocations(),
               schedule.getKeyTeams(), schedule.getRows(), schedule.getKeys(),
               /*split_keys=*/1));
  kernel.removeScheduleAttr();
  prune(kernel);
}

/// Converts scales or zero points to f16, padded to whole fragments.
static Value prepareGroups(GraphBuilder &b, KernelOp kernel, Value groups,
                           const Tiling &tiling) {
  if (!groups)
    return {};
  Type half = b.getF16Type();
  Value numbers = getElementTypeOrSelf(groups).isInteger()
                      ? arith::UIToFPOp::create(
                            b, withElement(groups.getType(), half), groups)
                      : b.cast(groups, half);
  return splitOff(kernel, b.padToMultiple(numbers, 1, tiling.fragment.n));
}

static void packRhs(KernelOp kernel, const Tiling &tiling,
                    const Target &target) {
  Product product = Product(kernel).whenPacked(tiling.fragment);
  MatmulOp op = product.op;
  GraphBuilder b(op);
  Value rhs = op.getRhs(), scales, zeroPoints;
  if (product.groupSize != 0) {
    auto weights = rhs.getDefiningOp<DequantizeOp>();
    scales = prepareGroups(b, kernel, weights.getScales(), tiling);
    zeroPoints = prepareGroups(b, kernel, weights.getZeroPoints(), tiling);
    // With scales of 1 and zero points of 0, the weights are the codes.
    Type groups = weights.getScales().getType();
    rhs = DequantizeOp::create(b, weights.getType(), weights.getWeights(),
                               b.splat(1, groups), b.splat(0, groups),
                               weights.getGroupSizeAttr(),
                               weights.getBitsAttr(), /*levels=*/nullptr);
  }
  int64_t rank = std::ssize(getShape(rhs));
  if (op.getTransposeRhs())
    rhs = b.moveAxis(rhs, rank - 1, rank - 2);

  MNK fragment = tiling.fragment;
  Packing packing(fragment.k, fragment.n,
                  countPackedLanes(fragment.k, fragment.n, target),
                  product.rhsBits);
  int64_t runs = llvm::divideCeilSigned(product.sizes.k,
                                        packing.runFragments * fragment.k);
  Shape shape = getShape(rhs);
  shape.pop_back_n(2);
  shape.append({product.n.ceilDiv(fragment.n), b.size(runs * packing.runChunks),
                b.size(packing.lanes), b.size(4)});
  Value words =
      PackOp::create(b, getTensorType(shape, b.getI32Type()), rhs,
                     ArrayRef{fragment.k, fragment.n}, product.rhsBits);
  op.getRhsMutable().assign(UnpackOp::create(
      b, rhs.getType(), words, scales, zeroPoints, product.rhsBits,
      scales ? b.getI64IntegerAttr(product.groupSize) : nullptr));
  op.setTransposeRhs(false);
  splitOff(kernel, words);
  prune(kernel);
}

/// Whether the parts of K are whole runs of the packed operand, which then has
/// one layout however K is split.
static bool splitsBetweenRuns(KernelOp kernel, const Tiling &tiling,
                              const Target &target) {
  Product product(kernel);
  MNK fragment = tiling.fragment;
  Packing packing(fragment.k, fragment.n,
                  countPackedLanes(fragment.k, fragment.n, target),
                  product.rhsBits);
  return product.batch.empty() && !tiling.inRegisters &&
         product.sizes.k %
                 (tiling.splitK * packing.runFragments * fragment.k) ==
             0;
}

namespace {
struct ExpandSchedulesPass
    : impl::ExpandSchedulesPassBase<ExpandSchedulesPass> {
  /// Packs the right operand, and adds one check for each kind of fragment.
  void pack(KernelOp kernel, const Tiling &tiling, const Target &target) {
    Value rhs = cast<MatmulOp>(kernel.getAnchor()).getRhs();
    if (rhs.getDefiningOp<UnpackOp>())
      return;
    std::pair matrix(tiling.fragment, getElementTypeOrSelf(rhs));
    packRhs(kernel, tiling, target);
    if (llvm::is_contained(checked, matrix))
      return;
    checked.push_back(matrix);
    KernelOp check =
        addFragmentCheck(getOperation(), matrix.first, matrix.second, target);
    packRhs(check,
            Tiling::get(cast<MatrixScheduleAttr>(check.getScheduleAttr())),
            target);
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
    bool isPrepared = product.op.getRhs().getDefiningOp<UnpackOp>();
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
      if (auto teams = dyn_cast<TeamAttentionScheduleAttr>(schedule);
          teams && teams.getSplitKeys() > 1)
        splitKeys(kernel, teams);
      if (!tiling || tiling->splitK == 1)
        continue;
      if (tiling->packed && splitsBetweenRuns(kernel, *tiling, target))
        pack(kernel, *tiling, target);
      splitK(kernel, *tiling, target);
    }
    for (KernelOp kernel : collect<KernelOp>(module))
      if (std::optional<Tiling> tiling = Tiling::get(kernel))
        prepareOperands(kernel, *tiling, target);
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

  SmallVector<std::pair<MNK, Type>> checked;
  SmallVector<std::tuple<AddCheck, MNK, Type>> checkedLayouts;
};
} // namespace

} // namespace mlir::pumice
