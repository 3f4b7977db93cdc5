// What each op that needs no loop computes, at one index.

#include "pumice/CodeGen/ElementEmitter.h"
#include "pumice/CodeGen/Functions.h"

#include "mlir/IR/TypeUtilities.h"

#include <cfloat>

namespace mlir::pumice {

Vector ActivationOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  return emitActivation(getKind(), emitter.valueAt(getInput(), index));
}

Vector PadOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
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

/// Reads the concatenation of `inputs` at `index`, by binary search.
static Vector emitConcat(ElementEmitter &emitter, ValueRange inputs,
                         size_t axis, ArrayRef<Index> index) {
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

Vector ConcatOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  return emitConcat(emitter, getInputs(), getAxis(), index);
}

Vector IotaOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  return convert<arith::ExtSIOp>(emitter.builder.emitVector(index[getAxis()]),
                                 getType().getElementType());
}

Vector SizeOp::emitAt(ElementEmitter &emitter, ArrayRef<Index>) {
  KernelBuilder &builder = emitter.builder;
  Index size = builder.space.getSize(getValue().getSizes().front());
  return convert<arith::ExtSIOp>(builder.emitVector(size),
                                 getType().getElementType());
}

Vector GatherOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  KernelBuilder &builder = emitter.builder;
  Shape shape = getShape(getData());
  Vector positions = emitter.valueAt(
      getIndices(), broadcastIndex(index, getShape(getIndices())));
  auto read = [&](ArrayRef<Index> at, Value position) {
    Indices source = broadcastIndex(at, shape);
    Index size = builder.space.getSize(shape[getAxis()]);
    source[getAxis()] =
        getSkips() ? clamp(builder.checkPosition(position, size + 1, 0), size)
                   : builder.checkPosition(position, size, 0);
    return emitter.valueAt(getData(), source);
  };
  if (positions.size() == 1)
    return read(index, positions[0]);
  return {
      builder,
      llvm::map_to_vector(llvm::seq(positions.size()), [&](unsigned component) {
        return read(atComponent(index, component), positions[component])[0];
      })};
}

Vector RotaryOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  int64_t half = getType().getShape().back() / 2;
  const Index &column = index.back();
  auto at = [&](Value tensor, const Index &last) {
    Indices moved(index);
    moved.back() = last;
    return emitter.valueAt(tensor, broadcastIndex(moved, getShape(tensor)));
  };
  Index pair = getInterleaved() ? column / 2 : column % half;
  auto member = [&](int64_t which) {
    return getInterleaved() ? emitter.groupMemberAt(getInput(), index, which, 2)
                            : at(getInput(), pair + which * half);
  };
  Vector a = member(0), b = member(1), cos = at(getCos(), pair),
         sin = at(getSin(), pair);
  Vector which =
      emitter.builder.emitVector(getInterleaved() ? column % 2 : column / half);
  Vector isFirst = compare(arith::CmpIPredicate::eq, which, which.constant(0));
  return select(isFirst, a, b) * cos + select(isFirst, -b, a) * sin;
}

Vector MergePartsOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  ArrayRef<int64_t> shape = getParts().getType().getShape();
  auto read = [&](int64_t part, const Index &column) {
    Indices at = {part};
    llvm::append_range(at, index.drop_back());
    at.push_back(column);
    return emitter.valueAt(getParts(), at);
  };
  SmallVector<Vector> softmaxes, results;
  Vector peak =
      getConstant(emitter.builder, emitter.builder.getF32Type(), -FLT_MAX);
  for (int64_t part = 0; part < shape.front(); ++part) {
    softmaxes.push_back(
        read(part, shape.back() - 2 + emitter.builder.space.getComponent(2)));
    results.push_back(read(part, index.back()));
    peak = larger(peak, softmaxes.back().at(0));
  }
  Vector total = peak.constant(0), sum = total;
  for (auto [softmax, result] : llvm::zip(softmaxes, results)) {
    Vector weight = emitDecay(softmax.at(0) - peak) * softmax.at(1);
    total = total + weight;
    sum = multiplyAdd(weight, result, sum);
  }
  return sum * emitReciprocalOrZero(total);
}

Vector RescaleOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  Vector codes = convert<arith::SIToFPOp>(emitter.valueAt(getInput(), index),
                                          emitter.builder.getF32Type());
  auto zero = static_cast<double>(getZeroAttr().getInt());
  return exactly(getScale().convertToDouble() * exactly(-zero + codes));
}

} // namespace mlir::pumice
