#ifndef PUMICE_LIB_CONVERSION_PUMICETOKERNEL_STAGER_H
#define PUMICE_LIB_CONVERSION_PUMICETOKERNEL_STAGER_H

#include "ProductTile.h"

namespace mlir::pumice {

/// Either operand, seen as `rows` by `k`. The rows run along M, or along N.
struct Operand {
  Reader read;
  Type element;
  Index firstRow, rows, k;
  bool alongK;
  /// Which line of the staged tile takes each of its lines, if not their own.
  std::function<Index(const Index &)> placeLine = {};
  /// Past the end of K, which must not be empty, it stages the last line again
  /// in place of zeros. That needs no branch. Only if it is not read along K.
  bool repeatsLast = false;
  /// If `read` does arithmetic, this issues its loads alone. The arithmetic
  /// would wait for them, so it is put off until the tile is staged.
  std::function<void(const Index &row, const Index &k)> prefetch = {};
};

/// Carries tiles of an operand into workgroup memory, by way of registers so
/// that the loads can be issued a step ahead. Past the end of K it stages
/// zeros; past the last row, whatever is cheapest, since those results are
/// dropped.
class Stager {
public:
  /// The tile is `rows` by `depth`, held in `shared` as `stored` elements.
  Stager(Tiler &tiler, Operand operand, int64_t rows, int64_t depth,
         Type stored, TileLayout layout, Value shared, Index invocation);

  /// Starts to load this invocation's chunks of the tile at `firstK`.
  void fetch(const Index &firstK);
  /// Writes the chunks that were last fetched.
  void stage(const Index &base);

  /// The fragment at `row` and `k` of the tile at `base`.
  Value loadFragment(kernel::MatrixType type, const Index &base,
                     const Index &row, const Index &k, bool transposed = false);
  /// For scalar code: the `k`th word of each of the rows `row` to `row + 3`.
  Vector readRows(const Index &base, const Index &row, const Index &k);

private:
  struct Place {
    Index row, k;
    Below exists;
  };
  /// The `width` elements of a chunk that one read takes.
  struct Part {
    Indices index;
    Below isInside;
    /// `first` is the place of its first element in the chunk.
    int64_t width, first;
  };
  /// An invocation takes one chunk in each pass.
  int64_t countPasses() const {
    return llvm::divideCeilSigned(totalChunks, tiler.invocations);
  }
  Place locate(int64_t pass) const;
  std::vector<Part> listParts(int64_t pass);
  void readChunks();

  Tiler &tiler;
  KernelBuilder &b;
  Operand operand;
  Type stored;
  TileLayout layout;
  Value shared;
  Index invocation;
  /// A fetched chunk is `perChunk` neighbours along the operand's best axis.
  /// If that is not K, and words hold several terms, it is as many such runs.
  int64_t perChunk, runs;
  /// The tile as it is fetched: lines of chunks along the operand's best axis.
  int64_t lineChunks, totalChunks;
  /// What was last fetched.
  Index firstK;
  SmallVector<Vector> chunks;
};

/// The main loop of a tiled product: while one step is multiplied, the next is
/// on its way from memory.
class StepLoop {
public:
  using Values = KernelBuilder::Values;
  struct Step {
    Index number;
    /// The step to prefetch for, if another may follow.
    std::optional<Index> next;
    /// Where its operands are staged.
    Index lhs, rhs;
  };
  using Multiply = function_ref<Values(const Step &, ValueRange)>;

  /// Allocates at least `minChunks` of workgroup memory. The right operand is
  /// staged times `rhsScale`.
  StepLoop(ProductTile &tile, const Tiling &tiling, const Index &invocation,
           int64_t minChunks = 0, double rhsScale = 1);

  Values run(ValueRange initial, Multiply multiply);

  Index steps;
  Value shared;
  /// The left, and the right unless it is packed.
  SmallVector<Stager, 2> stagers;

private:
  ProductTile &tile;
  int64_t depth, stages, stageChunks, rhsOffset;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_PUMICETOKERNEL_STAGER_H
