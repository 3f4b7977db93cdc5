#include "Legality.h"

#include "pumice/Schedule/Selection.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::pumice {

static const char *const kTooManyInvocations =
    "it has more invocations than the target allows";
static const char *const kTooMuchSharedMemory =
    "it needs more workgroup memory than the target has";
static const char *const kRaggedVector =
    "its vector width does not divide the axis that it runs along";
static const char *const kTooManyPartialSums =
    "its partial sums have more than 2^31 - 1 elements";
static const char *const kUnrollsTooFar =
    "it unrolls more than 16384 elements or multiply-adds";

/// Far more than any GPU runs well, yet quick to compile.
constexpr int64_t kMaxUnrolled = 16384;

static const char *findPackingFault(const Tiling &tiling,
                                    const Product &product,
                                    const Target &target) {
  MNK fragment = tiling.fragment;
  if (!getStaticSize(product.n) || !getStaticSize(product.k))
    return "a packed operand needs a static N and K";
  int64_t lanes = countPackedLanes(fragment.k, fragment.n, target),
          elements = fragment.k * fragment.n / lanes;
  if (elements * getElementBytes(product.element) < 4 ||
      !llvm::isPowerOf2_64(elements))
    return "the lanes of a subgroup do not share its fragment evenly";
  Packing packing(fragment, product.whenPacked(fragment).rhsBits, target);
  if (tiling.getShare().k % packing.runFragments != 0)
    return "a subgroup's step along K is not a whole run of packed fragments";
  return nullptr;
}

const char *findFault(const Tiling &tiling, const Product &product,
                      const Target &target) {
  if (product.element.isF64())
    return "tiles do not hold f64";
  if (product.sizes.volume() == 0 || product.batches == 0)
    return "the product is empty";
  if (tiling.inHalves &&
      !(product.element.isF16() && target.has(Feature::Float16)))
    return "in_halves needs f16 operands, and a target with float16";
  if (tiling.tile.k % tiling.getStagedPerChunk(product) != 0)
    return "a step along K is not a whole chunk of bytes";
  if (tiling.getInvocations(target) > target.maxInvocations)
    return kTooManyInvocations;
  int64_t slabs = tiling.usesMatrices()
                      ? tiling.workers.volume() * tiling.getSlabChunks(1)
                      : 0;
  if (std::max(tiling.getStageChunks(product), slabs) * kChunkBytes >
      target.sharedMemoryBytes)
    return kTooMuchSharedMemory;
  if (tiling.getShare().volume() > kMaxUnrolled)
    return kUnrollsTooFar;
  if (const char *fault =
          tiling.packed ? findPackingFault(tiling, product, target) : nullptr)
    return fault;
  if (MatmulOp(product.op).getChoice() &&
      (tiling.splitK > 1 || tiling.inRegisters))
    return "split_k and in_registers need a right operand that is not gathered";
  if (tiling.splitK > 1) {
    if (!getStaticSize(product.k) || product.sizes.k % tiling.splitK != 0 ||
        (product.groupSize != 0 && !tiling.splitsBetweenRuns(product, target)))
      return "split_k must divide a static K, of an operand that is not "
             "quantized, or into whole runs and groups of packed codes";
    if (product.batches * product.sizes.m * product.sizes.n * tiling.splitK >
        INT32_MAX)
      return kTooManyPartialSums;
  }
  if (tiling.halo && (!product.taps || !tiling.packed || tiling.splitK > 1 ||
                      product.groupSize != 0 || !getStaticSize(product.n) ||
                      product.batches * product.taps->rows *
                              (product.sizes.n + tiling.tile.n) >
                          INT32_MAX))
    return "a halo needs a packed convolution, unsplit, whose last stride is 1";
  if (tiling.inRegisters &&
      (tiling.workers.k > 1 || product.groupSize != 0 ||
       MatmulOp(product.op).getAccumulateF16() || !getStaticSize(product.n) ||
       product.sizes.n % kEpilogueColumns != 0))
    return "in_registers needs 32-bit sums that no other subgroup adds to, "
           "weights without groups, and a static multiple of 8 columns";
  return nullptr;
}

