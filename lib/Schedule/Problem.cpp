#include "pumice/Schedule/Problem.h"

#include "pumice/CodeGen/ElementEmitter.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace mlir::pumice {

int64_t getVectorWidth(int64_t divisor, int64_t limit) {
  return std::gcd(divisor, static_cast<int64_t>(llvm::bit_floor<uint64_t>(
                               std::max<int64_t>(limit, 1))));
}

int64_t getResultsPerChunk(KernelOp kernel) {
  int64_t bytes = 8;
  for (Type type : kernel.getResultTypes())
    bytes = std::min(bytes, getElementBytes(getElementTypeOrSelf(type)));
  return kChunkBytes / std::max<int64_t>(bytes, 2);
}

/// Emits `tensor` at the index that `locate` makes, and counts the loads.
static int64_t countLoadsAt(KernelOp kernel, Value tensor,
                            function_ref<Indices(KernelBuilder &)> locate) {
  Block scratch;
  ElementEmitter emitter(kernel, &scratch);
  emitter.valueAt(tensor, locate(emitter.builder));
  int64_t loads = 0;
  scratch.walk([&](kernel::LoadOp) { ++loads; });
  return loads;
}

/// Any aligned run of `width` out of `size` elements.
static Index getAnyRun(KernelBuilder &builder, AffineExpr size, int64_t width) {
  return builder.getId(kernel::Id::Invocation,
                       builder.space.getDims().getMax(size) / width) *
             width +
         builder.space.getComponent(width);
}

int64_t countLoads(KernelOp kernel, Value tensor, size_t axis, int64_t width) {
  return countLoadsAt(kernel, tensor, [&](KernelBuilder &builder) {
    Indices index;
    for (auto [i, size] : llvm::enumerate(getShape(tensor)))
      index.push_back(getAnyRun(builder, size, i == axis ? width : 1));
    return index;
  });
}

int64_t countLoads(KernelOp kernel, Value tensor, int64_t width) {
  return countLoadsAt(kernel, tensor, [&](KernelBuilder &builder) {
    Shape shape = getShape(tensor);
    return builder.space.delinearize(
        getAnyRun(builder, getProduct(shape, kernel.getContext()), width),
        shape);
  });
}

Value getMapped(KernelOp kernel) {
  if (Operation *anchor = kernel.getAnchor())
    return anchor->getResult(0);
  Value result = kernel.getYielded().front();
  auto inPlace = result.getDefiningOp<InPlaceOpInterface>();
  return inPlace ? inPlace.getUpdates() : result;
}

Target getBudget(KernelOp kernel, Target target) {
  if (kernel.getPrologue())
    target.sharedMemoryBytes -= target.maxInvocations * sizeof(float);
  return target;
}

OpOperand *findFirstUse(KernelOp kernel) {
  OpOperand *first = nullptr;
  for (OpOperand &use : kernel->getUses()) {
    if (use.getOwner()->getBlock() != kernel->getBlock())
      return nullptr;
    if (!first || use.getOwner()->isBeforeInBlock(first->getOwner()))
      first = &use;
  }
  return first;
}

bool canFinishInNorm(KernelOp kernel, const Target &target) {
  OpOperand *use = findFirstUse(kernel);
  if (kernel.getNumResults() != 1 || !use || kernel.getOverwritten(0) ||
      llvm::count(kernel->getUsers(), use->getOwner()) > 1)
    return false;
  auto reader = dyn_cast<KernelOp>(use->getOwner());
  Operation *norm = reader ? reader.getAnchor() : nullptr;
  if (isa_and_present<QuantizeOp>(norm))
    norm = reader.getPrologue();
  if (!isa_and_present<NormOp>(norm))
    return false;
  Value read = reader.getBody()->getArgument(use->getOperandNumber());
  while (read.hasOneUse() && isa<ReshapeOp, arith::ExtFOp>(*read.user_begin()))
    read = read.user_begin()->getResult(0);
  size_t buffers = kernel.getNumOperands() + reader.getNumOperands() +
                   reader.getNumResults() + !kernel->hasOneUse();
  return read.hasOneUse() && *read.user_begin() == norm &&
         (buffers + countReservedAddresses(kernel)) * kAddressBytes <=
             target.pushConstantBytes;
}

