#include "AttentionRows.h"

#include "pumice/CodeGen/Functions.h"

#include <cfloat>

namespace mlir::pumice {

OnlineSoftmax OnlineSoftmax::start(KernelBuilder &b) {
  return {getConstant(b, b.getF32Type(), -FLT_MAX),
          getConstant(b, b.getF32Type(), 0)};
}

Vector OnlineSoftmax::raise(const Vector &candidate) {
  Vector old = std::exchange(peak, larger(peak, candidate));
  Vector factor = emitDecay(old - peak);
  total = total * factor;
  return factor;
}

Vector OnlineSoftmax::weigh(const Vector &scores) {
  Vector weights = emitDecay(scores - peak);
  for (unsigned i = 0; i < weights.size(); ++i)
    total = total + weights.at(i);
  return weights;
}

Vector getLargest(const Vector &vector) {
  Vector largest = vector.at(0);
  for (unsigned i = 1; i < vector.size(); ++i)
    largest = larger(largest, vector.at(i));
  return largest;
}

AttentionKeys::AttentionKeys(Tiler &tiler, const Attention &attention,
                             Index batchIndex, Index group,
                             const Index &lastQuery)
    : tiler(tiler), b(tiler.b), op(attention.op), batch(std::move(batchIndex)),
      group(std::move(group)), count(tiler.size(attention.keys)) {
  if (Value positions = op.getPosition()) {
    // Beyond these limits, every query sees no key, or all of them.
    int64_t before = tiler.size(attention.queries).getBounds().max,
            after = count.getBounds().max;
    Vector given = tiler.emitter.valueAt(
        positions, broadcastIndex(batch, getShape(positions)));
    given = apply<arith::MaxSIOp>(given, b.emitVector(-before));
    given = apply<arith::MinSIOp>(given, b.emitVector(after));
    position = b.space.getVariable(
                   apply<arith::AddIOp>(given, b.emitVector(before))[0],
                   before + after + 1) -
               before;
  }
  visible = op.getCausal()
                ? minimum(count, maximum(position + lastQuery + 1, 0))
                : count;
}

Vector AttentionKeys::read(Value operand, const Index &key,
                           const Index &depth) {
  return tiler.emitter.valueAt(operand, {batch, group, key, depth});
}

Vector AttentionKeys::score(const Vector &products, const Index &head,
                            const Index &query, const Index &firstKey) {
  int64_t width = getVectorWidth(count.getDivisor(), products.size());
  Index seen = op.getCausal() ? minimum(count, position + query + 1) : count;
  KernelBuilder::Values scalars;
  for (int64_t first = 0; first < products.size(); first += width) {
    Vector scores = op.getScale().convertToDouble() *
                    Vector(b, products.getScalars().slice(first, width));
    if (Value mask = op.getMask()) {
      Indices at = {batch, head, query,
                    tiler.span(clamp(firstKey + first, count, width), width)};
      scores = scores +
               tiler.emitter.valueAt(mask, broadcastIndex(at, getShape(mask)));
    }
    Index left = seen - firstKey;
    if (left.getBounds().min < first + width)
      scores = select(compare(arith::CmpIPredicate::sge,
                              b.emitVector(tiler.span(first, width)),
                              b.emitVector(left)),
                      -HUGE_VAL, scores);
    scalars.append(scores.expand(width));
  }
  return {b, scalars};
}

} // namespace mlir::pumice
