// One kernel works on parts of each row, and a second merges what it found. For
// a group norm of an image with channels last:
//
//   [N, pixels, groups, c]             the rows run along `pixels` and `c`
//   [N, parts, part length, groups, c] cut
//   [3, N, parts, groups, c]           moments of each part, read contiguously
//   [3, N, groups]                     merged, and then applied by a map

#include "SplitRows.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

namespace mlir::pumice {

/// A workgroup reduces this many elements in about the time of a dispatch.
constexpr int64_t kElementsPerWorkgroup = 16384;
/// Workgroups enough to occupy any device.
constexpr int64_t kManyWorkgroups = 256;
/// A workgroup needs this many neighbouring elements to use whole cache lines.
constexpr int64_t kLineElements = 32;
/// From this many loads on, wasting most of each cache line costs more than the
/// dispatches that splitting adds.
constexpr int64_t kManyLoads = 1 << 19;

namespace {

/// The rows of one op, and the cut that divides them into parts.
class RowCutter {
public:
  RowCutter(RowOpInterface op, const Dims &dims);

  /// Whether splitting pays, if a workgroup may take `patience` elements alone.
  bool isWorth(int64_t patience) const;
  /// Reshapes the longest run of adjacent row axes to `[parts, partLength]`.
  /// `fill` pads the last part.
  Value cut(GraphBuilder &b, Value tensor, TypedAttr fill) const;
  bool isRagged() const { return dims.getDivisor(length) % partLength != 0; }

