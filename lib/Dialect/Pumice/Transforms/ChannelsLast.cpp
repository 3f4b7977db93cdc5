#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_CHANNELSLASTPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

static int64_t getRank(Value tensor) { return std::ssize(getShape(tensor)); }

namespace {
/// A tensor `[N, channels..., pixels...]` has the twin `[N, pixels...,
/// channels...]`. There are several axes of channels where a model splits them
/// into groups.
struct Layout {
  int64_t channelAxes, pixelAxes;

  /// That of an ordinary image.
  static Layout of(Value image) { return {1, getRank(image) - 2}; }

  /// Where `axis` lies in the twin.
  int64_t move(int64_t axis) const {
    return axis == 0             ? 0
           : axis <= channelAxes ? axis + pixelAxes
                                 : axis - channelAxes;
  }
  SmallVector<int64_t> moveAxes(ArrayRef<int64_t> axes) const {
    auto moved =
        llvm::map_to_vector(axes, [&](int64_t axis) { return move(axis); });
    llvm::sort(moved);
    return moved;
  }
  /// Puts one item for each axis into the twin's order.
  template <typename Range>
  auto reorder(const Range &perAxis) const {
    auto moved = llvm::to_vector(perAxis);
    std::rotate(moved.begin() + 1, moved.end() - pixelAxes, moved.end());
    return moved;
  }
  SmallVector<int64_t> getPermutation() const {
    return reorder(llvm::seq(1 + channelAxes + pixelAxes));
  }

  bool operator==(const Layout &) const = default;
};

struct Twin {
  Value tensor;
  Layout layout;
};
} // namespace

/// If `view` is shaped like an image whose channels are adjacent in the tensor
/// that it views, as after permuting tokens, returns that tensor. Else null.
static Value findChannelsTogether(Value view) {
  constexpr int64_t kFewestChannels = 8;
  auto type = cast<RankedTensorType>(view.getType());
  if (type.getRank() < 3 || type.getRank() > 5 ||
      type.getDimSize(1) < kFewestChannels ||
      !isa<ReshapeOp, TransposeOp>(view.getDefiningOp()))
    return {};
  ViewChain chain(view);
  while (chain.stepBack())
    continue;
  Index position =
      chain.space.linearize(chain.sourceIndex, getShape(chain.source));
  bool together = llvm::is_contained(position.getTerms(),
                                     chain.index[1].getTerms().front());
  return together && !isAtRest(chain.source) ? chain.source : Value();
}

/// The ops whose results reach a convolution or a pool with no product between.
static DenseSet<Operation *> findImageMakers(ArrayRef<Operation *> ops) {
  DenseSet<Operation *> makers;
  for (Operation *op : llvm::reverse(ops))
    if (isa<ConvOp, PoolOp>(op) ||
        (makers.contains(op) && !op->hasTrait<trait::RereadsOperands>()))
      for (Value operand : op->getOperands())
        makers.insert(operand.getDefiningOp());
  return makers;
}

namespace {
/// Walks a function once. An op that it converts is replaced by its twin with
/// channels last and a transpose back, which later conversions look through.
class Converter {
public:
  explicit Converter(ArrayRef<Operation *> ops)
      : imageMakers(findImageMakers(ops)) {}

  void visit(Operation *op) {
    if (auto conv = dyn_cast<ConvOp>(op))
      return convertConv(conv);
    if (auto pool = dyn_cast<PoolOp>(op)) {
      if (!pool.getChannelsLast())
        convert(pool, Layout::of(pool)).setChannelsLast(true);
      return;
    }
    if (auto norm = dyn_cast<NormOp>(op); norm && convertGroupNorm(norm))
      return;
    if (op->hasTrait<OpTrait::Elementwise>() && convertRegrouped(op))
      return;
    if (isa<ViewOpInterface>(op) && isImage(op->getResult(0))) {
      GraphBuilder b(op->getNextNode());
      b.setLoc(op->getLoc());
      Value image = op->getResult(0);
      Twin twin = {getTwin(b, image, Layout::of(image)), Layout::of(image)};
      twins[image] = twin;
      return;
    }
    for (Value operand : op->getOperands())
      if (twins.contains(operand))
        return follow(op, twins[operand].layout);
  }

private:
  /// Converts an op that reads a converted tensor, if that is possible.
  void follow(Operation *op, Layout layout) {
    if (op->hasTrait<OpTrait::Elementwise>())
      convertAny(op, layout);
    TypeSwitch<Operation *>(op)
        .Case<ConcatOp, GatherOp, SoftmaxOp>([&](auto own) {
          convert(own, layout).setAxis(layout.move(own.getAxisAttr().getInt()));
        })
        .Case([&](PadOp pad) {
          PadOp twin = convert(pad, layout);
          twin.setLow(layout.reorder(pad.getLow()));
          twin.setHigh(layout.reorder(pad.getHigh()));
        })
        .Case([&](SliceOp slice) {
          SliceOp twin = convert(slice, layout);
          twin.setStarts(layout.reorder(slice.getStarts()));
          twin.setSteps(layout.reorder(slice.getSteps()));
        })
        .Case([&](NormOp norm) {
          convert(norm, layout).setAxes(layout.moveAxes(norm.getAxes()));
        })
        .Case([&](ReduceOp reduction) { convertReduction(reduction, layout); })
        .Case<ReshapeOp, TransposeOp>(
            [&](Operation *view) { followChannelView(view, layout); });
  }

