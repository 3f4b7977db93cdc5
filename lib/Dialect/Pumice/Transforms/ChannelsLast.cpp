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

namespace {
/// Walks a function once. An op that it converts is replaced by its twin with
/// channels last and a transpose back, which later conversions look through.
class Converter {
public:
  void visit(Operation *op) {
    auto isConverted = [&](Value operand) { return twins.contains(operand); };
    if (auto conv = dyn_cast<ConvOp>(op))
      return convertConv(conv);
    if (auto pool = dyn_cast<PoolOp>(op)) {
      if (!pool.getChannelsLast())
        cast<PoolOp>(convert(pool)).setChannelsLast(true);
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
    }
  }

private:
  Value getTwin(GraphBuilder &b, Value tensor) {
    Value twin = twins.lookup(tensor);
    return twin ? twin : b.moveAxis(tensor, 1, getRank(tensor) - 1);
  }

  /// Leaves `original` in place, without users.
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
    Value back = b.moveAxis(twin->getResult(0), getRank(result) - 1, 1);
    twins[back] = twin->getResult(0);
    result.replaceAllUsesWith(back);
    return twin;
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

  DenseMap<Value, Value> twins;
};

struct ChannelsLastPass : impl::ChannelsLastPassBase<ChannelsLastPass> {
  void runOnOperation() override {
    Converter converter;
    for (Operation *op : collect<Operation *>(getOperation()))
      converter.visit(op);
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
