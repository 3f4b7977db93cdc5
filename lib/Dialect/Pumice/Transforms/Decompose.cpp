#include "Codes.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// The type in which a layer's sums meet its bias.
static Type getSumType(Value result, Value bias) {
  return getElementTypeOrSelf(
      bias && getElementTypeOrSelf(bias).isF32() ? bias : result);
}

/// Adds a bias over the last axis of `sums`, if there is one.
static Value addBias(GraphBuilder &b, Value sums, Value bias) {
  if (!bias)
    return sums;
  return arith::AddFOp::create(
      b, sums,
      b.broadcast(b.cast(bias, getElementTypeOrSelf(sums)), getShape(sums)));
}

static Value multiply(GraphBuilder &b, Operation *layer, Value lhs, Value rhs,
                      ArrayRef<AffineExpr> shape, Type element,
                      bool transposeRhs) {
  Value sums = MatmulOp::create(b, getTensorType(shape, element), lhs, rhs,
                                /*transpose_lhs=*/false, transposeRhs,
                                layer->hasAttr("accumulate_f16"),
                                layer->hasAttr("quantize_input"));
  inheritSchedule(layer, sums);
  return sums;
}

static Value decompose(GraphBuilder &b, DenseOp op) {
  Value bias = op.getBias();
  Value sums =
      multiply(b, op, op.getInput(), op.getWeights(), getShape(op.getResult()),
               getSumType(op, bias), /*transposeRhs=*/false);
  if (Shape shape = bias ? getShape(bias) : Shape(); shape.size() > 1) {
    shape.insert(shape.end() - 1, b.size(1));
    bias = b.reshape(bias, shape);
  }
  sums = addBias(b, sums, bias);
  if (std::optional<Activation> activation = op.getActivation())
    return ActivationOp::create(b, *activation, sums);
  return sums;
}

static Value decompose(GraphBuilder &b, QuantizedLinearOp op) {
  Shape input = getShape(op.getInput()), result = getShape(op.getResult());
  AffineExpr m = b.product(ArrayRef(input).drop_back()), n = result.back(),
             k = input.back();
  Value weights = DequantizeOp::create(
      b, getTensorType({n, k}, getElementTypeOrSelf(op.getInput())),
      op.getWeights(), op.getScales(), op.getZeroPoints(),
      op.getGroupSizeAttr(), op.getBitsAttr(), op.getLevelsAttr());
  Value sums =
      multiply(b, op, b.reshape(op.getInput(), {m, k}), weights, {m, n},
               getSumType(op, op.getBias()), /*transposeRhs=*/true);
  return addBias(b, sums, op.getBias());
}

/// Pads `input`, and gives its windows as `[N, H', W', kH, kW, C]`.
static Value getWindows(GraphBuilder &b, Value input,
                        const SlidingWindow &window, TypedAttr fill = {}) {
  auto onSpatialAxes = [](ArrayRef<int64_t> amounts) {
    SmallVector<int64_t> all = {0};
    llvm::append_range(all, amounts);
    all.push_back(0);
    return all;
  };
  Value padded = b.createOrFold<PadOp>(input, onSpatialAxes(window.low),
                                       onSpatialAxes(window.high), fill);
  return WindowsOp::create(b, padded, window);
}

/// Reduces the axes between a window's place and the channels.
static Value reduceWindows(GraphBuilder &b, Reduction kind, Value windows,
                           int64_t spatialAxes) {
  return ReduceOp::create(
      b, kind, windows,
      llvm::to_vector(
          llvm::seq(1 + spatialAxes, std::ssize(getShape(windows)) - 1)));
}

/// Groups of this many channels, in and out, would leave most of a product's
/// tile empty.
constexpr int64_t kNarrowGroup = 8;

static bool hasNarrowGroups(GraphBuilder &b, ConvOp op) {
  ArrayRef<int64_t> weights = op.getWeights().getType().getShape();
  int64_t groups = op.getGroupsAttr().getInt(), inputs = weights.back();
  // A schedule that was asked for is that of a product.
  bool isNarrow = inputs > 1 && inputs <= kNarrowGroup &&
                  weights.front() <= kNarrowGroup * groups &&
                  !op->hasAttr(PumiceDialect::kScheduleAttr);
  if (groups == 1 || !isNarrow)
    return groups > 1 && inputs == 1;
  // Only a product keeps bytes as they are, with exact sums.
  return !Codes::match(b, op.getInput()) || !Codes::match(b, op.getWeights());
}

