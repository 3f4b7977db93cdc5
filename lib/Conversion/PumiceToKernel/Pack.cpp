// Writes a matrix in fragment order, without knowing what that order is. Each
// subgroup takes one column of fragments:
//
//   stage(fetch(the workgroup's block of the matrix)); barrier
//   for each run of fragments along K:
//     for each fragment of the run:
//       matrix = cooperative load from workgroup memory
//       words += the elements of `matrix` that this lane was given
//     if they are codes: words = those, in `bits` bits each
//     result[column, run, lane] = words

#include "Stager.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::pumice {

/// How much to read along K at once, so as to use whole cache lines.
constexpr int64_t kPreferredBytes = 128;

/// Encodes a lane's pairs of f16 codes, for one run, in `packing.bits` each.
static SmallVector<Value> encode(KernelBuilder &b, const Packing &packing,
                                 ArrayRef<Value> pairs) {
  SmallVector<Value> words =
      getConstant(b, b.getI32Type(), 0).expand(packing.runWords);
  auto place = [&](Packing::Field field, Vector codes) {
    codes = codes & ((1 << field.bits) - 1);
    codes = codes << Vector(b, {b.emit(field.shift), b.emit(field.shift + 16)});
    Vector both = codes.at(0) | codes.at(1);
    words[field.word] = (Vector(b, words[field.word]) | both)[0];
  };
  for (int64_t pair : llvm::seq(std::ssize(pairs))) {
    Vector codes = convert<arith::FPToUIOp>(
        b.fromWords(pairs[pair], b.getF16Type(), 2), b.getI32Type());
    place(packing.locateLow(pair), codes);
    if (Packing::Field high = packing.locateHigh(pair); high.bits != 0)
      place(high, codes >> b.emitVector(packing.lowBits));
  }
  return words;
}

void emitPack(Tiler &tiler, PackScheduleAttr schedule) {
  KernelBuilder &b = tiler.b;
  auto op = cast<PackOp>(tiler.kernel.getAnchor());
  Value input = op.getInput();
  Type element = getElementTypeOrSelf(input);
  int64_t bytes = getElementBytes(element);
  int64_t fragmentK = op.getFragment()[0], fragmentN = op.getFragment()[1];
  int64_t subgroups = schedule.getSubgroups(),
          subgroupSize = tiler.target.subgroupSize;
  Packing packing({1, fragmentN, fragmentK}, op.getBitsAttr().getInt(),
                  tiler.target);

  Shape matrix = getShape(input), order = getShape(op.getResult());
  size_t kAxis = matrix.size() - 2;
  int64_t allRuns = op.getType().getDimSize(kAxis + 1) / packing.getShape(1)[0];
  int64_t runDepth = packing.runDepth;
  int64_t runs =
      getVectorWidth(allRuns, std::min<int64_t>(kPreferredBytes,
                                                tiler.target.maxAccumulators) /
                                  (runDepth * bytes));
  Index columns = tiler.size(order[kAxis]);
  order.resize(kAxis + 1);
  order.back() = order.back().ceilDiv(subgroups);
  order.push_back(b.getAffineConstantExpr(allRuns / runs));

  tiler.launch(
      getProduct(order, b.getContext()), subgroups * subgroupSize,
      [&](const Index &workgroup) {
        Indices batch = b.space.delinearize(workgroup, order);
        Index firstRun = batch.pop_back_val() * runs,
              firstColumn = batch.pop_back_val() * subgroups;
        auto read = [&](const Index &n, const Index &k) {
          Indices index = batch;
          index.append({k, n});
          return tiler.emitter.valueAt(input, index);
        };
        Operand operand{read,
                        element,
                        firstColumn * fragmentN,
                        tiler.size(matrix.back()),
                        tiler.size(matrix[kAxis]),
                        isBestAlongK(tiler.kernel, input, kAxis)};
        int64_t rows = subgroups * fragmentN, depth = runs * runDepth;
        TileLayout layout(rows, rows, depth,
                          std::min(getElementsPerChunk(element), fragmentK),
                          operand.alongK);
        Index subgroup = tiler.getSubgroup(), lane = tiler.getLane();
        Stager stager(tiler, operand, rows, depth, element, layout,
                      tiler.allocateChunks(layout.chunks),
                      subgroup * subgroupSize + lane);
        stager.fetch(firstRun * runDepth);
        stager.stage(0);
        b.barrier();

        auto type = b.getType<kernel::MatrixType>(fragmentK, fragmentN, element,
                                                  kernel::Role::Rhs);
        for (int64_t run = 0; run < runs; ++run) {
          SmallVector<Value> words;
          for (int64_t k = run * runDepth; k < (run + 1) * runDepth;
               k += fragmentK)
            llvm::append_range(
                words,
                kernel::MatrixToWordsOp::create(
                    b,
                    SmallVector<Type>(packing.pairs * bytes / 2,
                                      b.getI32Type()),
                    stager.loadFragment(type, 0, subgroup * fragmentN, k))
                    .getWords());
          if (packing.bits < 8 * bytes)
            words = encode(b, packing, words);
          for (int64_t first = 0; first < packing.runWords; first += 4) {
            Indices index = batch;
            index.push_back(firstColumn + subgroup);
            index.append(packing.locateWords(b.space, getShape(op.getResult()),
                                             firstRun + run, lane, first));
            Vector own(b,
                       ArrayRef(words).slice(first, packing.countWords(first)));
            tiler.emitter.store(
                tiler.emitter.runEpilogue(op, index, own),
                {{firstColumn + subgroup, columns}, {lane, packing.lanes}});
          }
        }
      });
}

} // namespace mlir::pumice