SmallVector<MNK> getFragments(Type element, const Target &target) {
  SmallVector<MNK> fragments;
  if (!target.has(Feature::CooperativeMatrix) || target.subgroupSize == 0 ||
      !(isNarrowFloat(element) || element.isInteger(8)))
    return fragments;
  auto [feature, operand, sum] =
      element.isF16()    ? std::tuple(Feature::Float16, "f16", "f32")
      : element.isBF16() ? std::tuple(Feature::BFloat16, "bf16", "f32")
                         : std::tuple(Feature::Int8, "i8", "i32");
  for (const MatrixShape &shape : target.matrices)
    if (target.has(feature) && shape.operand == operand &&
        shape.accumulator == sum && shape.m % 8 == 0 && shape.n % 8 == 0 &&
        (shape.k == 8 || shape.k % getElementsPerChunk(element) == 0))
      fragments.push_back({shape.m, shape.n, shape.k});
  return fragments;
}

bool isBestAlongK(KernelOp kernel, Value operand, size_t kAxis) {
  Dims dims(kernel);
  Shape shape = getShape(operand);
  size_t otherAxis = 2 * shape.size() - 3 - kAxis;
  auto elementsPerLoad = [&](size_t axis) {
    int64_t width = getVectorWidth(dims.getDivisor(shape[axis]), 8);
    return static_cast<double>(width) /
           static_cast<double>(
               std::max<int64_t>(1, countLoads(kernel, operand, axis, width)));
  };
  // Dot products and matrices of bytes both take neighbours along K.
  if (getElementTypeOrSelf(operand).isInteger(8) || shape[otherAxis] == 1 ||
      dims.getMaxElements(shape) == 0)
    return true;
  double alongK = elementsPerLoad(kAxis), across = elementsPerLoad(otherAxis);
  return alongK == across ? kAxis > otherAxis : alongK > across;
}

SmallVector<Value> getOperandsRead(KernelOp kernel, Value tensor) {
  SetVector<Value> reached(llvm::from_range, ArrayRef(tensor));
  SmallVector<Value> operands;
  for (size_t next = 0; next < reached.size(); ++next) {
    if (auto argument = dyn_cast<BlockArgument>(reached[next]))
      operands.push_back(kernel.getOperand(argument.getArgNumber()));
    else
      reached.insert_range(reached[next].getDefiningOp()->getOperands());
  }
  return operands;
}

/// Recognises the left operand that pumice-decompose gives a convolution, and
/// the one that a `halo` schedule makes of that.
static std::optional<Taps> findTaps(const Product &product, const Dims &dims) {
  MatmulOp op = product.op;
  MLIRContext *context = op.getContext();
  Value value = op.getLhs();
  TransposeOp grouping;
  for (Operation *view;
       (view = value.getDefiningOp()) &&
       (isa<ReshapeOp>(view) ||
        (isa<arith::TruncFOp>(view) && value == op.getLhs()) ||
        (!grouping && (grouping = dyn_cast<TransposeOp>(view))));)
    value = view->getOperand(0);
  auto windows = value.getDefiningOp<WindowsOp>();
  if (!windows || op.getTransposeLhs() || op.getChoice() ||
      product.batch.size() > 1 || windows.getWindow().back() == 1 ||
      windows.getStrides().back() != 1 ||
      op.getLhs().getType().getRank() != op.getRhs().getType().getRank() ||
      !getStaticSize(product.k) || dims.getBounds(product.m).min < 1)
    return std::nullopt;

  size_t axes = windows.getWindow().size();
  Shape shape = getShape(windows.getResult());
  AffineExpr groups = getProduct(product.batch, context),
             pixels = getProduct(ArrayRef(shape).take_front(axes + 1), context),
             window =
                 getProduct(ArrayRef(shape).slice(axes + 1, axes), context);
  bool fits =
      grouping
          ? grouping.getPermutation() == ArrayRef<int64_t>{2, 0, 1, 3} &&
                areEqual(ArrayRef(getShape(grouping.getInput())).drop_back(),
                         {product.m, window, groups}) &&
                areEqual(pixels, product.m)
          : areEqual(pixels, groups * product.m) &&
                (product.batch.empty() ||
                 (axes == 1 && areEqual(shape[0], groups) &&
                  op.getRhs().getDefiningOp<UnpackOp>()));
  if (!fits)
    return std::nullopt;
  Taps taps{windows, windows.getWindow().back(), windows.getDilations().back(),
            0, 0};
  taps.depth = product.sizes.k / taps.count;
  taps.rows = product.sizes.m +
              product.sizes.m / dims.getMax(shape[axes]) * taps.getHalo();
  return taps;
}

