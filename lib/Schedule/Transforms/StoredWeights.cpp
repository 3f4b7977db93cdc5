#include "StoredWeights.h"

#include "Moving.h"
#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

namespace mlir::pumice {

/// As `splitOff`, for a tensor that is made from blocks. It reads them where
/// they lie, even if they are to be joined first: each term has a plan of its
/// own at load time, which would otherwise need room for a joined copy.
static Value splitOffInOneKernel(KernelOp kernel, Value tensor) {
  Value argument = splitOff(kernel, tensor);
  if (auto init = kernel.getInputs().back().getDefiningOp<InitOp>()) {
    SmallVector<KernelOp> steps = collect<KernelOp>(init);
    if (steps.size() == 2 && !steps.front().getAnchor() &&
        steps.front()->hasOneUse() && !steps.front().getOverwritten(0))
      inlineIntoReader(steps.front());
  }
  return argument;
}

/// Reorders `[..., groups, N]` as `pumice.unpack` describes for `by_lane`.
static Value arrangeByLane(GraphBuilder &b, Value numbers, int64_t width,
                           const LaneScales &scales) {
  Shape shape = getShape(numbers);
  numbers = b.padToMultiple(numbers, shape.size() - 2, scales.groups);
  AffineExpr columns = shape.pop_back_val().floorDiv(width),
             loads = shape.pop_back_val().ceilDiv(scales.groups);
  // A column's place in its fragment gets an axis for each of its bits.
  Shape apart = {b.product(shape), loads, b.size(scales.groups), columns};
  SmallVector<int64_t> ofSet = {0, 3, 1}, ofLoad = {2};
  for (int64_t step = width / 2; step > 0; step /= 2) {
    (scales.layout.getColumnMasks().contains(step) ? ofSet : ofLoad)
        .push_back(std::ssize(apart));
    apart.push_back(b.size(2));
  }
  ofSet.append(ofLoad);
  shape.append({columns, loads, b.size(width / std::ssize(scales.columns)),
                b.size(scales.countPerLoad())});
  return b.reshape(b.transpose(b.reshape(numbers, apart), ofSet), shape);
}

UnpackOp packRhs(KernelOp kernel, const Tiling &tiling, const Target &target) {
  MNK fragment = tiling.fragment;
  Product product = Product(kernel).whenPacked(fragment);
  MatmulOp op = product.op;
  GraphBuilder b(op);
  Packing packing(fragment, product.rhsBits, target);
  std::optional<LaneScales> byLane = LaneScales::find(
      fragment, packing, product.groupSize, product.element, target);
  Value rhs = op.getMatrices();
  int64_t rank = std::ssize(getShape(rhs));
  auto encoded = rhs.getDefiningOp<EncodedOpInterface>();
  auto store = [&](Value tensor) {
    return isa_and_present<DecodeOp>(encoded.getOperation())
               ? splitOffInOneKernel(kernel, tensor)
               : splitOff(kernel, tensor);
  };
  // As f16, padded to whole fragments.
  auto prepare = [&](Term term) -> Value {
    Value numbers = product.groupSize != 0 ? encoded.extract(b, term) : Value();
    if (!numbers)
      return {};
    Type half = b.getF16Type();
    numbers = getElementTypeOrSelf(numbers).isInteger()
                  ? arith::UIToFPOp::create(
                        b, withElement(numbers.getType(), half), numbers)
                  : b.cast(numbers, half);
    numbers = b.padToMultiple(numbers, rank - 1, fragment.n);
    return store(byLane ? arrangeByLane(b, numbers, fragment.n, *byLane)
                        : numbers);
  };
  Value scales = prepare(Term::Scales), zeroPoints = prepare(Term::ZeroPoints),
        offsets = prepare(Term::Offsets);
  if (scales)
    rhs = encoded.extract(b, Term::Codes);
  if (op.getTransposeRhs())
    rhs = b.moveAxis(rhs, rank - 1, rank - 2);

  Shape shape = getShape(rhs);
  shape.pop_back_n(2);
  shape.push_back(product.n.ceilDiv(fragment.n));
  shape.append(getShape(packing.getShape(llvm::divideCeilSigned(
                            product.sizes.k, packing.runDepth)),
                        b.getContext()));
  Value words =
      PackOp::create(b, getTensorType(shape, b.getI32Type()), rhs,
                     ArrayRef{fragment.k, fragment.n}, product.rhsBits);
  auto packed = UnpackOp::create(
      b, rhs.getType(), words, scales, zeroPoints, offsets, product.rhsBits,
      scales ? b.getI64IntegerAttr(product.groupSize) : nullptr,
      byLane.has_value());
  rhs = packed;
  if (GatherOp choice = op.getChoice())
    rhs = GatherOp::create(
        b,
        getTensorType({getShape(op.getRhs()).front(), product.k, product.n},
                      product.element),
        packed, choice.getIndices(), choice.getAxis(), choice.getSkips());
  op.getRhsMutable().assign(rhs);
  op.setTransposeRhs(false);
  store(words);
  prune(kernel);
  return packed;
}

void separatePlanes(DecodeOp op, const Target &target) {
  auto kernel = op->getParentOfType<KernelOp>();
  if (!kernel || kernel->getParentOfType<InitOp>())
    return;
  ArrayRef<int64_t> sizes = op.getEncoding().getFormat().planes;
  Value blocks = op.getPlanes().front();
  SmallVector<Value> sources = getOperandsRead(kernel, blocks);
  size_t buffers = kernel.getNumOperands() + kernel.getNumResults() +
                   countReservedAddresses(kernel) + sizes.size() - 1;
  if (op.getPlanes().size() == sizes.size() || sources.size() != 1 ||
      !isAtRest(sources.front()) || !blocks.hasOneUse() ||
      buffers * kAddressBytes > target.pushConstantBytes)
    return;
  GraphBuilder b(op);
  SmallVector<Value> planes;
  int64_t start = 0;
  for (int64_t size : sizes)
    planes.push_back(splitOffInOneKernel(
        kernel, b.slice(blocks, getShape(blocks).size() - 1,
                        std::exchange(start, start + size), size)));
  op.getPlanesMutable().assign(planes);
  prune(kernel);
}

} // namespace mlir::pumice
