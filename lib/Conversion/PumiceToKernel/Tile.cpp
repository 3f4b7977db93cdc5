#include "Tiler.h"
#include "Work.h"

#include "pumice/Conversion/Passes.h"
#include "pumice/Dialect/Pumice/IR/NodeNames.h"
#include "pumice/Schedule/Attention.h"
#include "pumice/Schedule/Key.h"
#include "pumice/Schedule/Selection.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_TILEPASS
#include "pumice/Conversion/Passes.h.inc"

static void emitBody(Tiler &tiler) {
  TypeSwitch<Attribute>(tiler.kernel.getScheduleAttr())
      .Case([&](MapScheduleAttr map) { emitMap(tiler, map); })
      .Case([&](SmallBatchScheduleAttr small) {
        emitMap(tiler, MapScheduleAttr::get(
                           small.getContext(), small.getInvocations(),
                           small.getVector(), /*unroll=*/1, /*strip=*/1));
      })
      .Case([&](RowReduceScheduleAttr rows) { emitRowReduce(tiler, rows); })
      .Case([&](GemvScheduleAttr gemv) { emitGemv(tiler, gemv); })
      .Case([&](RegisterTileScheduleAttr tile) {
        emitRegisterTile(tiler, Tiling::get(tile));
      })
      .Case([&](MatrixScheduleAttr matrix) {
        emitMatrix(tiler, Tiling::get(matrix));
      })
      .Case([&](MatrixAttentionScheduleAttr matrix) {
        emitMatrixAttention(tiler, matrix);
      })
      .Case([&](TeamAttentionScheduleAttr teams) {
        emitTeamAttention(tiler, teams);
      })
      .Case([&](PackScheduleAttr pack) { emitPack(tiler, pack); });
  tiler.b.reportFaults();
}

/// Splits loaded words into elements only where they are first needed, so that
/// nothing waits for a load that was issued early.
static void sinkFromWords(kernel::FuncOp function) {
  SmallVector<std::pair<Operation *, Operation *>> moves;
  function.walk([&](kernel::FromWordsOp split) {
    Operation *first = nullptr;
    for (Operation *user : split->getUsers()) {
      user = split->getBlock()->findAncestorOpInBlock(*user);
      first = first && first->isBeforeInBlock(user) ? first : user;
    }
    if (!isa<kernel::FromWordsOp>(first))
      moves.emplace_back(split, first);
  });
  for (auto [split, user] : moves)
    split->moveBefore(user);
}

static int64_t countSharedBytes(Block *body) {
  int64_t bytes = 0;
  for (auto array : body->getOps<kernel::AllocOp>()) {
    Type element = array.getType().getElementType();
    bytes +=
        array.getType().getSize() *
        (isa<VectorType>(element) ? kChunkBytes : getElementBytes(element));
  }
  return bytes;
}

static DenseI64ArrayAttr getInPlace(KernelOp kernel) {
  SmallVector<int64_t> inputs(kernel.getNumResults(), -1);
  for (auto [result, input] : llvm::enumerate(inputs))
    if (OpOperand *overwritten = kernel.getOverwritten(result))
      input = overwritten->getOperandNumber();
  return *llvm::max_element(inputs) < 0
             ? nullptr
             : DenseI64ArrayAttr::get(kernel.getContext(), inputs);
}

static ArrayAttr nameNarrowedNodes(KernelOp kernel) {
  SetVector<StringRef> names;
  for (Operation &op : *kernel.getBody())
    if (getOverflowLimit(&op))
      names.insert_range(getNodeNames(op.getLoc()));
  return Builder(kernel).getStrArrayAttr(names.getArrayRef());
}

