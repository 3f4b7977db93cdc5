// What choosing, checking and applying a schedule need to know of a kernel.

#ifndef PUMICE_SCHEDULE_PROBLEM_H
#define PUMICE_SCHEDULE_PROBLEM_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"
#include "pumice/Schedule/Packing.h"
#include "pumice/Target/Targets.h"

namespace mlir::pumice {

/// The largest power of two, up to `limit`, that divides `divisor`.
int64_t getVectorWidth(int64_t divisor, int64_t limit);
/// How many of the kernel's narrowest results fill a chunk.
int64_t getResultsPerChunk(KernelOp kernel);
/// How many loads `width` neighbouring elements along `axis` take, found by
/// emitting them.
int64_t countLoads(KernelOp kernel, Value tensor, size_t axis, int64_t width);
/// The same for neighbours in row-major order, which may straddle rows.
int64_t countLoads(KernelOp kernel, Value tensor, int64_t width);
/// Whether a matrix takes fewer loads along `kAxis` than along its other axis.
bool isBestAlongK(KernelOp kernel, Value operand, size_t kAxis);
/// The kernel's operands that `tensor` is computed from.
SmallVector<Value> getOperandsRead(KernelOp kernel, Value tensor);
/// The tensor whose elements a map schedule enumerates.
Value getMapped(KernelOp kernel);

/// `target` less the workgroup memory that the kernel's prologue takes.
Target getBudget(KernelOp kernel, Target target);
/// The first use of a kernel's one result, if all are in the kernel's block.
OpOperand *findFirstUse(KernelOp kernel);
/// Whether the product's first reader is a norm that can add the parts of a
/// split K and run the epilogue as it loads, storing that for other readers.
bool canFinishInNorm(KernelOp kernel, const Target &target);
/// The shapes of `target` that multiply matrices of `element` into f32 or i32.
SmallVector<MNK> getFragments(Type element, const Target &target);

/// The taps along a convolution's last spatial axis, where its stride is 1.
struct Taps {
  WindowsOp windows;
  int64_t count, dilation;
  /// The length of each tap's share of K.
  int64_t depth;
  /// An upper bound of M, once each line of the image has its halo.
  int64_t rows;

  /// How many more pixels a line reads than it writes.
  int64_t getHalo() const { return (count - 1) * dilation; }
};

/// A kernel around a `pumice.matmul`.
struct Product {
  explicit Product(KernelOp kernel);

  /// The product once its right operand is packed. Codes stay codes only in f16
  /// and in groups of whole fragments; otherwise they are dequantized first.
  Product whenPacked(MNK fragment) const;
  /// The type of its sums, and of operands that scalar code multiplies.
  Type getSumType() const;
  /// How many terms one multiply-add of scalars takes: a word of bytes, or one.
  int64_t getTermsPerWord() const { return element.isInteger(8) ? 4 : 1; }

  MatmulOp op;
  Type element;
  Shape batch;
  AffineExpr m, n, k;
  /// Upper bounds.
  MNK sizes;
  int64_t batches;
  /// Numbers that divide each size.
  MNK divisors;
  /// Whether an operand is best read along K, rather than M or N.
  bool lhsAlongK, rhsAlongK;
  /// Whether the loads of the left operand also do arithmetic on it.
  bool computesLhs = false;
  /// What an element of the right operand takes in memory.
  int64_t rhsBits;
  /// The scales' group, if the right operand is quantized; otherwise 0.
  int64_t groupSize = 0;
  /// Whether fragment order can hold its codes.
  bool canPackCodes = false;
  /// Whether its codes are the levels themselves, and not entries of a table.
  bool hasEvenLevels = false;
  /// How many different right matrices a run reads, at most.
  int64_t matrices;

  /// Set only if the left operand is a convolution's windows.
  std::optional<Taps> taps;

  /// Whether the right operand is known at load time.
  bool rhsAtRest = true;
  /// How many neighbouring columns the epilogue needs together.
  int64_t groupedColumns = 1;
  /// About how many instructions the epilogue takes for each result.
  double epilogueOps = 0;
};

/// The rows that a RowOpInterface reads.
struct Rows {
  explicit Rows(Operation *op);

  RowOpInterface op;
  Value input;
  SmallVector<int64_t> axes;
  /// The input's shape along the axes, and along the others.
  Shape row, rest;
  AffineExpr length, count;
};

/// A tile of one operand in workgroup memory: lines of chunks, each line padded
/// by a chunk so that a column spreads over the banks.
struct TileLayout {
  TileLayout(int64_t rows, int64_t maxRows, int64_t depth, int64_t perChunk,
             bool alongK);

  bool alongK;
  int64_t perChunk, lines, lineChunks;
  /// Chunks from line to line; 0 if there is one row, which all rows then read.
  int64_t stride;
  int64_t chunks;
};

/// The fields of a matrix or register-tile schedule, cheap to enumerate.
struct Tiling {
  /// How many terms `inHalves` adds in f16. The error grows with its root.
  static constexpr int64_t kHalvesRun = 8;

  /// 1x1x1 for a register tile.
  MNK fragment = {};
  MNK tile;
  /// Subgroups, or a register tile's invocations.
  MNK workers;
  bool packed = false;
  int64_t splitK = 1;
  bool inRegisters = false, halo = false, inHalves = false;

  static Tiling get(MatrixScheduleAttr schedule);
  static Tiling get(RegisterTileScheduleAttr schedule);
  static std::optional<Tiling> get(KernelOp kernel);
  Attribute getAttr(MLIRContext *context) const;

  bool usesMatrices() const { return fragment.m > 1; }
  /// How many terms one multiply-add of a register tile takes.
  int64_t getTermsPerWord(const Product &product) const {
    return inHalves ? 2 : product.getTermsPerWord();
  }
  /// How many elements a chunk of workgroup memory holds.
  int64_t getStagedPerChunk(const Product &product) const;
  /// What one worker multiplies in a step, in fragments.
  MNK getShare() const { return tile / (fragment * workers); }
  int64_t getInvocations(const Target &target) const;
  TileLayout getLayout(const Product &product, int64_t rows, int64_t maxRows,
                       bool alongK) const;
  TileLayout getLhsLayout(const Product &product) const;
  TileLayout getRhsLayout(const Product &product) const;
  /// One step's staged operands.
  int64_t getStageChunks(const Product &product) const;
  /// How many steps are staged at once. Two, if they fit, save a barrier.
  int64_t getStageCount(const Product &product, const Target &target) const;
  /// What the epilogue needs to pass `columns` fragments through each subgroup.
  int64_t getSlabChunks(int64_t columns) const;
  /// Whether the parts of K are whole runs and groups of a packed operand,
  /// which then has one layout however K is split.
  bool splitsBetweenRuns(const Product &product, const Target &target) const;
  /// How many taps read each staged tile.
  int64_t countTaps(const Product &product) const {
    return halo && product.taps ? product.taps->count : 1;
  }
};

/// How an epilogue in registers takes its sums: each lane `width` at a time,
/// out of every `span` columns of a row.
struct SumRuns {
  /// Nothing if the sums pass through workgroup memory.
  static std::optional<SumRuns> find(KernelOp kernel, const Tiling &tiling,
                                     const Product &product,
                                     const Target &target);

  LaneLayout layout;
  int64_t width, span;
};

} // namespace mlir::pumice

#endif // PUMICE_SCHEDULE_PROBLEM_H
