// What reductions and other looping ops compute, at one index or along a row.

#include "pumice/CodeGen/ElementEmitter.h"
#include "pumice/CodeGen/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

/// Loops up to this long are unrolled, so that their loads overlap.
constexpr int64_t kUnrollLimit = 25;

/// Folds `step` over `[0, count)`, for as many components as `index` has.
static Vector
accumulate(KernelBuilder &builder, ArrayRef<Index> index, const Index &count,
           const Vector &initial,
           function_ref<Vector(const Index &, const Vector &)> step) {
  unsigned width = getWidth(index);
  auto body = [&](const Index &i, ValueRange carried) {
    return step(i, Vector(builder, carried)).expand(width);
  };
  return {builder,
          builder.loop(count, initial.expand(width), body, kUnrollLimit)};
}

Vector PolyvalOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  Vector x = emitter.valueAt(getInput(), index);
  if (getMu())
    x = (x - emitter.valueAt(getMu(), Index(0))) /
        emitter.valueAt(getMu(), Index(1));
  Index count = emitter.builder.space.getSize(getShape(getCoefficients())[0]);
  return accumulate(emitter.builder, index, count, x.constant(0),
                    [&](const Index &i, const Vector &sum) {
                      return multiplyAdd(sum, x,
                                         emitter.valueAt(getCoefficients(), i));
                    });
}

Vector MatmulOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  KernelBuilder &builder = emitter.builder;
  return accumulate(
      builder, index, builder.space.getSize(getShape(getLhs())[getLhsKAxis()]),
      getConstant(builder,
                  getIdentity(Reduction::Sum, getType().getElementType())),
      [&](const Index &k, const Vector &sum) {
        Vector lhs = emitter.valueAt(getLhs(), getLhsIndex(index, k));
        Vector rhs = emitter.valueAt(getRhs(), getRhsIndex(index, k));
        return multiplyAdd(lhs, rhs, sum);
      });
}

/// The number of elements in a row, as a float.
template <typename OpT>
static Vector emitLength(OpT op, KernelBuilder &builder, Type type) {
  AffineExpr length =
      getProduct(getSizes(op.getInput(), op.getAxes()), op.getContext());
  return convert<arith::SIToFPOp>(
      builder.emitVector(builder.space.getSize(length)), type);
}

template <typename OpT>
static Vector divideByLength(OpT op, KernelBuilder &builder,
                             const Vector &total) {
  return total / emitLength(op, builder, total.getType());
}

/// Turns a row's total into the op's result.
static Vector finishReduction(ReduceOp op, KernelBuilder &builder,
                              const Vector &total) {
  Type element = op.getType().getElementType();
  if (op.getKind() == Reduction::Mean)
    return divideByLength(op, builder, total);
  return element.isInteger() ? builder.narrow(total, element) : total;
}

/// How many of a row's elements to unroll in each trip of the loop over it.
static int64_t getTripLength(ArrayRef<AffineExpr> row, int64_t limit) {
  int64_t length = 1;
  for (AffineExpr size : llvm::reverse(row)) {
    int64_t longer = length * getStaticSize(size).value_or(0);
    if (longer == 0 || longer > (length == 1 ? limit : kUnrollLimit))
      break;
    length = longer;
  }
  return length;
}

SmallVector<Vector> reduceTogether(ElementEmitter &emitter, ReduceOp op,
                                   ArrayRef<Indices> indices) {
  // Neighbouring windows share loads only if their last axis is unrolled.
  constexpr int64_t kLongestSharedAxis = 64;
  KernelBuilder &builder = emitter.builder;
  Shape row = getSizes(op.getInput(), op.getAxes());
  int64_t length = getTripLength(row, indices.size() > 1 ? kLongestSharedAxis
                                                         : kUnrollLimit);
  unsigned width = getWidth(indices.front());
  auto getSum = [&](ValueRange all, size_t number) {
    return Vector(builder, all.slice(number * width, width));
  };
  Vector identity = getConstant(
      builder, getIdentity(op.getKind(), op.getType().getElementType()));
  KernelBuilder::Values totals = builder.loop(
      builder.space.getSize(getProduct(row, op.getContext())) / length,
      identity.expand(indices.size() * width),
      [&](const Index &trip, ValueRange carried) {
        KernelBuilder::Values sums = carried;
        for (int64_t i = 0; i < length; ++i) {
          Indices along = builder.space.delinearize(trip * length + i, row);
          for (auto [number, index] : llvm::enumerate(indices)) {
            Vector term = emitter.valueAt(
                op.getInput(), interleaveAxes(index, along, op.getAxes()));
            llvm::copy(
                combine(op.getKind(), getSum(sums, number), term).expand(width),
                &sums[number * width]);
          }
        }
        return sums;
      });
  return llvm::map_to_vector(llvm::seq(indices.size()), [&](size_t number) {
    return finishReduction(op, builder, getSum(totals, number));
  });
}