/// Whether the rewrites that `in_registers` and `halo` need have been made.
static bool isRearranged(KernelOp kernel, const Tiling &tiling,
                         const Target &target) {
  Product product(kernel);
  std::optional<SumRuns> runs = SumRuns::find(kernel, tiling, product, target);
  if (runs && product.sizes.n % runs->span != 0)
    return false;
  if (!tiling.halo || !product.taps)
    return true;
  Shape lines = getShape(product.taps->windows.getInput());
  return lines.size() == 3 && lines[0] == product.batches &&
         product.taps->depth % tiling.tile.k == 0 &&
         getElementTypeOrSelf(product.taps->windows) == product.element;
}

static LogicalResult verifyExpanded(KernelOp kernel, const Target &target) {
  std::optional<Tiling> tiling = Tiling::get(kernel);
  if (getSplitKeys(kernel.getScheduleAttr()) > 1 ||
      (tiling &&
       (tiling->splitK > 1 || !isRearranged(kernel, *tiling, target) ||
        (tiling->packed && !cast<MatmulOp>(kernel.getAnchor())
                                .getMatrices()
                                .getDefiningOp<UnpackOp>()))))
    return kernel.emitOpError() << "needs pumice-expand-schedules to have run";
  return success();
}

namespace {

/// What dispatches of one kernel have in common.
struct Generated {
  StringAttr name;
  SizesAttr grid;
  bool usesParameters, setsStatus, reportsOverflow;
};

struct TilePass : impl::TilePassBase<TilePass> {
  Generated generate(KernelOp kernel, const Target &target,
                     SymbolTable &symbols, size_t number) {
    OpBuilder builder(&getContext());
    Operation *anchor = kernel.getAnchor();
    StringRef family = anchor ? anchor->getName().stripDialect() : "map";
    auto function = kernel::FuncOp::create(
        builder, kernel.getLoc(), (family + "_" + Twine(number)).str(),
        builder.getAttr<kernel::LaunchAttr>(1, 0, 0));
    Block *body = builder.createBlock(&function.getRegion());
    Target budget = getBudget(kernel, target);
    Tiler tiler(kernel, body, budget);
    emitBody(tiler);
    bool reportsOverflow = tiler.b.reportOverflow();
    function.setLaunchAttr(builder.getAttr<kernel::LaunchAttr>(
        tiler.invocations, tiler.subgroupSize, countSharedBytes(body)));
    IRRewriter rewriter(builder);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
    function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (isOpTriviallyDead(op))
        op->erase();
    });
    sinkFromWords(function);
    return {symbols.insert(function), builder.getAttr<SizesAttr>(tiler.grid),
            tiler.b.usesParameters(), tiler.b.setsStatus(), reportsOverflow};
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Target target = getTarget(module);
    SymbolTable symbols(module);
    SmallVector<KernelOp> kernels;
    module.walk([&](KernelOp kernel) { kernels.push_back(kernel); });

    llvm::StringMap<DenseMap<Attribute, Generated>> known;
    size_t count = 0;
    for (KernelOp kernel : kernels) {
      auto [entry, isNew] =
          known[getKernelKey(kernel)].try_emplace(kernel.getScheduleAttr());
      if (isNew && (failed(verifySchedule(kernel, target)) ||
                    failed(verifyExpanded(kernel, target))))
        return signalPassFailure();
      if (isNew)
        entry->second = generate(kernel, target, symbols, count++);
      auto [name, grid, usesParameters, setsStatus, reportsOverflow] =
          entry->second;
      OpBuilder builder(kernel);
      auto dispatch = kernel::DispatchOp::create(
          builder, kernel.getLoc(), kernel.getResultTypes(), name,
          kernel.getInputs(), grid, usesParameters, setsStatus,
          kernel.getScheduleAttr(), countFlops(kernel),
          countUntouchedBytes(kernel), getInPlace(kernel),
          /*placement=*/nullptr);
      if (reportsOverflow)
        dispatch->setAttr(PumiceDialect::kOverflowNodesAttr,
                          nameNarrowedNodes(kernel));
      kernel->replaceAllUsesWith(dispatch);
      kernel.erase();
    }
  }
};

} // namespace
} // namespace mlir::pumice