/// Each output channel reads few input channels, or one in a depthwise
/// convolution, which is too little reuse for a product. So this multiplies
/// elementwise, and sums over each window and those channels.
static Value decomposeNarrow(GraphBuilder &b, ConvOp op, Value windows,
                             Type element) {
  Shape shape = getShape(windows), weights = getShape(op.getWeights());
  int64_t spatialAxes = std::ssize(weights) - 2, last = std::ssize(shape) - 1;
  if (weights.back() == 1) {
    weights.pop_back();
  } else {
    windows =
        b.moveAxis(b.splitAxis(windows, last, op.getGroupsAttr().getInt()),
                   last + 1, last);
    shape = getShape(windows);
  }
  Shape copies = shape;
  copies.push_back(b.size(1));
  windows = b.reshape(windows, copies);
  copies.back() = weights.front().floorDiv(op.getGroups());
  shape.back() = weights.front();
  windows = b.reshape(b.broadcast(windows, copies), shape);

  Value taps = b.moveAxis(b.reshape(op.getWeights(), weights), 0,
                          std::ssize(weights) - 1);
  windows = b.cast(windows, element);
  taps = b.broadcast(b.cast(taps, element), shape);
  Value sums = reduceWindows(
      b, Reduction::Sum,
      element.isInteger() ? Value(arith::MulIOp::create(b, windows, taps))
                          : arith::MulFOp::create(b, windows, taps),
      spatialAxes);
  inheritSchedule(op, sums);
  return sums;
}

static Value decompose(GraphBuilder &b, ConvOp op) {
  Value windows = getWindows(b, op.getInput(), op.getSlidingWindow());
  Shape weights = getShape(op.getWeights()), result = getShape(op.getResult());
  Type element = getSumType(op, op.getBias());
  if (hasNarrowGroups(b, op))
    return addBias(b, decomposeNarrow(b, op, windows, element), op.getBias());

  AffineExpr groups = b.size(op.getGroupsAttr().getInt()),
             channels = weights.back();
  AffineExpr taps = b.product(ArrayRef(weights).drop_front().drop_back());
  AffineExpr m = b.product(ArrayRef(result).drop_back());
  AffineExpr n = weights.front().floorDiv(groups), k = taps * channels;
  Value sums;
  if (groups == 1) {
    sums = multiply(b, op, b.reshape(windows, {m, k}),
                    b.reshape(op.getWeights(), {n, k}), {m, n}, element,
                    /*transposeRhs=*/true);
  } else {
    Value grouped =
        b.moveAxis(b.reshape(windows, {m, taps, groups, channels}), 2, 0);
    sums = b.moveAxis(multiply(b, op, b.reshape(grouped, {groups, m, k}),
                               b.reshape(op.getWeights(), {groups, n, k}),
                               {groups, m, n}, element, /*transposeRhs=*/true),
                      0, 1);
  }
  return addBias(b, b.reshape(sums, result), op.getBias());
}

static Value decompose(GraphBuilder &b, PoolOp op) {
  SlidingWindow window = op.getSlidingWindow();
  Type element = op.getType().getElementType();
  auto reduce = [&](Reduction kind, Value input, TypedAttr fill = {}) {
    Value result = reduceWindows(b, kind, getWindows(b, input, window, fill),
                                 op.getType().getRank() - 2);
    inheritSchedule(op, result);
    return result;
  };
  if (op.getKind() == Pooling::Max)
    return reduce(Reduction::Max, op.getInput(),
                  b.getFloatAttr(element, -HUGE_VAL));

  Value mean = reduce(Reduction::Mean, op.getInput());
  auto isZero = [](int64_t amount) { return amount == 0; };
  if (op.getCountPadding() ||
      (llvm::all_of(window.low, isZero) && llvm::all_of(window.high, isZero)))
    return mean;
  // The share of each window that lies inside the input.
  Shape image = getShape(op.getInput());
  image.front() = image.back() = b.size(1);
  Type wide = element.isF64() ? element : b.getF32Type();
  Value share = reduce(Reduction::Mean, b.splat(1, getTensorType(image, wide)));
  return arith::DivFOp::create(b, b.cast(mean, wide),
                               b.broadcast(share, getShape(mean)));
}

namespace {
struct DecomposePass : impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    for (Operation *op : collect<Operation *>(getOperation())) {
      if (isa<ConvOp, PoolOp>(op) && !op->hasAttr("channels_last")) {
        op->emitOpError() << "needs pumice-channels-last to have run";
        return signalPassFailure();
      }
      TypeSwitch<Operation *>(op)
          .Case<DenseOp, QuantizedLinearOp, ConvOp, PoolOp>([](auto layer) {
            GraphBuilder b(layer);
            replaceWith(layer, b.cast(decompose(b, layer),
                                      layer.getType().getElementType()));
          });
    }
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