const char *findFault(GemvScheduleAttr schedule, const Product &product,
                      const Target &target) {
  if (product.divisors.k % schedule.getVector() != 0 ||
      (schedule.getAlongN() && product.divisors.n % schedule.getColumns() != 0))
    return kRaggedVector;
  if (schedule.getAlongN() && product.getTermsPerWord() > 1)
    return "bytes are read along K";
  if (schedule.getInIntegers() &&
      (schedule.getAlongN() || !isNarrowFloat(product.element) ||
       !product.hasEvenLevels || schedule.getVector() % 8 != 0 ||
       product.groupSize % 8 != 0))
    return "in_integers needs 16-bit floats, and codes without a table whose "
           "groups and vectors are multiples of 8";
  int64_t sums =
      schedule.getInvocations() * schedule.getRows() * schedule.getColumns();
  if (sums * (product.element.isF64() ? 8 : 4) > target.sharedMemoryBytes)
    return kTooMuchSharedMemory;
  if (schedule.getRows() * schedule.getColumns() * schedule.getVector() >
      kMaxUnrolled)
    return kUnrollsTooFar;
  return schedule.getInvocations() > target.maxInvocations ? kTooManyInvocations
                                                           : nullptr;
}

static const char *findSplitFault(int64_t split, const Attention &attention) {
  if (split == 1)
    return nullptr;
  if (AttentionOp(attention.op).getParts())
    return "its keys are split already";
  int64_t rows =
      Dims(attention.op)
          .getMax(attention.batch * attention.heads * attention.queries);
  return rows * (attention.valueDepth + AttentionOp::kPartColumns) >
                 INT32_MAX / split
             ? kTooManyPartialSums
             : nullptr;
}

const char *findFault(MatrixAttentionScheduleAttr schedule,
                      const Attention &attention, const Target &target) {
  MNK fragment = schedule.getFragment();
  if (!llvm::is_contained(getFragments(attention.element, target), fragment))
    return kNoSuchMatrix;
  // Without a known layout, each lane takes whole chunks of a fragment's sums.
  if (!llvm::isPowerOf2_64(fragment.volume()) ||
      fragment.m * fragment.n < 4 * target.subgroupSize ||
      (target.subgroupSize > fragment.m &&
       !target.has(Feature::SubgroupShuffle)))
    return "the lanes of a subgroup cannot share its rows evenly";
  if (const char *fault = findSplitFault(schedule.getSplitKeys(), attention))
    return fault;
  AttentionTiles tiles(attention, schedule, target);
  if (tiles.leastChunks * kChunkBytes > target.sharedMemoryBytes)
    return kTooMuchSharedMemory;
  if (schedule.getRows() * schedule.getKeys() *
          (tiles.ownDepth + tiles.ownValueDepth) >
      kMaxUnrolled * fragment.n * fragment.k / 16)
    return kUnrollsTooFar;
  return schedule.getSubgroups() * target.subgroupSize > target.maxInvocations
             ? kTooManyInvocations
             : nullptr;
}

const char *findFault(TeamAttentionScheduleAttr schedule,
                      const Attention &attention, const Target &target) {
  if (const char *fault = findSplitFault(schedule.getSplitKeys(), attention))
    return fault;
  // A team wider than a shuffle can reach goes through workgroup memory.
  int64_t reach = target.has(Feature::SubgroupShuffle) &&
                          schedule.getInvocations() % target.subgroupSize == 0
                      ? target.subgroupSize
                      : 1;
  int64_t across = schedule.getDepthInvocations(),
          teams = schedule.getKeyTeams();
  int64_t words = (across > reach ? schedule.getKeys() : 0) +
                  (teams > 1 && across * teams > reach
                       ? 2 + getTeamWidth(attention.valueDepth, schedule)
                       : 0);
  if (schedule.getInvocations() * schedule.getRows() * words * 4 >
      target.sharedMemoryBytes)
    return kTooMuchSharedMemory;
  int64_t width = getTeamWidth(attention.depth, schedule) +
                  getTeamWidth(attention.valueDepth, schedule);
  if (schedule.getRows() * schedule.getKeys() * width > kMaxUnrolled)
    return kUnrollsTooFar;
  return schedule.getInvocations() > target.maxInvocations ? kTooManyInvocations
                                                           : nullptr;
}

