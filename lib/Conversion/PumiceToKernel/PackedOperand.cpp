// Reads what Pack.cpp wrote. Each lane loads the elements that are its own, a
// step ahead, and keeps them in registers across the loop of Matrix.cpp:
//
//   slots = load(words[column, the runs of step 0, lane]), and their scales
//   for each step along K:
//     for each position k of the subgroup's share:
//       fragment = a matrix whose elements in this lane are those in `slots`
//       if they are codes: fragment = (fragment - zero) * scale
//       ... the multiply-adds that use it ...
//       load the slots that are now spent again, for the next step

#include "PackedOperand.h"

#include <numeric>

namespace mlir::pumice {

PackedOperand::PackedOperand(ProductTile &tile, const Tiling &tiling,
                             kernel::MatrixType type, const Index &column,
                             const Index &k, Index lane)
    : tile(tile), b(tile.tiler.b), tiling(tiling), type(type),
      source(MatmulOp(tile.product.op).getRhs().getDefiningOp<UnpackOp>()),
      packing(tiling.fragment.k, tiling.fragment.n,
              countPackedLanes(tiling.fragment.k, tiling.fragment.n,
                               tile.tiler.target),
              tile.product.rhsBits),
      firstColumn(tile.firstColumn + column), firstK(k), lane(std::move(lane)) {
  MNK share = tiling.getShare();
  int64_t perGroup =
      std::gcd(tile.product.groupSize / tiling.fragment.k, share.k);
  for (int64_t first = 0; first < share.k; ++first) {
    for (int64_t j = 0; j < share.n; ++j) {
      for (int64_t chunk = 0;
           first % packing.runFragments == 0 && chunk < packing.runChunks;
           ++chunk)
        slots.push_back({Slot::Words, j, first, packing.runFragments, chunk});
      if (source.getZeroPoints() && first % perGroup == 0)
        slots.push_back({Slot::ZeroPoints, j, first, perGroup, 0});
      if (source.getScales() && first % perGroup == 0)
        slots.push_back({Slot::Scales, j, first, perGroup, 0});
    }
  }
}

Value PackedOperand::fetch(const Slot &slot, const Index &step) {
  ElementEmitter &emitter = tile.tiler.emitter;
  MNK fragment = tiling.fragment;
  Index column = clamp(firstColumn / fragment.n + slot.column,
                       ceilDiv(tile.n, fragment.n));
  Index k = step * tiling.tile.k + firstK + slot.first * fragment.k;
  if (slot.kind != Slot::Words) {
    // A lane does not know which columns it holds. Loading the scales as a
    // matrix of repeated rows gives it the ones for those columns.
    Value groups =
        slot.kind == Slot::Scales ? source.getScales() : source.getZeroPoints();
    Index start =
        b.space.linearize({clamp(k / tile.product.groupSize,
                                 ceilDiv(tile.k, tile.product.groupSize)),
                           column * fragment.n},
                          getShape(groups));
    return kernel::MatrixLoadOp::create(b, type, emitter.getBuffer(groups),
                                        b.emit(start), /*stride=*/0);
  }
  Shape shape = getShape(source.getWords());
  Indices index = broadcastIndex(tile.batch, ArrayRef(shape).drop_back(4));
  // Past the end of K the left operand is zero, so any weights will do.
  int64_t depth = packing.runFragments * fragment.k;
  Index run = clamp(k / depth, ceilDiv(tile.k, depth));
  index.append({column, run * packing.runChunks + slot.chunk,
                lane % packing.lanes, b.space.getComponent(4)});
  return b.toWords(emitter.valueAt(source.getWords(), index).expand(4),
                   b.getI32Type());
}

PackedOperand::Values PackedOperand::fetch(const Index &step) {
  return llvm::map_to_vector(
      slots, [&](const Slot &slot) { return fetch(slot, step); });
}

/// The `fragment`th matrix of a run; for codes, the codes less the default
/// zero.
Value PackedOperand::decode(ArrayRef<Value> chunks, int64_t fragment) {
  Values run, words;
  for (Value chunk : chunks)
    llvm::append_range(run, b.fromWords(chunk, b.getI32Type(), 4).getScalars());
  if (!source.getScales()) {
    size_t count = run.size() / packing.runFragments;
    return kernel::MatrixFromWordsOp::create(
        b, type, ArrayRef(run).slice(fragment * count, count));
  }
  // A code in the mantissa of the f16 1024 reads as 1024 + code.
  constexpr double kBias = 1024;
  for (int64_t pair = 0; pair < packing.pairs; ++pair) {
    auto [number, shift] = packing.locate(fragment * packing.pairs + pair);
    Vector word(b, run[number]);
    word =
        apply<arith::ShRUIOp>(word, word.constant(static_cast<double>(shift)));
    word = apply<arith::AndIOp>(
        word, word.constant(((1 << packing.bits) - 1) * 0x10001));
    word = apply<arith::OrIOp>(word, word.constant(0x64006400));
    words.push_back(word[0]);
  }
  Value matrix = kernel::MatrixFromWordsOp::create(b, type, words);
  double zero = source.getZeroPoints() ? 0 : 1 << (packing.bits - 1);
  return kernel::MatrixCombineOp::create(
      b, kernel::Combiner::Subtract, matrix,
      kernel::MatrixSplatOp::create(b, type, APFloat(kBias + zero)));
}

PackedOperand::Values PackedOperand::take(ArrayRef<Value> carried, int64_t k) {
  Values fragments;
  for (int64_t j = 0; j < tiling.getShare().n; ++j) {
    auto collect = [&](Slot::Kind kind) {
      Values values;
      for (auto [slot, value] : llvm::zip(slots, carried))
        if (slot.kind == kind && slot.column == j && slot.first <= k &&
            k < slot.first + slot.count)
          values.push_back(value);
      return values;
    };
    Value matrix = decode(collect(Slot::Words), k % packing.runFragments);
    for (Value zeroPoints : collect(Slot::ZeroPoints))
      matrix = kernel::MatrixCombineOp::create(b, kernel::Combiner::Subtract,
                                               matrix, zeroPoints);
    for (Value scales : collect(Slot::Scales))
      matrix = kernel::MatrixCombineOp::create(b, kernel::Combiner::Multiply,
                                               matrix, scales);
    fragments.push_back(matrix);
  }
  return fragments;
}

void PackedOperand::refill(MutableArrayRef<Value> carried, int64_t k,
                           const Index &next) {
  for (auto [slot, value] : llvm::zip(slots, carried))
    if (k + 1 == slot.first + slot.count)
      value = fetch(slot, next);
}

} // namespace mlir::pumice
