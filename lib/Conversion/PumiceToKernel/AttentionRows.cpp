#include "AttentionRows.h"

#include <cfloat>
#include <numeric>

namespace mlir::pumice {

OnlineSoftmax OnlineSoftmax::start(KernelBuilder &b) {
  return {getConstant(b, b.getF32Type(), -FLT_MAX),
          getConstant(b, b.getF32Type(), 0)};
}

Vector OnlineSoftmax::raise(const Vector &candidate, Decay decay) {
  Vector old = std::exchange(peak, larger(peak, candidate));
  Vector factor = decay(old - peak);
  total = total * factor;
  return factor;
}

Vector OnlineSoftmax::weigh(const Vector &scores, Decay decay) {
  Vector weights = decay(scores - peak);
  for (unsigned i = 0; i < weights.size(); ++i)
    total = total + weights.at(i);
  return weights;
}

Vector OnlineSoftmax::getPartColumns() const {
  return {peak.getBuilder(), ValueRange{peak[0], total[0], peak[0], total[0]}};
}

Vector getLargest(const Vector &vector) {
  Vector largest = vector.at(0);
  for (unsigned i = 1; i < vector.size(); ++i)
    largest = larger(largest, vector.at(i));
  return largest;
}

AttentionKeys::AttentionKeys(Tiler &tiler, const Attention &attention,
                             Index batchIndex, Index group,
                             const Index &firstQuery, Index last)
    : tiler(tiler), b(tiler.b), op(attention.op), batch(std::move(batchIndex)),
      group(std::move(group)), lastQuery(std::move(last)),
      count(tiler.size(attention.keys)) {
  if (Value positions = op.getPosition()) {
    // Clamp the position: beyond these limits a query sees no key, or all.
    int64_t before = tiler.size(attention.queries).getBounds().max,
            after = count.getBounds().max + op.getWindow().value_or(0);
    Vector given = tiler.emitter.valueAt(
        positions, broadcastIndex(batch, getShape(positions)));
    given = apply<arith::MaxSIOp>(given, b.emitVector(-before));
    given = apply<arith::MinSIOp>(given, b.emitVector(after));
    position = b.space.getVariable((given + b.emitVector(before))[0],
                                   before + after + 1) -
               before;
  }
  if (op.getWindow())
    origin = minimum(count, maximum(countPassed(firstQuery), 0));
  visible = countSeen(lastQuery);
}

Index AttentionKeys::countSeen(const Index &query) {
  return op.getCausal() ? minimum(maximum(count - origin, 0),
                                  maximum(position + query + 1 - origin, 0))
                        : count;
}

Index AttentionKeys::countPassed(const Index &query) {
  return position + query + 1 - *op.getWindow() - origin;
}

Vector AttentionKeys::read(Value operand, const Index &key,
                           const Index &depth) {
  return tiler.emitter.valueAt(operand, {batch, group, origin + key, depth});
}

Index AttentionKeys::countSteps(int64_t stride, const Index &part) {
  int64_t parts = op.getPartsAttr() ? op.getPartsAttr().getInt() : 1;
  return (ceilDiv(visible, stride) + (parts - 1) - part) / parts;
}

Indices AttentionKeys::locateResult(const Index &part, const Index &head,
                                    const Index &query, const Index &column) {
  Indices index = {batch, head, query, column};
  if (op.getParts())
    index.insert(index.begin(), part);
  return index;
}

Vector AttentionKeys::loadMask(const Pairing &pairing) {
  // Neighbouring keys take one load.
  int64_t width = 1;
  while (width < std::ssize(pairing.offsets) && pairing.offsets[width] == width)
    ++width;
  width =
      getVectorWidth(std::gcd(count.getDivisor(), origin.getDivisor()), width);
  KernelBuilder::Values scalars;
  for (size_t i = 0; i < pairing.offsets.size(); i += width) {
    Index key =
        clamp(origin + pairing.firstKey + pairing.offsets[i], count, width);
    Indices at = {batch, pairing.head, pairing.query, tiler.span(key, width)};
    scalars.append(
        tiler.emitter
            .valueAt(op.getMask(), broadcastIndex(at, getShape(op.getMask())))
            .expand(width));
  }
  return {b, scalars};
}

Vector AttentionKeys::scaleAndMask(const Vector &products,
                                   const Pairing &pairing) {
  Vector scores = op.getScale().convertToDouble() * products;
  if (!op.getMask())
    return scores;
  Vector mask = loadMask(pairing);
  return op.getMaskReplaces()
             ? select(mask < AttentionOp::kReplacingBelow, mask, scores + mask)
             : scores + mask;
}

Vector AttentionKeys::hide(const Vector &scores, const Pairing &pairing) {
  Index left = countSeen(pairing.query) - pairing.firstKey;
  KernelBuilder::Values scalars;
  for (auto [i, offset] : llvm::enumerate(pairing.offsets))
    scalars.push_back(
        left.getBounds().min > offset
            ? scores[i]
            : select(compare(arith::CmpIPredicate::sge, b.emitVector(offset),
                             b.emitVector(left)),
                     -HUGE_VAL, scores.at(i))[0]);
  if (!op.getWindow())
    return {b, scalars};
  Vector passed = b.emitVector(countPassed(pairing.query) - pairing.firstKey);
  for (auto [scalar, offset] : llvm::zip(scalars, pairing.offsets))
    scalar =
        select(compare(arith::CmpIPredicate::slt, b.emitVector(offset), passed),
               -HUGE_VAL, Vector(b, scalar))[0];
  return {b, scalars};
}

SmallVector<Below> AttentionKeys::areAllSeen(const Index &firstQuery,
                                             const Index &firstKey,
                                             int64_t step) {
  if (!op.getCausal() && count.getDivisor() % step == 0)
    return {};
  SmallVector<Below> conditions = {
      {firstKey + step - 1, countSeen(firstQuery)}};
  if (op.getWindow())
    conditions.push_back({maximum(countPassed(lastQuery), 0), firstKey + 1});
  return conditions;
}

} // namespace mlir::pumice