  /// Tokens can look like an image too, so this demands a convolution nearby.
  bool isImage(Value view) {
    Value source = findChannelsTogether(view);
    return source && (imageMakers.contains(view.getDefiningOp()) ||
                      source.getDefiningOp<ConvOp>());
  }

  bool hasTwin(Value tensor, Layout layout) {
    return twins.contains(tensor) && twins[tensor].layout == layout;
  }

  Value getTwin(GraphBuilder &b, Value tensor, Layout layout) {
    return hasTwin(tensor, layout)
               ? twins[tensor].tensor
               : b.transpose(tensor, layout.getPermutation());
  }

  /// Builds the twin of `original`, which stays in place without users.
  Operation *convertAny(Operation *original, Layout layout,
                        ValueRange operands = {}) {
    GraphBuilder b(original);
    SmallVector<Value> moved = operands;
    if (moved.empty())
      for (Value operand : original->getOperands())
        moved.push_back(getTwin(b, operand, layout));
    Operation *twin = b.clone(*original);
    twin->setOperands(moved);

    Value result = original->getResult(0);
    twin->getResult(0).setType(getTensorType(layout.reorder(getShape(result)),
                                             getElementTypeOrSelf(result)));
    result.replaceAllUsesWith(moveBack(b, {twin->getResult(0), layout}));
    return twin;
  }
  template <typename OpT>
  OpT convert(OpT original, Layout layout, ValueRange operands = {}) {
    return cast<OpT>(convertAny(original, layout, operands));
  }

  Value moveBack(GraphBuilder &b, Twin twin) {
    Value back = b.transpose(
        twin.tensor, invertPermutationVector(twin.layout.getPermutation()));
    twins[back] = twin;
    return back;
  }

  /// A view that only regroups or shuffles channels has a twin too.
  void followChannelView(Operation *view, Layout from) {
    Value input = view->getOperand(0), result = view->getResult(0);
    Shape before = getShape(input), after = getShape(result);
    Layout to = {getRank(result) - 1 - from.pixelAxes, from.pixelAxes};
    auto transpose = dyn_cast<TransposeOp>(view);
    auto staysInPlace = [&](int64_t axis) {
      return (axis > 0 && axis <= from.channelAxes) ||
             transpose.getPermutation()[axis] == axis;
    };
    if (to.channelAxes < 1 || !areEqual(before[0], after[0]) ||
        !areEqual(ArrayRef(before).take_back(from.pixelAxes),
                  ArrayRef(after).take_back(from.pixelAxes)) ||
        (transpose && !llvm::all_of(llvm::seq(getRank(input)), staysInPlace)))
      return;
    GraphBuilder b(view->getNextNode());
    b.setLoc(view->getLoc());
    Value twin = twins[input].tensor;
    twin = transpose
               ? b.transpose(twin, llvm::map_to_vector(
                                       to.reorder(transpose.getPermutation()),
                                       [&](int64_t i) { return to.move(i); }))
               : b.reshape(twin, to.reorder(after));
    twins[result] = {twin, to};
  }

  /// The result has a twin if it keeps the batch, channels and every pixel
  /// axis. It needs none if it loses all channels or, as in global pooling, all
  /// pixels.
  void convertReduction(ReduceOp op, Layout layout) {
    Layout kept = layout;
    for (int64_t axis : op.getAxes())
      if (axis > 0)
        --(axis <= layout.channelAxes ? kept.channelAxes : kept.pixelAxes);
    SmallVector<int64_t> axes = layout.moveAxes(op.getAxes());
    Value input = twins[op.getInput()].tensor;
    if (kept.channelAxes == 0 || kept.pixelAxes == 0) {
      op.setAxes(axes);
      op.getInputMutable().assign(input);
    } else if (kept.pixelAxes == layout.pixelAxes &&
               !llvm::is_contained(axes, 0)) {
      convert(op, kept, input).setAxes(axes);
    }
  }

  /// The converted image that `tensor` is, but for reshapes; null if none.
  Value findImage(Value tensor) {
    while (!hasTwin(tensor, Layout::of(tensor))) {
      auto reshape = tensor.getDefiningOp<ReshapeOp>();
      if (!reshape)
        return {};
      tensor = reshape.getInput();
    }
    return tensor;
  }

