// Walks back from a tensor to the bytes that it was dequantized from, and then
// forward again, doing each op to the bytes, the zero point and the scale.

#include "Codes.h"

#include "mlir/IR/Matchers.h"

namespace mlir::pumice {

/// What flipping the top bit of an unsigned byte takes from its value.
constexpr int64_t kUnsignedOffset = 128;

static Value getInteger(GraphBuilder &b, int64_t value, unsigned bits,
                        ArrayRef<AffineExpr> shape) {
  auto scalar =
      DenseElementsAttr::get(RankedTensorType::get({}, b.getIntegerType(bits)),
                             APInt(bits, value, /*isSigned=*/bits > 1));
  return b.broadcast(arith::ConstantOp::create(b, scalar), shape);
}

Value repeatOn(GraphBuilder &b, Operation *op, Value operand) {
  Operation *copy = b.clone(*op);
  copy->setOperand(0, operand);
  Value result = copy->getResult(0);
  result.setType(withElement(result.getType(), getElementTypeOrSelf(operand)));
  return result;
}

static bool varies(Value parameter, int64_t rank, int64_t axis) {
  Shape shape = parameter ? getShape(parameter) : Shape();
  int64_t own = axis - rank + std::ssize(shape);
  return own >= 0 && shape[own] != 1;
}

bool Codes::isUniformAlong(int64_t axis) const {
  int64_t rank = std::ssize(getShape(bytes));
  return !varies(zero, rank, axis) && !varies(scale, rank, axis);
}

/// Moves a zero point or a scale through a view of the tensor that it is for.
static Value moveThrough(GraphBuilder &b, ViewOpInterface view,
                         Value parameter) {
  if (!parameter || isa<BroadcastOp>(view))
    return parameter;
  Shape shape = getShape(parameter);
  if (b.product(shape) == 1)
    return b.reshape(parameter, {});

  IndexSpace space{Dims(view)};
  Shape result = getShape(view->getResult(0));
  Indices anywhere;
  for (AffineExpr size : result)
    anywhere.push_back(space.getVariable({}, space.getDims().getMax(size)));
  auto locate = [&](ArrayRef<Index> index) {
    return broadcastIndex(view.getSourceIndex(space, index), shape);
  };
  Value moved =
      repeatOn(b, view, b.broadcast(parameter, getShape(view->getOperand(0))));
  for (auto [axis, size] : llvm::enumerate(result)) {
    Indices first = anywhere;
    first[axis] = 0;
    if (space.getDims().getBounds(size).min > 0 &&
        locate(first) == locate(anywhere))
      moved = b.slice(moved, axis, 0, 1);
  }
  return moved;
}

/// A zero point or a scale, without the repeats that broadcasts made in it.
static Value readParameter(GraphBuilder &b, Value tensor) {
  SmallVector<ViewOpInterface> views;
  for (; auto view = tensor.getDefiningOp<ViewOpInterface>();
       tensor = view->getOperand(0))
    views.push_back(view);
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return arith::ConstantOp::create(
        b, splat.resizeSplat(splat.getType().clone(ArrayRef<int64_t>())));
  for (ViewOpInterface view : llvm::reverse(views))
    tensor = moveThrough(b, view, tensor);
  return tensor;
}

static bool readsBytes(Operation *op) {
  return isa_and_present<arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp,
                         arith::UIToFPOp>(op) &&
         getElementTypeOrSelf(op->getOperand(0)).isInteger(8);
}

static bool isUnsigned(Operation *cast) {
  return isa<arith::ExtUIOp, arith::UIToFPOp>(cast);
}

/// Whether a zero point fits the codes' own type, so that it can pad them.
static bool fitsInByte(Value zero, bool areUnsigned) {
  zero = skipViewsAndCasts(zero);
  if (DenseIntElementsAttr values; matchPattern(zero, m_Constant(&values)))
    return llvm::all_of(values, [&](const APInt &value) {
      return areUnsigned ? value.isIntN(8) : value.isSignedIntN(8);
    });
  Operation *cast = zero.getDefiningOp();
  return readsBytes(cast) && isUnsigned(cast) == areUnsigned;
}

/// Shifts unsigned `bytes`, and their zero point, into the signed range.
static Codes makeSigned(GraphBuilder &b, Value bytes, Value zero,
                        bool areUnsigned) {
  if (areUnsigned) {
    bytes = arith::XOrIOp::create(
        b, bytes, getInteger(b, -kUnsignedOffset, 8, getShape(bytes)));
    zero = zero ? zero : getInteger(b, 0, 32, {});
    zero = b.createOrFold<arith::SubIOp>(
        zero, getInteger(b, kUnsignedOffset, 32, getShape(zero)));
  }
  return {bytes, zero && matchPattern(zero, m_Zero()) ? Value() : zero, {}};
}

static std::optional<Codes> matchWeights(GraphBuilder &b, DequantizeOp op) {
  ArrayRef<int64_t> shape = op.getType().getShape();
  Value zero = op.getZeroPoints();
  if (op.getBits() != 8 || op.getGroupSizeAttr().getInt() < shape[1] ||
      shape[1] == 0 || (zero && !getElementTypeOrSelf(zero).isInteger()))
    return std::nullopt;
  auto getColumn = [&](Value row) {
    return b.reshape(b.slice(row, 1, 0, shape[0]),
                     {b.size(shape[0]), b.size(1)});
  };
  zero = zero ? getColumn(arith::ExtUIOp::create(
                    b, withElement(zero.getType(), b.getI32Type()), zero))
              : getInteger(b, kUnsignedOffset, 32, {});
  Codes codes = makeSigned(b, op.getWeights(), zero, /*areUnsigned=*/true);
  codes.scale = b.cast(getColumn(op.getScales()), b.getF32Type());
  return codes;
}

/// The codes that `op` reads, if dequantizing starts there.
static std::optional<Codes> matchSource(GraphBuilder &b, Operation *op) {
  if (auto weights = dyn_cast_if_present<DequantizeOp>(op))
    return matchWeights(b, weights);
  Value zero;
  if (auto centred = dyn_cast_if_present<arith::SubIOp>(op)) {
    zero = centred.getRhs();
    op = centred.getLhs().getDefiningOp();
  }
  if (!readsBytes(op) || (zero && !(getElementTypeOrSelf(zero).isInteger(32) &&
                                    fitsInByte(zero, isUnsigned(op)))))
    return std::nullopt;
  return makeSigned(b, op->getOperand(0), zero ? readParameter(b, zero) : zero,
                    isUnsigned(op));
}

/// The operand of `op` that may lead to codes, if they can pass through it.
static OpOperand *findPath(Operation *op) {
  if (!op || readsBytes(op))
    return nullptr;
  if (isa<arith::MulFOp>(op)) {
    bool isFirst =
        isa_and_present<arith::SIToFPOp, arith::UIToFPOp, arith::MulFOp>(
            skipViewsAndCasts(op->getOperand(0)).getDefiningOp());
    return &op->getOpOperand(isFirst ? 0 : 1);
  }
  auto pad = dyn_cast<PadOp>(op);
  bool passes = pad ? !pad.getValue() || pad.getValueAttr() ==
                                             Builder(op).getZeroAttr(
                                                 pad.getType().getElementType())
                    : isa<ViewOpInterface, MaterializeOp, arith::ExtFOp,
                          arith::TruncFOp, arith::SIToFPOp>(op);
  return passes ? &op->getOpOperand(0) : nullptr;
}

/// Pads the codes with their zero point, which is the code that stands for 0.
static LogicalResult pad(GraphBuilder &b, PadOp op, Codes &codes) {
  for (int64_t axis : llvm::seq(op.getType().getRank()))
    if (op.getLow()[axis] + op.getHigh()[axis] > 0 &&
        !codes.isUniformAlong(axis))
      return failure();
  auto padWith = [&](Value tensor, TypedAttr fill) -> Value {
    return PadOp::create(b, tensor, op.getLow(), op.getHigh(), fill);
  };
  APInt fill(32, 0);
  if (!codes.zero || matchPattern(codes.zero, m_ConstantInt(&fill))) {
    codes.bytes =
        padWith(codes.bytes, IntegerAttr::get(b.getI8Type(), fill.trunc(8)));
    return success();
  }
  Value inside = padWith(getInteger(b, 1, 1, getShape(codes.bytes)), {});
  Value zero = b.broadcast(codes.zero, getShape(inside));
  codes.bytes = arith::SelectOp::create(
      b, inside, padWith(codes.bytes, {}),
      arith::TruncIOp::create(b, withElement(zero.getType(), b.getI8Type()),
                              zero));
  return success();
}

static void multiply(GraphBuilder &b, Value factor, Codes &codes) {
  factor = b.cast(readParameter(b, factor), b.getF32Type());
  if (codes.scale) {
    Shape shape = broadcastShapes(getShape(factor), getShape(codes.scale))
                      .value_or(getShape(codes.bytes));
    factor = arith::MulFOp::create(b, b.broadcast(factor, shape),
                                   b.broadcast(codes.scale, shape));
  }
  codes.scale = factor;
}

/// Does to `codes` what the owner of `use` does to the tensor.
static LogicalResult follow(GraphBuilder &b, OpOperand &use, Codes &codes) {
  Operation *op = use.getOwner();
  if (auto padding = dyn_cast<PadOp>(op))
    return pad(b, padding, codes);
  if (isa<arith::MulFOp>(op))
    multiply(b, op->getOperand(1 - use.getOperandNumber()), codes);
  if (isa<ViewOpInterface, MaterializeOp>(op))
    codes.bytes = repeatOn(b, op, codes.bytes);
  if (auto view = dyn_cast<ViewOpInterface>(op)) {
    codes.zero = moveThrough(b, view, codes.zero);
    codes.scale = moveThrough(b, view, codes.scale);
  }
  return success();
}

std::optional<Codes> Codes::match(GraphBuilder &b, Value tensor) {
  SmallVector<OpOperand *> path;
  for (; OpOperand *use = findPath(tensor.getDefiningOp()); tensor = use->get())
    path.push_back(use);
  std::optional<Codes> codes = matchSource(b, tensor.getDefiningOp());
  for (OpOperand *use : llvm::reverse(path))
    if (!codes || failed(follow(b, *use, *codes)))
      return std::nullopt;
  return codes;
}

Codes Codes::quantizeRows(GraphBuilder &b, Value tensor) {
  // Quantize before reshapes and casts, so that this can fuse with a norm.
  Shape shape = getShape(tensor);
  while (isa_and_present<ReshapeOp, arith::ExtFOp, arith::TruncFOp>(
      tensor.getDefiningOp())) {
    Value earlier = tensor.getDefiningOp()->getOperand(0);
    Shape before = getShape(earlier);
    if (before.empty() || !areEqual(before.back(), shape.back()) ||
        getElementTypeOrSelf(earlier).isF64())
      break;
    tensor = earlier;
  }
  auto op = QuantizeOp::create(
      b, withElement(tensor.getType(), b.getI8Type()),
      getTensorType(ArrayRef(getShape(tensor)).drop_back(), b.getF32Type()),
      tensor);
  Value bytes = b.reshape(op.getCodes(), shape);
  shape.back() = b.size(1);
  return {bytes, {}, b.reshape(op.getScales(), shape)};
}

} // namespace mlir::pumice