bool holdsStrip(AffineExpr size, int64_t strip, const Dims &dims) {
  return dims.getDivisor(size) % strip == 0 ||
         dims.getBounds(size).min >= strip;
}

static const char *findMapFault(KernelOp kernel, int64_t invocations,
                                int64_t vector, const Target &target) {
  AffineExpr elements =
      getProduct(getShape(getMapped(kernel)), kernel.getContext());
  if (Dims(kernel).getDivisor(elements) % vector != 0)
    return kRaggedVector;
  return invocations > target.maxInvocations ? kTooManyInvocations : nullptr;
}

static const char *findFault(MapScheduleAttr schedule, KernelOp kernel,
                             const Target &target) {
  Shape shape = getShape(getMapped(kernel));
  Dims dims(kernel);
  if (schedule.getStrip() > 1 &&
      (shape.size() < 2 ||
       !holdsStrip(shape.end()[-2], schedule.getStrip(), dims) ||
       dims.getDivisor(shape.back()) % schedule.getVector() != 0))
    return "its strip and vector do not fit the last two axes";
  if (schedule.getVector() * schedule.getUnroll() * schedule.getStrip() >
      kMaxUnrolled)
    return kUnrollsTooFar;
  return findMapFault(kernel, schedule.getInvocations(), schedule.getVector(),
                      target);
}

bool mayHaveCopies(KernelOp kernel) {
  return isa<NormOp, SoftmaxOp>(kernel.getAnchor()) && !kernel.getPrologue() &&
         llvm::none_of(llvm::seq(kernel.getNumResults()), [&](unsigned result) {
           return kernel.getOverwritten(result);
         });
}

static const char *findFault(RowReduceScheduleAttr schedule, KernelOp kernel,
                             const Target &target) {
  Rows rows(kernel.getAnchor());
  bool across = schedule.getAcrossRows();
  if (Dims(kernel).getDivisor(across ? rows.count : rows.length) %
          schedule.getVector() !=
      0)
    return kRaggedVector;
  if (schedule.getCopies() > 1 && !mayHaveCopies(kernel))
    return "only a norm or a softmax that overwrites nothing can have copies";
  int64_t bytes =
      std::max<int64_t>(4, getElementBytes(getElementTypeOrSelf(rows.input)));
  if (schedule.getInvocations() * (across ? schedule.getVector() : 1) * bytes >
      target.sharedMemoryBytes)
    return kTooMuchSharedMemory;
  return schedule.getInvocations() > target.maxInvocations ? kTooManyInvocations
                                                           : nullptr;
}

static const char *findProductFault(KernelOp kernel, Attribute schedule,
                                    const Target &target) {
  Product product(kernel);
  auto matrix = dyn_cast<MatrixScheduleAttr>(schedule);
  auto packed = product.op.getMatrices().getDefiningOp<UnpackOp>();
  if (packed && !(matrix && matrix.getPacked()))
    return "its right operand is packed";
  if (packed && packed.getByLane() &&
      !LaneLayout::ofRhs(matrix.getFragment(), product.element, target))
    return "its scales are laid out by lane, and the target has no lane layout";
  if (matrix && !llvm::is_contained(getFragments(product.element, target),
                                    matrix.getFragment()))
    return kNoSuchMatrix;
  if (matrix)
    return findFault(Tiling::get(matrix), product, target);
  if (auto tile = dyn_cast<RegisterTileScheduleAttr>(schedule))
    return findFault(Tiling::get(tile), product, target);
  if (auto gemv = dyn_cast<GemvScheduleAttr>(schedule))
    return findFault(gemv, product, target);
  if (kernel.getPrologue() && isa<SmallBatchScheduleAttr>(schedule))
    return kNoPrologue;
  if (auto small = dyn_cast<SmallBatchScheduleAttr>(schedule))
    return findMapFault(kernel, small.getInvocations(), small.getVector(),
                        target);
  return "it is not a schedule for a product";
}

