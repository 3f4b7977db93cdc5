// Where the operands of a product are (a - za) * sa and (b - zb) * sb, and only
// the bytes a and b vary along K, each result is
//
//   (sum(a * b) - za * sum(b - zb) - zb * sum(a)) * sa * sb
//
// The first sum is a product of bytes. The second depends on weights alone, and
// the third is needed only if the weights have zero points.

#include "Codes.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_MULTIPLYBYTESPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// The longest sums that fit in i32 whatever the codes are: with zero points,
/// and without.
constexpr int64_t kMaxCentredTerms = INT32_MAX / (255 * 255),
                  kMaxTerms = INT32_MAX / (128 * 128);

static Value swapLastAxes(GraphBuilder &b, Value tensor) {
  Shape shape = getShape(tensor);
  if (shape.size() < 2)
    return tensor;
  return b.moveAxis(tensor, std::ssize(shape) - 1, std::ssize(shape) - 2);
}

/// The sum of each row of `bytes - zero`, as a column.
static Value sumRows(GraphBuilder &b, Value bytes, Value zero) {
  Shape shape = getShape(bytes);
  AffineExpr length = std::exchange(shape.back(), b.size(1));
  Value wide = arith::ExtSIOp::create(
      b, withElement(bytes.getType(), b.getI32Type()), bytes);
  Value sums = b.reshape(
      ReduceOp::create(b, Reduction::Sum, wide, std::ssize(shape) - 1), shape);
  if (!zero)
    return sums;
  auto scalar = RankedTensorType::get({}, b.getI32Type());
  std::optional<int64_t> known = getStaticSize(length);
  Value count =
      known ? Value(arith::ConstantOp::create(
                  b,
                  DenseElementsAttr::get(scalar, static_cast<int32_t>(*known))))
            : SizeOp::create(b, scalar, b.getAttr<SizesAttr>(ArrayRef(length)));
  return arith::SubIOp::create(
      b, sums,
      arith::MulIOp::create(b, b.broadcast(zero, shape),
                            b.broadcast(count, shape)));
}

/// Kernels read bytes along K. If K is not the last axis in memory, that takes
/// a load for each byte, which is better done once.
static Value storeAlongK(GraphBuilder &b, Value bytes) {
  auto transpose = bytes.getDefiningOp<TransposeOp>();
  return transpose && !transpose.keepsLastAxis()
             ? MaterializeOp::create(b, bytes)
             : bytes;
}

/// Both operands have K last.
static Value multiplyCodes(GraphBuilder &b, MatmulOp op, const Codes &lhs,
                           const Codes &rhs) {
  Shape shape = getShape(op.getResult());
  auto down = [&](Value column) { return b.broadcast(column, shape); };
  auto across = [&](Value column) { return down(swapLastAxes(b, column)); };
  // Build these sums before the product, since an op can only join the epilogue
  // of the last anchor that it depends on.
  SmallVector<std::pair<Value, Value>> corrections;
  if (lhs.zero)
    corrections.emplace_back(down(lhs.zero),
                             across(sumRows(b, rhs.bytes, rhs.zero)));
  if (rhs.zero)
    corrections.emplace_back(across(rhs.zero), down(sumRows(b, lhs.bytes, {})));

  Value sums =
      MatmulOp::create(b, getTensorType(shape, b.getI32Type()),
                       storeAlongK(b, lhs.bytes), storeAlongK(b, rhs.bytes),
                       /*transpose_lhs=*/false, /*transpose_rhs=*/true);
  inheritSchedule(op, sums);
  for (auto [zero, total] : corrections)
    sums =
        arith::SubIOp::create(b, sums, arith::MulIOp::create(b, zero, total));
  Type element = op.getType().getElementType();
  if (element.isInteger())
    return sums;

  sums = arith::SIToFPOp::create(b, getTensorType(shape, b.getF32Type()), sums);
  if (lhs.scale)
    sums = arith::MulFOp::create(b, sums, down(lhs.scale));
  if (rhs.scale)
    sums = arith::MulFOp::create(b, sums, across(rhs.scale));
  return b.cast(sums, element);
}