  /// In the result of `cut`, the axis within a part. Once that is reduced,
  /// `otherAxes` are the row axes that remain.
  int64_t partAxis = 0;
  SmallVector<int64_t> otherAxes;

private:
  const Dims &dims;
  Shape shape;
  SmallVector<int64_t> axes;
  /// The axes `[first, end)` that are cut, their size, and their stride.
  int64_t first = 0, end = 0;
  AffineExpr length;
  int64_t stride, partLength;
};

} // namespace

RowCutter::RowCutter(RowOpInterface op, const Dims &dims)
    : dims(dims), shape(getShape(op->getOperand(0))), axes(op.getRowAxes()) {
  auto count = [&](int64_t from, int64_t to) {
    return dims.getMaxElements(ArrayRef(shape).slice(from, to - from));
  };
  for (int64_t from : axes) {
    int64_t to = from;
    while (llvm::is_contained(axes, to))
      ++to;
    if (count(from, to) > count(first, end))
      std::tie(first, end) = std::pair(from, to);
  }
  length =
      getProduct(ArrayRef(shape).slice(first, end - first), op.getContext());
  stride = std::max<int64_t>(count(end, std::ssize(shape)), 1);
  partAxis = first + 1;
  for (int64_t axis : axes)
    if (axis <= first || axis >= end)
      otherAxes.push_back(axis <= first ? axis : axis - (end - first) + 1);

  // A somewhat shorter part is better than a padded one.
  partLength = kElementsPerWorkgroup /
               llvm::bit_floor<uint64_t>(std::min(stride, 2 * kLineElements));
  for (int64_t shorter = partLength; 2 * shorter > partLength; shorter -= 8)
    if (dims.getDivisor(length) % shorter == 0) {
      partLength = shorter;
      break;
    }
}

bool RowCutter::isWorth(int64_t patience) const {
  int64_t elements = dims.getMaxElements(shape);
  if (elements == 0 || dims.getMax(length) < 2 * partLength)
    return false;
  // The elements of a row, and those of them that are neighbours in memory.
  int64_t row = 1, run = 1, last = 0;
  for (auto [number, axis] : llvm::enumerate(llvm::reverse(axes))) {
    row *= dims.getMax(shape[axis]);
    run = axis + number + 1 == shape.size() ? row : run;
    last = shape[axis] == 1 ? last : std::max(last, axis);
  }
  if (run > 1 && run < kLineElements &&
      elements / std::gcd(run, 8) >= kManyLoads)
    return true;
  // What one workgroup reads: rows that interleave in memory go to it together.
  int64_t each =
      row * std::min(kLineElements,
                     dims.getMaxElements(ArrayRef(shape).drop_front(last + 1)));
  return each >= patience && elements / each < kManyWorkgroups;
}

Value RowCutter::cut(GraphBuilder &b, Value tensor, TypedAttr fill) const {
  Shape merged = shape;
  merged.erase(merged.begin() + first + 1, merged.begin() + end);
  merged[first] = length;
  tensor = b.reshape(tensor, merged);
  AffineExpr parts = length.ceilDiv(partLength);
  if (isRagged()) {
    SmallVector<int64_t> zeros(merged.size(), 0), ones(merged.size(), 1),
        high = zeros;
    high[first] = partLength - 1;
    merged[first] = parts * partLength;
    tensor = SliceOp::create(
        b, getTensorType(merged, getElementTypeOrSelf(tensor)),
        PadOp::create(b, tensor, zeros, high, fill), zeros, ones);
  }
  merged[first] = b.size(partLength);
  merged.insert(merged.begin() + first,
                isRagged() ? parts : length.floorDiv(partLength));
  return b.reshape(tensor, merged);
}

/// Repeats one value for each row along that row.
static Value spread(GraphBuilder &b, Value statistic, RowOpInterface op) {
  Shape whole = getShape(op->getOperand(0)), kept = whole;
  for (int64_t axis : op.getRowAxes())
    kept[axis] = b.size(1);
  return b.broadcast(b.reshape(statistic, kept), whole);
}

static Value widen(GraphBuilder &b, Value tensor) {
  return isNarrowFloat(getElementTypeOrSelf(tensor))
             ? b.cast(tensor, b.getF32Type())
             : tensor;
}

static Value reduceInParts(GraphBuilder &b, const RowCutter &rows,
                           Reduction kind, Value input) {
  Value parts =
      rows.cut(b, input, getIdentity(kind, getElementTypeOrSelf(input)));
  return ReduceOp::create(
      b, kind, ReduceOp::create(b, kind, parts, rows.partAxis), rows.otherAxes);
}

static Value split(GraphBuilder &b, const RowCutter &rows, ReduceOp op) {
  bool isMean = op.getKind() == Reduction::Mean;
  Value total = reduceInParts(b, rows, isMean ? Reduction::Sum : op.getKind(),
                              widen(b, op.getInput()));
  if (!isMean)
    return total;
  Value length = SizeOp::create(
      b, RankedTensorType::get({}, b.getI32Type()),
      b.getAttr<SizesAttr>(b.product(getSizes(op.getInput(), op.getAxes()))));
  length = arith::SIToFPOp::create(
      b, withElement(length.getType(), getElementTypeOrSelf(total)), length);
  return arith::DivFOp::create(b, total, b.broadcast(length, getShape(total)));
}

static Value getMoment(GraphBuilder &b, Value moments,
                       MomentsOp::Moment which) {
  return b.reshape(b.slice(moments, 0, which, 1),
                   ArrayRef(getShape(moments)).drop_front());
}

static Value split(GraphBuilder &b, const RowCutter &rows, NormOp op) {
  using enum MomentsOp::Moment;
  Value x = widen(b, op.getInput());
  Value counts =
      rows.isRagged() ? rows.cut(b, b.splat(1, x.getType()), {}) : Value();
  Value parts =
      MomentsOp::create(b, rows.cut(b, x, {}), rows.partAxis, counts, Value());
  Value whole = MomentsOp::create(b, getMoment(b, parts, Mean), rows.otherAxes,
                                  getMoment(b, parts, Count),
                                  getMoment(b, parts, Variance));
  Value mean = getMoment(b, whole, Mean),
        square = getMoment(b, whole, Variance);
  if (op.getKind() == Normalization::Layer)
    x = arith::SubFOp::create(b, x, spread(b, mean, op));
  else
    square = math::FmaOp::create(b, mean, mean, square);
  Value epsilon = b.splat(op.getEpsilon().convertToDouble(), square.getType());
  if (op.getKind() == Normalization::L2) {
    Value length = math::SqrtOp::create(
        b, arith::MulFOp::create(b, square, getMoment(b, whole, Count)));
    return arith::DivFOp::create(
        b, x, spread(b, arith::MaximumFOp::create(b, length, epsilon), op));
  }
  Value scale =
      math::RsqrtOp::create(b, arith::AddFOp::create(b, square, epsilon));
  return arith::MulFOp::create(b, x, spread(b, scale, op));
}

static Value split(GraphBuilder &b, const RowCutter &rows, SoftmaxOp op) {
  Value x = widen(b, op.getInput());
  Value peak = reduceInParts(b, rows, Reduction::Max, x);
  peak = spread(b, peak, op);
  Value weights = math::ExpOp::create(b, arith::SubFOp::create(b, x, peak));
  Value logTotal =
      math::LogOp::create(b, reduceInParts(b, rows, Reduction::Sum, weights));
  // `x - peak - logTotal`, spelled so that CSE does not share `x - peak` with
  // the sum above, which would make it a stored tensor.
  Value logs = arith::NegFOp::create(
      b, arith::AddFOp::create(b, arith::SubFOp::create(b, peak, x),
                               spread(b, logTotal, op)));
  return op.getLog() ? logs : math::ExpOp::create(b, logs);
}

template <typename OpT>
static void splitAll(Operation *root, int64_t patience) {
  for (OpT op : collect<OpT>(root)) {
    Type element = op.getType().getElementType();
    if (op.getRowAxes().empty() || op->hasAttr(PumiceDialect::kScheduleAttr) ||
        (element.isF64() && !isa<ReduceOp>(op)))
      continue;
    Dims dims(op);
    GraphBuilder b(op);
    if (RowCutter rows(op, dims); rows.isWorth(patience))
      replaceWith(op, b.cast(split(b, rows, op), element));
  }
}

void splitLongRows(Operation *root) {
  splitAll<ReduceOp>(root, 4 * kElementsPerWorkgroup);
  splitAll<NormOp>(root, 4 * kElementsPerWorkgroup);
  // A split softmax takes five dispatches, so its rows must be longer.
  splitAll<SoftmaxOp>(root, 16 * kElementsPerWorkgroup);
}

} // namespace mlir::pumice