Product::Product(KernelOp kernel)
    : op(cast<MatmulOp>(kernel.getAnchor())),
      element(getElementTypeOrSelf(op.getLhs())),
      batch(getShape(op.getResult())),
      rhsBits(element.getIntOrFloatBitWidth()) {
  n = batch.pop_back_val();
  m = batch.pop_back_val();
  k = getShape(op.getLhs())[op.getLhsKAxis()];
  Dims dims(kernel);
  sizes = {dims.getMax(m), dims.getMax(n), dims.getMax(k)};
  batches = dims.getMaxElements(batch);
  divisors = {dims.getDivisor(m), dims.getDivisor(n), dims.getDivisor(k)};
  lhsAlongK = isBestAlongK(kernel, op.getLhs(), op.getLhsKAxis());
  Operation *maker = skipViewsAndCasts(op.getLhs()).getDefiningOp();
  computesLhs =
      maker && maker->hasTrait<OpTrait::Elementwise>() && !kernel.getPrologue();
  rhsAtRest = !kernel->getParentOfType<InitOp>() &&
              llvm::all_of(getOperandsRead(kernel, op.getMatrices()), isAtRest);

  for (Operation *next = op->getNextNode(); next; next = next->getNextNode()) {
    auto activation = dyn_cast<ActivationOp>(next);
    if (next->hasTrait<OpTrait::Elementwise>())
      epilogueOps +=
          activation && activation.getKind() != Activation::Relu ? 16 : 1.5;
    for (OpOperand &use : next->getOpOperands())
      groupedColumns = std::max(groupedColumns, countGrouped(use));
  }

  Value rhs = op.getMatrices();
  matrices = op.getChoice() ? std::min(batches, dims.getMax(getShape(rhs)[0]))
                            : batches;
  std::optional<CodeFormat> codes;
  if (auto unpack = rhs.getDefiningOp<UnpackOp>())
    codes = {unpack.getBitsAttr().getInt(),
             static_cast<int64_t>(unpack.getGroupSize().value_or(0)), true};
  else if (auto encoded = rhs.getDefiningOp<EncodedOpInterface>();
           encoded && op.getTransposeRhs())
    codes = encoded.getCodeFormat();
  if (codes)
    std::tie(rhsBits, groupSize, canPackCodes) =
        std::tie(codes->bits, codes->groupSize, codes->canBePacked);
  hasEvenLevels = codes && !codes->hasTable;
  rhsAlongK = codes || isBestAlongK(kernel, rhs, op.getRhsKAxis());
  taps = findTaps(*this, dims);
}

Type Product::getSumType() const { return kernel::getComputeType(element); }

Product Product::whenPacked(MNK fragment) const {
  Product packed = *this;
  if (!element.isF16() || groupSize % fragment.k != 0 || !canPackCodes) {
    packed.rhsBits = element.getIntOrFloatBitWidth();
    packed.groupSize = 0;
  }
  return packed;
}

Rows::Rows(Operation *anchor)
    : op(cast<RowOpInterface>(anchor)), input(op->getOperand(0)),
      axes(op.getRowAxes()) {
  for (auto [axis, size] : llvm::enumerate(getShape(input)))
    (llvm::is_contained(axes, static_cast<int64_t>(axis)) ? row : rest)
        .push_back(size);
  length = getProduct(row, op.getContext());
  count = getProduct(rest, op.getContext());
}

TileLayout::TileLayout(int64_t rows, int64_t maxRows, int64_t depth,
                       int64_t perChunk, bool alongK)
    : alongK(alongK), perChunk(perChunk),
      lines(alongK ? std::min(rows, maxRows) : depth),
      lineChunks((alongK ? depth : rows) / perChunk),
      stride(alongK && lines == 1 ? 0 : lineChunks + 1),
      chunks(stride == 0 ? lineChunks : (alongK ? rows : depth) * stride) {}

Tiling Tiling::get(MatrixScheduleAttr schedule) {
  return {schedule.getFragment(),  schedule.getTile(),
          schedule.getSubgroups(), schedule.getPacked(),
          schedule.getSplitK(),    schedule.getInRegisters(),
          schedule.getHalo()};
}

