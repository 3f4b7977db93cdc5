#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_CHANNELSLASTPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

static int64_t getRank(Value tensor) { return std::ssize(getShape(tensor)); }

/// Where `axis` lies once channels are last.
static int64_t movedAxis(int64_t axis, int64_t rank) {
  return axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1;
}

static SmallVector<int64_t> moveChannels(ArrayRef<int64_t> perAxis) {
  SmallVector<int64_t> moved(perAxis);
  std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  return moved;
}

static SmallVector<int64_t> moveAxes(ArrayRef<int64_t> axes, int64_t rank) {
  auto moved = llvm::map_to_vector(
      axes, [&](int64_t axis) { return movedAxis(axis, rank); });
  llvm::sort(moved);
  return moved;
}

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
    auto isConverted = [&](Value operand) { return twins.contains(operand); };
    if (auto conv = dyn_cast<ConvOp>(op))
      return convertConv(conv);
    if (auto pool = dyn_cast<PoolOp>(op)) {
      if (!pool.getChannelsLast())
        cast<PoolOp>(convert(pool)).setChannelsLast(true);
      return;
    }
    if (auto norm = dyn_cast<NormOp>(op); norm && convertGroupNorm(norm))
      return;
    if (op->hasTrait<OpTrait::Elementwise>() && convertRegrouped(op))
      return;
    if (isa<ViewOpInterface>(op) && isImage(op->getResult(0))) {
      GraphBuilder b(op->getNextNode());
      b.setLoc(op->getLoc());
      Value twin = getTwin(b, op->getResult(0));
      twins[op->getResult(0)] = twin;
      return;
    }
    if (llvm::none_of(op->getOperands(), isConverted))
      return;
    if (op->hasTrait<OpTrait::Elementwise>()) {
      convert(op);
    } else if (auto concat = dyn_cast<ConcatOp>(op)) {
      cast<ConcatOp>(convert(concat))
          .setAxis(movedAxis(concat.getAxisAttr().getInt(), getRank(concat)));
    } else if (auto pad = dyn_cast<PadOp>(op)) {
      auto twin = cast<PadOp>(convert(pad));
      twin.setLow(moveChannels(pad.getLow()));
      twin.setHigh(moveChannels(pad.getHigh()));
    } else if (auto slice = dyn_cast<SliceOp>(op)) {
      auto twin = cast<SliceOp>(convert(slice));
      twin.setStarts(moveChannels(slice.getStarts()));
      twin.setSteps(moveChannels(slice.getSteps()));
    } else if (auto gather = dyn_cast<GatherOp>(op)) {
      cast<GatherOp>(convert(gather))
          .setAxis(movedAxis(gather.getAxisAttr().getInt(), getRank(gather)));
    } else if (auto norm = dyn_cast<NormOp>(op)) {
      cast<NormOp>(convert(norm))
          .setAxes(moveAxes(norm.getAxes(), getRank(norm)));
    } else if (auto softmax = dyn_cast<SoftmaxOp>(op)) {
      cast<SoftmaxOp>(convert(softmax))
          .setAxis(movedAxis(softmax.getAxisAttr().getInt(), getRank(softmax)));
    } else if (auto reduction = dyn_cast<ReduceOp>(op)) {
      convertReduction(reduction);
    }
  }

private:
  /// Tokens can look like an image too, so this demands a convolution nearby.
  bool isImage(Value view) {
    Value source = findChannelsTogether(view);
    return source && (imageMakers.contains(view.getDefiningOp()) ||
                      source.getDefiningOp<ConvOp>());
  }

  Value getTwin(GraphBuilder &b, Value tensor) {
    Value twin = twins.lookup(tensor);
    return twin ? twin : b.moveAxis(tensor, 1, getRank(tensor) - 1);
  }

  /// Builds the twin of `original`, which stays in place without users.
  Operation *convert(Operation *original, ValueRange operands = {}) {
    GraphBuilder b(original);
    SmallVector<Value> moved = operands;
    if (moved.empty())
      for (Value operand : original->getOperands())
        moved.push_back(getTwin(b, operand));
    Operation *twin = b.clone(*original);
    twin->setOperands(moved);

    Value result = original->getResult(0);
    Shape shape = getShape(result);
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    twin->getResult(0).setType(
        getTensorType(shape, getElementTypeOrSelf(result)));
    result.replaceAllUsesWith(moveBack(b, twin->getResult(0)));
    return twin;
  }

  Value moveBack(GraphBuilder &b, Value twin) {
    Value back = b.moveAxis(twin, getRank(twin) - 1, 1);
    twins[back] = twin;
    return back;
  }

  /// Converts only if the kept axes stay in order, as in global pooling.
  void convertReduction(ReduceOp op) {
    int64_t rank = getRank(op.getInput());
    auto isReduced = [&](int64_t axis) {
      return llvm::is_contained(op.getAxes(), axis);
    };
    if (!isReduced(1) && !llvm::all_of(llvm::seq<int64_t>(2, rank), isReduced))
      return;
    op.setAxes(moveAxes(op.getAxes(), rank));
    op.getInputMutable().assign(twins[op.getInput()]);
  }

  /// The converted image that `tensor` is, but for reshapes; null if none.
  Value findImage(Value tensor) {
    while (!twins.contains(tensor)) {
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
    Value twin = twins[image];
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
      operand.set(getTwin(b, b.reshape(image ? image : operand.get(), shape)));
    }
    twin->getResult(0).setType(withElement(
        twin->getOperand(0).getType(), getElementTypeOrSelf(op->getResult(0))));
    b.setInsertionPoint(op);
    replaceByImage(b, op, twin->getResult(0));
    return true;
  }

  void replaceByImage(GraphBuilder &b, Operation *op, Value twin) {
    Value image = moveBack(b, twin),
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
    bool wasConverted = twins.contains(input);
    auto channels =
        static_cast<uint64_t>(conv.getWeights().getType().getDimSize(1));
    bool isPadded =
        !wasConverted && conv.getGroups() == 1 && channels > 2 && channels < 8;
    int64_t multiple =
        isPadded ? static_cast<int64_t>(llvm::PowerOf2Ceil(channels)) : 1;
    weights = b.padToMultiple(getTwin(b, weights), last, multiple);

    b.setLoc(input.getLoc());
    input = b.padToMultiple(getTwin(b, input), last, multiple);
    // A convolution reads its input many times: rearrange it only once.
    if (!wasConverted && channels * conv.getGroups() > 1 &&
        isa_and_present<TransposeOp, PadOp>(input.getDefiningOp()))
      input = MaterializeOp::create(b, input);
    cast<ConvOp>(convert(conv, operands)).setChannelsLast(true);
  }

  DenseSet<Operation *> imageMakers;
  DenseMap<Value, Value> twins;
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