  /// Converts a norm whose rows are groups of whole channels; else false.
  bool convertGroupNorm(NormOp op) {
    // Take the earliest image: a reshape into groups can look like one too.
    Value image = findImage(op.getInput());
    while (auto reshape = image ? image.getDefiningOp<ReshapeOp>() : nullptr) {
      Value earlier = findImage(reshape.getInput());
      if (!earlier)
        break;
      image = earlier;
    }
    Shape shape = getShape(op.getInput());
    size_t kept = shape.size() - op.getAxes().size();
    if (!image || kept != 2 || op.getAxes().empty() ||
        op.getAxes().front() != 2)
      return false;
    Shape original = getShape(image);
    int64_t groups = getStaticSize(shape[1]).value_or(0),
            channels = getStaticSize(original[1]).value_or(0);
    if (!areEqual(shape[0], original[0]) || groups == 0 || channels == 0 ||
        channels % groups != 0)
      return false;

    GraphBuilder b(op);
    Value twin = twins[image].tensor;
    Value grouped =
        b.reshape(twin, {shape[0], b.product(ArrayRef(original).drop_front(2)),
                         shape[1], b.size(channels / groups)});
    auto norm = cast<NormOp>(b.clone(*op));
    norm.getInputMutable().assign(grouped);
    norm.getResult().setType(cast<RankedTensorType>(grouped.getType()));
    norm.setAxes(ArrayRef<int64_t>{1, 3});
    replaceByImage(b, op, b.reshape(norm, getShape(twin)));
    return true;
  }

  /// Converts elementwise ops on a group norm's result that is still shaped as
  /// groups, which is where exporters apply its scale and bias.
  bool convertRegrouped(Operation *op) {
    auto found = llvm::find_if(op->getOperands(), [&](Value operand) {
      return regrouped.contains(operand);
    });
    if (found == op->operand_end())
      return false;
    Shape shape = getShape(regrouped[*found]);
    GraphBuilder b(op);
    Operation *twin = b.clone(*op);
    b.setInsertionPoint(twin);
    for (OpOperand &operand : twin->getOpOperands()) {
      Value image = regrouped.lookup(operand.get());
      image = b.reshape(image ? image : operand.get(), shape);
      operand.set(getTwin(b, image, Layout::of(image)));
    }
    twin->getResult(0).setType(withElement(
        twin->getOperand(0).getType(), getElementTypeOrSelf(op->getResult(0))));
    b.setInsertionPoint(op);
    replaceByImage(b, op, twin->getResult(0));
    return true;
  }

  void replaceByImage(GraphBuilder &b, Operation *op, Value twin) {
    Value image = moveBack(b, {twin, Layout::of(twin)}),
          result = b.reshape(image, getShape(op->getResult(0)));
    if (result != image)
      regrouped[result] = image;
    op->getResult(0).replaceAllUsesWith(result);
  }

  void convertConv(ConvOp conv) {
    if (conv.getChannelsLast())
      return;
    GraphBuilder b(conv);
    SmallVector<Value> operands = conv.getOperands();
    Value &input = operands[0], &weights = operands[1];
    int64_t last = getRank(input) - 1;
    Layout layout = Layout::of(input);
    bool wasConverted = hasTwin(input, layout);
    auto channels =
        static_cast<uint64_t>(conv.getWeights().getType().getDimSize(1));
    bool isPadded =
        !wasConverted && conv.getGroups() == 1 && channels > 2 && channels < 8;
    int64_t multiple =
        isPadded ? static_cast<int64_t>(llvm::PowerOf2Ceil(channels)) : 1;
    weights = b.padToMultiple(getTwin(b, weights, layout), last, multiple);

    b.setLoc(input.getLoc());
    input = b.padToMultiple(getTwin(b, input, layout), last, multiple);
    // A convolution reads its input many times: rearrange it only once.
    if (!wasConverted && channels * conv.getGroups() > 1 &&
        isa_and_present<TransposeOp, PadOp>(input.getDefiningOp()))
      input = MaterializeOp::create(b, input);
    convert(conv, layout, operands).setChannelsLast(true);
  }

  DenseSet<Operation *> imageMakers;
  DenseMap<Value, Twin> twins;
  /// The converted image behind a group norm's result, which has another shape.
  DenseMap<Value, Value> regrouped;
};

struct ChannelsLastPass : impl::ChannelsLastPassBase<ChannelsLastPass> {
  void runOnOperation() override {
    SmallVector<Operation *> ops = collect<Operation *>(getOperation());
    Converter converter(ops);
    for (Operation *op : ops)
      converter.visit(op);
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