static void multiplyBytes(MatmulOp op) {
  Type element = op.getType().getElementType();
  if (element.isF64() || isKept(op) ||
      getElementTypeOrSelf(op.getLhs()).isInteger(8))
    return;
  // A schedule that was written for floats might not suit bytes.
  if (element.isFloat() && !op.getQuantizeLhs() &&
      op->hasAttr(PumiceDialect::kScheduleAttr))
    return;
  GraphBuilder b(op);
  auto match = [&](Value operand) -> std::optional<Codes> {
    std::optional<Codes> codes = Codes::match(b, operand);
    int64_t last = std::ssize(getShape(operand)) - 1;
    return codes && codes->isUniformAlong(last) ? codes : std::nullopt;
  };
  std::optional<Codes> rhs =
      match(op.getTransposeRhs() ? op.getRhs() : swapLastAxes(b, op.getRhs()));
  if (!rhs)
    return;
  Value rows =
      op.getTransposeLhs() ? swapLastAxes(b, op.getLhs()) : op.getLhs();
  std::optional<Codes> lhs = match(rows);
  if (!lhs && op.getQuantizeLhs())
    lhs = Codes::quantizeRows(b, rows);
  if (!lhs)
    return;
  // A product of integers may wrap, but one of floats may not.
  int64_t terms = Dims(op).getMax(getShape(rows).back());
  if (element.isInteger() ||
      terms <= (lhs->zero || rhs->zero ? kMaxCentredTerms : kMaxTerms))
    replaceWith(op, multiplyCodes(b, op, *lhs, *rhs));
}

/// Gathers codes and dequantizes only those, so the table stays in bytes.
static void gatherBytes(GatherOp op) {
  Type element = op.getType().getElementType();
  if (!element.isFloat() || element.isF64())
    return;
  GraphBuilder b(op);
  std::optional<Codes> table = Codes::match(b, op.getData());
  if (!table)
    return;
  Shape shape = getShape(op.getResult());
  auto gather = [&](Value tensor) -> Value {
    if (getShape(tensor).empty())
      return b.broadcast(tensor, shape);
    return repeatOn(b, op, b.broadcast(tensor, getShape(op.getData())));
  };
  Value steps = arith::ExtSIOp::create(b, getTensorType(shape, b.getI32Type()),
                                       gather(table->bytes));
  if (table->zero)
    steps = arith::SubIOp::create(b, steps, gather(table->zero));
  steps =
      arith::SIToFPOp::create(b, getTensorType(shape, b.getF32Type()), steps);
  if (table->scale)
    steps = arith::MulFOp::create(b, steps, gather(table->scale));
  replaceWith(op, b.cast(steps, element));
}

/// Between a quantizing and a dequantizing with constant parameters, as in a
/// static QDQ pair, only the bytes need be stored.
static void rescaleBytes(arith::MulFOp op) {
  if (!getElementTypeOrSelf(op).isF32() ||
      !op.getLhs().getDefiningOp<arith::SIToFPOp>())
    return;
  GraphBuilder b(op);
  std::optional<Codes> codes = Codes::match(b, op);
  APInt zero(32, 0);
  APFloat scale(0.F);
  if (!codes || !matchPattern(codes->scale, m_ConstantFloat(&scale)) ||
      (codes->zero && !matchPattern(codes->zero, m_ConstantInt(&zero))))
    return;
  auto flipped = codes->bytes.getDefiningOp<arith::XOrIOp>();
  if (isa_and_present<arith::FPToSIOp, arith::FPToUIOp>(
          (flipped ? flipped.getLhs() : codes->bytes).getDefiningOp()))
    replaceWith(op, RescaleOp::create(b, op.getType(), codes->bytes,
                                      b.getIntegerAttr(b.getI32Type(), zero),
                                      b.getFloatAttr(b.getF32Type(), scale)));
}

namespace {
struct MultiplyBytesPass : impl::MultiplyBytesPassBase<MultiplyBytesPass> {
  void runOnOperation() override {
    llvm::for_each(collect<GatherOp>(getOperation()), gatherBytes);
    llvm::for_each(collect<MatmulOp>(getOperation()), multiplyBytes);
    llvm::for_each(collect<arith::MulFOp>(getOperation()), rescaleBytes);
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