static const char *findFault(KernelOp kernel, const Target &target) {
  Attribute schedule = kernel.getScheduleAttr();
  Operation *anchor = kernel.getAnchor();
  if (isa_and_present<MatmulOp>(anchor))
    return findProductFault(kernel, schedule, getBudget(kernel, target));
  if (auto matrix = dyn_cast<MatrixAttentionScheduleAttr>(schedule);
      matrix && isa_and_present<AttentionOp>(anchor))
    return findFault(matrix, Attention(kernel), target);
  if (auto teams = dyn_cast<TeamAttentionScheduleAttr>(schedule);
      teams && isa_and_present<AttentionOp>(anchor))
    return findFault(teams, Attention(kernel), target);
  if (auto map = dyn_cast<MapScheduleAttr>(schedule);
      map && (!anchor || anchor->hasTrait<trait::Indexable>()))
    return findFault(map, kernel, target);
  if (auto rows = dyn_cast<RowReduceScheduleAttr>(schedule);
      rows && isa_and_present<RowOpInterface>(anchor))
    return findFault(rows, kernel, target);
  if (isa<PackScheduleAttr>(schedule) && isa_and_present<PackOp>(anchor) &&
      target.subgroupSize != 0)
    return nullptr;
  return "it is for another kind of kernel";
}

LogicalResult verifyBody(KernelOp kernel) {
  Operation *anchor = kernel.getAnchor();
  DenseSet<Value> epilogue(
      llvm::from_range, anchor ? ValueRange(anchor->getResults())
                               : ValueRange(kernel.getYielded()).take_front());
  // A norm before quantizing has an epilogue of its own.
  if (isa_and_present<QuantizeOp>(anchor) && kernel.getPrologue())
    epilogue.insert(kernel.getPrologue());
  // The sum of a split product's parts keeps the product's epilogue.
  bool hasColumns = isa_and_present<MatmulOp, ReduceOp>(anchor);
  for (Operation &op : kernel.getBody()->without_terminator()) {
    SplatElementsAttr splat;
    if (!op.hasTrait<trait::Indexable>() &&
        !isa<ViewOpInterface, RowOpInterface, InPlaceOpInterface, AttentionOp,
             PackOp, UnpackOp>(op) &&
        !isSupportedArithmetic(&op) && !matchPattern(&op, m_Constant(&splat)))
      return op.emitOpError() << "has no code of its own; run pumice-decompose";
    for (OpOperand &use : op.getOpOperands()) {
      bool isRhs = isa<MatmulOp>(op) ? use.getOperandNumber() == 1
                                     : isChoiceOfMatrices(op.getResult(0));
      if (use.get().getDefiningOp<UnpackOp>() && !isRhs)
        return op.emitOpError() << "cannot read a packed operand";
      if (!epilogue.contains(use.get()) || &op == anchor)
        continue;
      if (!keepsIndex(use) && !isa<InvertibleViewOpInterface>(op) &&
          getReading(use) != Reading::Crop &&
          !(hasColumns &&
            llvm::is_contained({Reading::Columns, Reading::Grouped},
                               getReading(use))))
        return op.emitOpError() << "cannot stand in an epilogue";
      epilogue.insert(op.getResult(0));
    }
  }
  if (!llvm::all_of(kernel.getYielded(), [&](Value result) {
        return epilogue.contains(result) || kernel.isNormInput(result);
      }))
    return kernel.emitOpError() << "has a result outside its epilogue";
  return success();
}

LogicalResult verifySchedule(KernelOp kernel, const Target &target) {
  if (failed(verifyBody(kernel)))
    return failure();
  if (!kernel.getScheduleAttr())
    return kernel.emitOpError() << "needs pumice-choose-schedules to have run";
  if (const char *fault = findFault(kernel, target))
    return kernel.emitError()
           << "cannot apply " << kernel.getScheduleAttr() << " on the target "
           << target.name << ": " << fault;
  return success();
}

} // namespace mlir::pumice
