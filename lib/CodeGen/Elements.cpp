// What each op computes, at one index or along one row.

#include "pumice/CodeGen/ElementEmitter.h"
#include "pumice/CodeGen/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::pumice {

/// Loops up to this long are unrolled, so that their loads overlap.
constexpr int64_t kUnrollLimit = 25;

/// Folds `step` over `[0, count)`, for as many lanes as `index` has.
static Lanes
accumulate(KernelBuilder &builder, ArrayRef<Index> index, const Index &count,
           const Lanes &initial,
           function_ref<Lanes(const Index &, const Lanes &)> step) {
  unsigned width = getLanes(index);
  auto body = [&](const Index &i, ValueRange carried) {
    return step(i, Lanes(builder, carried)).expand(width);
  };
  return {builder,
          builder.loop(count, initial.expand(width), body, kUnrollLimit)};
}

Lanes ActivationOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  return emitActivation(getKind(), emitter.valueAt(getInput(), index));
}

Lanes PolyvalOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  Lanes x = emitter.valueAt(getInput(), index);
  if (getMu())
    x = (x - emitter.valueAt(getMu(), Index(0))) /
        emitter.valueAt(getMu(), Index(1));
  Index count = emitter.builder.space.getSize(getShape(getCoefficients())[0]);
  return accumulate(emitter.builder, index, count, x.constant(0),
                    [&](const Index &i, const Lanes &sum) {
                      return multiplyAdd(sum, x,
                                         emitter.valueAt(getCoefficients(), i));
                    });
}

Lanes PadOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  KernelBuilder &builder = emitter.builder;
  Type element = getType().getElementType();
  Indices source;
  SmallVector<Below> inside;
  for (auto [i, size, low, high] :
       llvm::zip(index, getShape(getInput()), getLow(), getHigh())) {
    source.push_back(i - low);
    if (low != 0 || high != 0)
      inside.push_back({source.back(), builder.space.getSize(size)});
  }
  return builder.guard(
      inside, source, element,
      [&](ArrayRef<Index> at) { return emitter.valueAt(getInput(), at); },
      [&](ArrayRef<Index>) {
        return getConstant(builder,
                           getValue().value_or(builder.getZeroAttr(element)));
      });
}

/// Bisects `inputs`; `index` counts from the first of them.
static Lanes emitConcat(ElementEmitter &emitter, ValueRange inputs, size_t axis,
                        ArrayRef<Index> index) {
  if (inputs.size() == 1)
    return emitter.valueAt(inputs.front(), index);
  ValueRange front = inputs.take_front(inputs.size() / 2);
  Index size;
  for (Value input : front)
    size = size + emitter.builder.space.getSize(getShape(input)[axis]);
  return emitter.builder.guard(
      Below{index[axis], size}, index, getElementTypeOrSelf(inputs.front()),
      [&](ArrayRef<Index> at) { return emitConcat(emitter, front, axis, at); },
      [&](ArrayRef<Index> at) {
        Indices shifted(at);
        shifted[axis] = at[axis] - size;
        return emitConcat(emitter, inputs.drop_front(front.size()), axis,
                          shifted);
      });
}

Lanes ConcatOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  return emitConcat(emitter, getInputs(), getAxis(), index);
}

Lanes DequantizeOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  KernelBuilder &builder = emitter.builder;
  auto bits = static_cast<int64_t>(getBits());
  const Index &n = index[0], &k = index[1];
  Indices group = {k / getGroupSizeAttr().getInt(), n};

  // A code in the mantissa of 2^23 reads as 2^23 + code, with no conversion.
  constexpr double kBias = 0x1p23;
  auto toBiased = [&](const Lanes &bytes, int64_t width) {
    Lanes code = apply<arith::AndIOp>(bytes, bytes.constant((1 << width) - 1));
    return convert<arith::BitcastOp>(
        apply<arith::OrIOp>(code, code.constant(0x4B000000)),
        builder.getF32Type());
  };
  Index shift = k % (8 / bits) * bits;
  SmallVector<Value> shifts;
  for (unsigned lane = 0; lane < shift.getLanes(); ++lane)
    shifts.push_back(builder.emit(shift.atLane(lane)));
  Lanes bytes = emitter.valueAt(getWeights(), {n, k / (8 / bits)});
  Lanes code =
      toBiased(apply<arith::ShRUIOp>(bytes, Lanes(builder, shifts)), bits);

  Lanes zero =
      getZeroPoints() ? emitter.valueAt(getZeroPoints(), group) : Lanes();
  Lanes centred =
      !getZeroPoints() ? code - code.constant(kBias + (1 << (bits - 1)))
      : zero.getType().isFloat() ? code - code.constant(kBias) - zero
                                 : code - toBiased(zero, 8);
  return centred * emitter.valueAt(getScales(), group);
}

