// Along one axis, doubling [a, b, c] and sliding the taps [p, q, r] over it:
//
//   a a b b c c
//   p q r        = (p + q) a + r b      phase 0
//     p q r      = p a + (q + r) b      phase 1
//
// So each phase is a shorter window over the original. One convolution computes
// the phases as channels of their own, and views interleave them.

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_FOLDUPSAMPLINGPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

namespace {
struct Upsampling {
  Value source;
  /// How often each pixel repeats along each spatial axis.
  SmallVector<int64_t> factors;
};
} // namespace

/// Recognises nearest upsampling by the indices that the views compute, however
/// they are spelled. Of several matches, it takes the smallest source image.
static std::optional<Upsampling> matchUpsampling(Value tensor) {
  constexpr int64_t kMaxFactor = 8;
  Shape large = getShape(tensor);
  std::optional<Upsampling> found;
  for (ViewChain chain(tensor); chain.stepBack();) {
    Shape small = getShape(chain.source);
    SmallVector<int64_t> factors;
    for (size_t axis = 0; axis < large.size() && small.size() == large.size();
         ++axis)
      for (int64_t factor = 1; factor <= (axis < 2 ? 1 : kMaxFactor); ++factor)
        if (areEqual(small[axis] * factor, large[axis]) &&
            chain.sourceIndex[axis] == chain.index[axis] / factor) {
          factors.push_back(factor);
          break;
        }
    if (factors.size() == large.size())
      found = {chain.source, llvm::to_vector(llvm::drop_begin(factors, 2))};
  }
  return found;
}

static int64_t countTaps(int64_t taps, int64_t factor) {
  return llvm::divideCeilSigned(taps - 1, factor) + 1;
}

/// Turns one axis of `weights` into two: the shorter window, and the phase.
static Value addTaps(GraphBuilder &b, Value weights, size_t axis,
                     int64_t factor) {
  int64_t size = cast<ShapedType>(weights.getType()).getDimSize(axis),
          taps = countTaps(size, factor);
  SmallVector<int64_t> low(getShape(weights).size(), 0), high = low;
  low[axis] = factor - 1;
  high[axis] = taps * factor - size;
  Value padded = b.createOrFold<PadOp>(weights, low, high);
  Value sums = b.slice(padded, axis, 0, taps * factor);
  for (int64_t i = 1; i < factor; ++i)
    sums =
        arith::AddFOp::create(b, sums, b.slice(padded, axis, i, taps * factor));
  return b.slice(b.splitAxis(sums, axis, taps), axis + 1, factor - 1, factor,
                 -1);
}

static void fold(ConvOp op, const Upsampling &upsampling) {
  GraphBuilder b(op);
  SlidingWindow window = op.getSlidingWindow();
  ArrayRef<int64_t> factors = upsampling.factors;
  auto axes = std::ssize(factors);

  // [Cout, Cin, tap, phase, tap, phase] becomes [phases * Cout, Cin, tap, tap].
  Value weights = op.getWeights();
  SmallVector<int64_t> order, starts = {0, 0};
  for (int64_t i = 0; i < axes; ++i) {
    weights = addTaps(b, weights, 2 + 2 * i, factors[i]);
    order.push_back(3 + 2 * i);
    int64_t taps = countTaps(window.sizes[i], factors[i]),
            low = llvm::divideCeilSigned(window.low[i], factors[i]);
    starts.push_back(low * factors[i] - window.low[i]);
    window.high[i] = taps + llvm::divideFloorSigned(
                                window.high[i] - window.sizes[i], factors[i]);
    window.low[i] = low;
    window.sizes[i] = taps;
  }
  order.append({0, 1});
  for (int64_t i = 0; i < axes; ++i)
    order.push_back(2 + 2 * i);
  Shape result = getShape(op.getResult()), source = getShape(upsampling.source);
  Shape phases = getShape(factors, b.getContext());
  phases.push_back(result[1]);
  Shape shape = {b.product(phases), source[1]};
  shape.append(getShape(window.sizes, b.getContext()));
  SmallVector<Value> operands = {upsampling.source,
                                 b.reshape(b.transpose(weights, order), shape)};
  if (Value bias = op.getBias())
    operands.push_back(b.reshape(b.broadcast(bias, phases), shape.front()));

  auto small = cast<ConvOp>(b.clone(*op));
  small->setOperands(operands);
  small.setPadding(
      llvm::to_vector(llvm::concat<int64_t>(window.low, window.high)));
  Shape positions = window.getPositions(ArrayRef(source).drop_front(2));
  shape = {result[0], shape.front()};
  shape.append(positions);
  small.getResult().setType(
      getTensorType(shape, op.getType().getElementType()));

  // [N, phase, phase, Cout, H, W] becomes [N, Cout, H * phases, W * phases].
  shape = {result[0]};
  shape.append(phases);
  shape.append(positions);
  Shape large = {result[0], result[1]};
  order = {0, 1 + axes};
  for (int64_t i = 0; i < axes; ++i) {
    order.append({2 + axes + i, 1 + i});
    large.push_back(positions[i] * factors[i]);
  }
  Value whole = b.reshape(b.transpose(b.reshape(small, shape), order), large);
  replaceWith(op, SliceOp::create(b, op.getType(), whole, starts,
                                  SmallVector<int64_t>(starts.size(), 1)));
}

namespace {
struct FoldUpsamplingPass : impl::FoldUpsamplingPassBase<FoldUpsamplingPass> {
  void runOnOperation() override {
    for (ConvOp op : collect<ConvOp>(getOperation())) {
      SlidingWindow window = op.getSlidingWindow();
      auto isOne = [](int64_t step) { return step == 1; };
      if (op.getChannelsLast() || op.getGroups() != 1 ||
          !getElementTypeOrSelf(op.getWeights()).isFloat() ||
          !llvm::all_of(llvm::concat<int64_t>(window.strides, window.dilations),
                        isOne))
        continue;
      std::optional<Upsampling> upsampling = matchUpsampling(op.getInput());
      if (upsampling &&
          llvm::any_of(llvm::zip(window.sizes, upsampling->factors),
                       [](auto axis) {
                         auto [taps, factor] = axis;
                         return countTaps(taps, factor) < taps;
                       }))
        fold(op, *upsampling);
    }
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