Vector ReduceOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  return reduceTogether(emitter, *this, Indices(index)).front();
}

void ReduceOp::emitRow(RowEmitter &row) {
  Vector total = row.reduce(getKind(), [](const Vector &x) { return x; });
  row.yield(finishReduction(*this, row.getBuilder(), total));
}

/// The logarithm of a softmax's denominator. That is often just above 1, so the
/// excess over 1 is summed separately to keep its precision.
static Vector emitLogTotal(RowEmitter &row, const Vector &peak) {
  auto isPeak = [&](const Vector &x) {
    return compare(arith::CmpFPredicate::OEQ, x, peak);
  };
  Vector ties = row.reduce(Reduction::Sum, [&](const Vector &x) {
    return select(isPeak(x), 1, x.constant(0));
  });
  Vector rest = (-1 + ties) + row.reduce(Reduction::Sum, [&](const Vector &x) {
    return select(isPeak(x), 0, emitDecay(x - peak));
  });
  Vector series = rest * (1 - rest * (0.5 - rest * (1. / 3 - 0.25 * rest)));
  return select(rest < 1. / 32, series, apply<math::LogOp>(1 + rest));
}

void SoftmaxOp::emitRow(RowEmitter &row) {
  Vector peak = row.reduce(Reduction::Max, [](const Vector &x) { return x; });
  if (getLog()) {
    Vector logTotal = emitLogTotal(row, peak);
    return row.yieldEach([&](const Vector &x) { return x - peak - logTotal; });
  }
  Vector scale = 1 / row.reduce(Reduction::Sum, [&](const Vector &x) {
    return emitDecay(x - peak);
  });
  row.yieldEach([&](const Vector &x) { return emitDecay(x - peak) * scale; });
}

Statistics measureRow(NormOp op, RowEmitter &row) {
  auto average = [&](RowEmitter::Function term) {
    return divideByLength(op, row.getBuilder(),
                          row.reduce(Reduction::Sum, term));
  };
  double epsilon = op.getEpsilon().convertToDouble();
  std::optional<Vector> mean;
  if (op.getKind() == Normalization::L2) {
    Vector length = apply<math::SqrtOp>(
        row.reduce(Reduction::Sum, [](const Vector &x) { return x * x; }));
    return {mean,
            1 / apply<arith::MaximumFOp>(length, length.constant(epsilon))};
  }
  if (op.getKind() == Normalization::Layer)
    mean = average([](const Vector &x) { return x; });
  // Takes a second pass, because `mean(x^2) - mean(x)^2` loses precision.
  Vector variance = average([&](const Vector &x) {
    Vector centred = mean ? x - *mean : x;
    return centred * centred;
  });
  return {mean, apply<math::RsqrtOp>(epsilon + variance)};
}

void QuantizeOp::emitRow(RowEmitter &row) {
  Vector peak = row.reduce(
      Reduction::Max, [](const Vector &x) { return apply<math::AbsFOp>(x); });
  row.yield((1. / 127) * peak);
  // Adding 1.5 * 2^23 rounds a small float into the low bits of its mantissa.
  constexpr double kRounder = 0x1.8p23, kLeastPeak = 0x1p-120;
  Vector factor = 127 / larger(peak, peak.constant(kLeastPeak));
  row.yieldEach([&](const Vector &x) {
    KernelBuilder &builder = row.getBuilder();
    Vector rounded = multiplyAdd(x, factor, x.constant(kRounder));
    return builder.narrow(
        convert<arith::BitcastOp>(rounded, builder.getI32Type()),
        builder.getI8Type());
  });
}

void MomentsOp::emitRow(RowEmitter &row) {
  KernelBuilder &builder = row.getBuilder();
  auto add = [&](RowEmitter::Function term) {
    return row.reduce(Reduction::Sum, [&](const Vector &x) {
      if (!getCounts())
        return term(x);
      // Padding counts for nothing, even where its term is not finite.
      Vector count = row.read(getCounts());
      return select(count < 0.5, 0, count * term(x));
    });
  };
  Vector count = getCounts()
                     ? add([](const Vector &x) { return x.constant(1); })
                     : emitLength(*this, builder, builder.getF32Type());
  Vector share = emitReciprocalOrZero(count);
  Vector mean = add([](const Vector &x) { return x; }) * share;
  Vector variance =
      share * add([&](const Vector &x) {
        Vector centred = x - mean, square = centred * centred;
        return getVariances() ? square + row.read(getVariances()) : square;
      });
  for (const auto &[moment, result] :
       {std::pair(Count, count), std::pair(Mean, mean),
        std::pair(Variance, variance)})
    row.yield(result, Index(int64_t{moment}));
}

void NormOp::emitRow(RowEmitter &row) {
  Statistics statistics = measureRow(*this, row);
  row.yieldEach([&](const Vector &x) { return statistics.normalize(x); });
}

} // namespace mlir::pumice