/// The operand's index for the batch of `result`, and these last two axes.
static Indices getOperandIndex(Value operand, ArrayRef<Index> result, Index row,
                               Index column, bool transposed) {
  Indices index = broadcastIndex(result.drop_back(2),
                                 ArrayRef(getShape(operand)).drop_back(2));
  if (transposed)
    std::swap(row, column);
  index.append({row, column});
  return index;
}

Indices MatmulOp::getLhsIndex(ArrayRef<Index> index, const Index &k) {
  return getOperandIndex(getLhs(), index, index[index.size() - 2], k,
                         getTransposeLhs());
}

Indices MatmulOp::getRhsIndex(ArrayRef<Index> index, const Index &k) {
  return getOperandIndex(getRhs(), index, k, index.back(), getTransposeRhs());
}

Lanes MatmulOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  KernelBuilder &builder = emitter.builder;
  return accumulate(
      builder, index, builder.space.getSize(getShape(getLhs())[getLhsKAxis()]),
      getConstant(builder,
                  getIdentity(Reduction::Sum, getType().getElementType())),
      [&](const Index &k, const Lanes &sum) {
        Lanes lhs = emitter.valueAt(getLhs(), getLhsIndex(index, k));
        Lanes rhs = emitter.valueAt(getRhs(), getRhsIndex(index, k));
        return multiplyAdd(lhs, rhs, sum);
      });
}

/// Turns a row's total into the op's result.
static Lanes finishReduction(ReduceOp op, KernelBuilder &builder,
                             const Lanes &total) {
  Type element = op.getType().getElementType();
  if (op.getKind() != Reduction::Mean)
    return element.isInteger() ? builder.narrow(total, element) : total;
  AffineExpr length =
      getProduct(getSizes(op.getInput(), op.getAxes()), op.getContext());
  Lanes count(builder, builder.emit(builder.space.getSize(length)));
  return total / convert<arith::SIToFPOp>(count, total.getType());
}

Lanes ReduceOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  KernelBuilder &builder = emitter.builder;
  Shape row = getSizes(getInput(), getAxes());
  Lanes total = accumulate(
      builder, index, builder.space.getSize(getProduct(row, getContext())),
      getConstant(builder, getIdentity(getKind(), getType().getElementType())),
      [&](const Index &i, const Lanes &sum) {
        Indices at =
            interleaveAxes(index, builder.space.delinearize(i, row), getAxes());
        return combine(getKind(), sum, emitter.valueAt(getInput(), at));
      });
  return finishReduction(*this, builder, total);
}

SmallVector<int64_t> ReduceOp::getRowAxes() {
  return llvm::to_vector(getAxes());
}

void ReduceOp::emitRow(RowEmitter &row) {
  Lanes total = row.reduce(getKind(), [](const Lanes &x) { return x; });
  row.yield(finishReduction(*this, row.getBuilder(), total));
}

SmallVector<int64_t> SoftmaxOp::getRowAxes() {
  return {getAxisAttr().getInt()};
}

void SoftmaxOp::emitRow(RowEmitter &row) {
  Lanes peak = row.reduce(Reduction::Max, [](const Lanes &x) { return x; });
  Lanes total = row.reduce(Reduction::Sum,
                           [&](const Lanes &x) { return emitDecay(x - peak); });
  Lanes norm = getLog() ? apply<math::LogOp>(total) : 1 / total;
  row.yieldEach([&](const Lanes &x) {
    return getLog() ? x - peak - norm : emitDecay(x - peak) * norm;
  });
}

} // namespace mlir::pumice
