// Reads what Pack.cpp wrote. Each lane loads the elements that are its own, a
// step ahead, and keeps them in registers across the loop of Matrix.cpp:
//
//   slots = load(words[column, the runs of step 0, lane]), and their scales
//   for each step along K:
//     for each position k of the subgroup's share:
//       fragment = a matrix whose elements in this lane are those in `slots`
//       if they are codes: fragment = (fragment - zero) * scale - offset
//       ... the multiply-adds that use it ...
//       load the slots that are now spent again, for the next step

#include "PackedOperand.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace mlir::pumice {

PackedOperand::PackedOperand(ProductTile &tile, const Tiling &tiling,
                             kernel::MatrixType type, const Index &column,
                             const Index &k, Index lane)
    : tile(tile), b(tile.tiler.b), tiling(tiling), type(type),
      source(MatmulOp(tile.product.op).getMatrices().getDefiningOp<UnpackOp>()),
      packing(tiling.fragment, tile.product.rhsBits, tile.tiler.target),
      firstColumn(tile.firstColumn + column), firstK(k), lane(std::move(lane)) {
  if (source.getByLane())
    byLane = LaneScales::find(tiling.fragment, packing, tile.product.groupSize,
                              tile.product.element, tile.tiler.target);
  MNK share = tiling.getShare();
  int64_t groups = byLane ? byLane->groups : 1,
          period = std::gcd(groups * tile.product.groupSize / tiling.fragment.k,
                            share.k);
  for (int64_t first = 0; first < share.k; ++first) {
    for (int64_t j = 0; j < share.n; ++j) {
      auto add = [&](Value tensor, int64_t count, int64_t words) {
        for (int64_t word = 0; first % count == 0 && word < words; word += 4)
          slots.push_back({tensor, j, first, count, word});
      };
      add(source.getWords(), packing.runFragments, packing.runWords);
      for (Value terms : source->getOperands().drop_front())
        add(terms, period, byLane ? (byLane->countPerLoad() + 1) / 2 : 1);
    }
  }
}

/// A lane that does not know its columns still gets their scales, if they are
/// loaded as a matrix of repeated rows.
Value PackedOperand::fetchAsMatrix(Value tensor, Indices index) {
  while (auto view = tensor.getDefiningOp<ViewOpInterface>()) {
    index = view.getSourceIndex(b.space, index);
    tensor = view->getOperand(0);
  }
  return kernel::MatrixLoadOp::create(
      b, type, tile.tiler.emitter.getBuffer(tensor),
      b.emit(b.space.linearize(index, getShape(tensor))), /*stride=*/0);
}

Value PackedOperand::fetch(const Slot &slot, const Index &step) {
  MNK fragment = tiling.fragment;
  Index column = clamp(firstColumn / fragment.n + slot.column,
                       ceilDiv(tile.n, fragment.n));
  Index k = step * tiling.tile.k + firstK + slot.first * fragment.k;
  // Past the end of K the left operand is zero, so any weights will do.
  auto divideK = [&](int64_t depth) {
    return clamp(k / depth, ceilDiv(tile.k, depth));
  };
  Shape words = getShape(source.getWords());
  Indices index =
      tile.chosen ? Indices{*tile.chosen}
                  : broadcastIndex(tile.batch, ArrayRef(words).drop_back(4));
  if (slot.tensor == source.getWords()) {
    index.push_back(column);
    index.append(packing.locateWords(b.space, words, divideK(packing.runDepth),
                                     lane, slot.word));
  } else if (byLane) {
    int64_t count = std::min<int64_t>(byLane->countPerLoad(), 8);
    index.append({column, divideK(byLane->groups * tile.product.groupSize),
                  byLane->getSet(lane), tile.tiler.span(2 * slot.word, count)});
  } else {
    index.append({divideK(tile.product.groupSize), column * fragment.n});
    return fetchAsMatrix(slot.tensor, index);
  }
  return b.toWords(
      tile.tiler.emitter.valueAt(slot.tensor, index).expand(getWidth(index)),
      getElementTypeOrSelf(slot.tensor));
}

PackedOperand::Values PackedOperand::fetch(const Index &step) {
  return llvm::map_to_vector(
      slots, [&](const Slot &slot) { return fetch(slot, step); });
}