Tiling Tiling::get(RegisterTileScheduleAttr schedule) {
  return {.tile = schedule.getTile(),
          .workers = schedule.getInvocations(),
          .splitK = schedule.getSplitK(),
          .inHalves = schedule.getInHalves()};
}

std::optional<Tiling> Tiling::get(KernelOp kernel) {
  if (auto matrix =
          dyn_cast_if_present<MatrixScheduleAttr>(kernel.getScheduleAttr()))
    return Tiling::get(matrix);
  if (auto tile = dyn_cast_if_present<RegisterTileScheduleAttr>(
          kernel.getScheduleAttr()))
    return Tiling::get(tile);
  return std::nullopt;
}

Attribute Tiling::getAttr(MLIRContext *context) const {
  if (usesMatrices())
    return MatrixScheduleAttr::get(context, fragment, tile, workers, packed,
                                   splitK, inRegisters, halo);
  return RegisterTileScheduleAttr::get(context, tile, workers, splitK,
                                       inHalves);
}

int64_t Tiling::getInvocations(const Target &target) const {
  return workers.volume() * (usesMatrices() ? target.subgroupSize : 1);
}

int64_t Tiling::getStagedPerChunk(const Product &product) const {
  // A matrix is loaded from the start of a chunk, so one whose rows are shorter
  // leaves the rest of each chunk unused.
  return usesMatrices()
             ? std::min(getElementsPerChunk(product.element), fragment.k)
             : 4 * getTermsPerWord(product);
}

TileLayout Tiling::getLayout(const Product &product, int64_t rows,
                             int64_t maxRows, bool alongK) const {
  // Matrices load in either order. Scalar code wants the words of neighbouring
  // rows side by side.
  if (usesMatrices())
    return {rows, maxRows, tile.k, getStagedPerChunk(product), alongK};
  return {rows, maxRows, tile.k / getTermsPerWord(product), 4, false};
}

TileLayout Tiling::getLhsLayout(const Product &product) const {
  int64_t more = halo && product.taps ? product.taps->getHalo() : 0;
  return getLayout(product, tile.m + more, product.sizes.m + more,
                   halo || product.lhsAlongK);
}

TileLayout Tiling::getRhsLayout(const Product &product) const {
  return getLayout(product, tile.n, product.sizes.n, product.rhsAlongK);
}

int64_t Tiling::getStageChunks(const Product &product) const {
  return getLhsLayout(product).chunks +
         (packed ? 0 : getRhsLayout(product).chunks);
}

int64_t Tiling::getStageCount(const Product &product,
                              const Target &target) const {
  bool fitsTwice =
      2 * getStageChunks(product) * kChunkBytes <= target.sharedMemoryBytes;
  return fitsTwice && product.sizes.k > tile.k * splitK * countTaps(product)
             ? 2
             : 1;
}

bool Tiling::splitsBetweenRuns(const Product &product,
                               const Target &target) const {
  Product whenPacked = product.whenPacked(fragment);
  if (!packed || inRegisters || !product.batch.empty() ||
      whenPacked.groupSize != product.groupSize)
    return false;
  int64_t depth = Packing(fragment, product.rhsBits, target).runDepth;
  return product.sizes.k %
             (splitK *
              std::lcm(depth, std::max<int64_t>(product.groupSize, 1))) ==
         0;
}

int64_t Tiling::getSlabChunks(int64_t columns) const {
  return fragment.m * (columns * fragment.n / 4 + 1);
}

std::optional<SumRuns> SumRuns::find(KernelOp kernel, const Tiling &tiling,
                                     const Product &product,
                                     const Target &target) {
  std::optional<LaneLayout> layout =
      tiling.inRegisters
          ? LaneLayout::ofSums(tiling.fragment, product.element, target)
          : std::nullopt;
  if (!layout)
    return std::nullopt;
  int64_t own = std::ssize(layout->getColumns(tiling.fragment.n));
  int64_t width = getVectorWidth(own * tiling.getShare().n,
                                 std::max(own, getResultsPerChunk(kernel)));
  if (width > kEpilogueColumns || width < product.groupedColumns)
    return std::nullopt;
  return SumRuns{*layout, width, width / own * tiling.fragment.n};
}

} // namespace mlir::pumice
