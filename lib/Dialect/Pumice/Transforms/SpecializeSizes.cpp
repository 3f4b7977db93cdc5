#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Target/Targets.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_SPECIALIZESIZESPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// With fewer multiply-adds for each compute unit, variants would gain nothing.
constexpr int64_t kWorkWorthAVariant = 1 << 20;
constexpr size_t kMaxVariants = 8;

using Bounds = SmallVector<DimAttr>;

/// The dimensions on which the rows of the function's products depend; none if
/// those are too little work to matter.
static SmallVector<unsigned>
findRowDims(func::FuncOp function, const Dims &dims, const Target &target) {
  double work = 0;
  SetVector<unsigned> found;
  for (auto op : collect<MatmulOp>(function)) {
    Shape rows = getShape(op.getResult());
    work += static_cast<double>(dims.getMaxElements(rows)) *
            dims.getMax(getShape(op.getLhs())[op.getLhsKAxis()]);
    for (AffineExpr size : ArrayRef(rows).drop_back())
      for (unsigned dim = 0; dim < dims.getAll().size(); ++dim)
        if (size.isFunctionOfSymbol(dim))
          found.insert(dim);
  }
  // A run chooses its variant before it has measured anything.
  function.walk([&](MeasureOp op) { found.remove(op.getDimension()); });
  return work < kWorkWorthAVariant * target.computeUnits
             ? SmallVector<unsigned>()
             : llvm::to_vector(found);
}

static bool isBatch(func::FuncOp function, unsigned dim) {
  return llvm::any_of(function.getArgumentTypes(), [&](Type type) {
    Shape shape = getShape(type);
    return shape.size() > 1 && shape.front().isFunctionOfSymbol(dim);
  });
}

/// `dim` with its maximum cut to about `share` of what it was, but at least 1.
static DimAttr shrink(DimAttr dim, double share) {
  int64_t min = dim.getMin(), step = dim.getStep();
  int64_t wanted =
      std::max<int64_t>({static_cast<int64_t>(dim.getMax() * share), min, 1});
  int64_t max = std::min(
      dim.getMax(), min + llvm::divideCeilSigned(wanted - min, step) * step);
  // If one value is left, making it the step tells kernels what divides it.
  return DimAttr::get(dim.getContext(), dim.getName(), min, max,
                      min == max && min > 0 ? min : step);
}

/// The variants' bounds, each within the one before. The batch shrinks first
/// and fastest: it is often 1, and then the other sizes decide the schedules.
static SmallVector<Bounds> listBounds(func::FuncOp function, const Dims &dims,
                                      SmallVector<unsigned> varied) {
  SmallVector<Bounds> ladder = {Bounds(dims.getAll())};
  auto descend = [&](ArrayRef<unsigned> which, ArrayRef<double> shares) {
    for (double share : shares) {
      Bounds next = ladder.back();
      for (unsigned dim : which)
        next[dim] = shrink(dims.getAll()[dim], share);
      if (next != ladder.back())
        ladder.push_back(next);
    }
  };
  auto *batch = llvm::find_if(
      varied, [&](unsigned dim) { return isBatch(function, dim); });
  if (batch != varied.end()) {
    descend(*batch, {0.25, varied.size() == 1 ? 0.0625 : 0, 0});
    varied.erase(batch);
  }
  descend(varied, {0.75, 0.5, 0.375, 0.25, 0.0625, 0});
  return SmallVector<Bounds>(llvm::drop_begin(ladder));
}

namespace {
struct SpecializeSizesPass
    : impl::SpecializeSizesPassBase<SpecializeSizesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Dims dims(module);
    Target target = getTarget(module);
    SymbolTable symbols(module);
    Builder b(module);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
      if (!function.isPublic())
        continue;
      SmallVector<Bounds> ladder =
          listBounds(function, dims, findRowDims(function, dims, target));
      // A device with few compute units gains little from variants.
      size_t count = std::min(
          {ladder.size(), kMaxVariants, size_t{target.computeUnits / 4}});
      for (size_t i = count; i > 0; --i) {
        func::FuncOp variant = function.clone();
        variant.setPrivate();
        variant->setAttr(PumiceDialect::kVariantAttr,
                         FlatSymbolRefAttr::get(function));
        variant->setAttr(PumiceDialect::kDimsAttr,
                         b.getArrayAttr(llvm::to_vector_of<Attribute>(
                             ladder[i * ladder.size() / count - 1])));
        symbols.insert(variant);
      }
    }
  }
};
} // namespace

} // namespace mlir::pumice