/// The bits of `word` that a shift by `distance` brings under `mask`.
static Vector moveBits(const Vector &word, int64_t distance, uint32_t mask) {
  Vector moved = distance == 0  ? word
                 : distance > 0 ? word << distance
                                : word >> -distance;
  return moved & static_cast<int32_t>(mask);
}

/// A word with `value` in each half.
static Value getHalves(KernelBuilder &b, int64_t value) {
  APFloat half(APFloat::IEEEhalf(), value);
  return b.emit(half.bitcastToAPInt().getZExtValue() * 0x10001);
}

/// The `fragment`th matrix of a run; for codes, the codes less the default
/// zero.
Value PackedOperand::decode(ArrayRef<Value> words, int64_t fragment) {
  if (!source.getScales()) {
    size_t count = words.size() / packing.runFragments;
    return kernel::MatrixFromWordsOp::create(
        b, type, words.slice(fragment * count, count));
  }
  int64_t zero = source.getZeroPoints() || source.getOffsets()
                     ? 0
                     : 1 << (packing.bits - 1);
  Values biased, biases;
  for (int64_t i = 0; i < packing.pairs; ++i) {
    // A code in the mantissa of the f16 1024 reads as 1024 + code. Four bits
    // higher in that of 64, it reads as 64 + code, which saves a shift.
    Packing::Field low = packing.locateLow(fragment * packing.pairs + i),
                   high = packing.locateHigh(fragment * packing.pairs + i);
    int64_t place = low.shift % 8, bias = 1024 >> place;
    Vector pair(b, getHalves(b, bias));
    for (Packing::Field field : {low, high}) {
      if (field.bits != 0)
        pair = moveBits({b, words[field.word]}, place - field.shift,
                        (((1U << field.bits) - 1) << place) * 0x10001) |
               pair;
      place += field.bits;
    }
    biased.push_back(pair[0]);
    biases.push_back(getHalves(b, bias + zero));
  }
  Value matrix = kernel::MatrixFromWordsOp::create(b, type, biased);
  return kernel::MatrixCombineOp::create(
      b, kernel::Combiner::Subtract, matrix,
      kernel::MatrixFromWordsOp::create(b, type, biases));
}

/// The matrix in which each element has its column's number for `group`, out of
/// the halves in `words`.
Value PackedOperand::spread(ArrayRef<Value> words, int64_t group) {
  ArrayRef<int64_t> columns = byLane->columns;
  Values pairs;
  for (auto [number, element] : llvm::enumerate(byLane->layout.getElements())) {
    int64_t from = group * std::ssize(columns) +
                   (llvm::find(columns, element.column) - columns.begin()),
            to = static_cast<int64_t>(number % 2);
    Vector half = moveBits({b, words[from / 2]}, 16 * (to - from % 2),
                           0xFFFFU << 16 * to);
    if (to == 0)
      pairs.push_back(half[0]);
    else
      pairs.back() = (Vector(b, pairs.back()) | half)[0];
  }
  return kernel::MatrixFromWordsOp::create(b, type, pairs);
}

PackedOperand::Values PackedOperand::take(ArrayRef<Value> carried, int64_t k) {
  Values fragments;
  for (int64_t j = 0; j < tiling.getShare().n; ++j) {
    // The words that were fetched of `tensor`, or else its one matrix.
    auto collect = [&](Value tensor) {
      Values values;
      for (auto [slot, value] : llvm::zip(slots, carried)) {
        if (slot.tensor != tensor || slot.column != j || k < slot.first ||
            k >= slot.first + slot.count)
          continue;
        if (auto words = dyn_cast<VectorType>(value.getType()))
          llvm::append_range(
              values, b.fromWords(value, b.getI32Type(), words.getNumElements())
                          .getScalars());
        else
          values.push_back(value);
      }
      return values;
    };
    Value matrix = decode(collect(source.getWords()), k % packing.runFragments);
    auto combineWith = [&](kernel::Combiner how, Value tensor) {
      if (!tensor)
        return;
      int64_t group = k * tiling.fragment.k / tile.product.groupSize;
      matrix = kernel::MatrixCombineOp::create(
          b, how, matrix,
          byLane ? spread(collect(tensor), group % byLane->groups)
                 : collect(tensor).front());
    };
    combineWith(kernel::Combiner::Subtract, source.getZeroPoints());
    combineWith(kernel::Combiner::Multiply, source.getScales());
    combineWith(kernel::Combiner::Subtract, source.getOffsets());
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
