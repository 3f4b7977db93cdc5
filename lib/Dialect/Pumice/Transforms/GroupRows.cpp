// A counting sort of rows by the matrix that each has chosen. With tiles of two
// rows, and three matrices:
//
//   chosen   2 0 2 2           each row's matrix
//   ends     1 1 3             where each matrix's tiles end
//   owners   0 2 2             each tile's matrix; 3 for a spare tile
//   slots    2 0 3 4           each row's place in the tiles
//   sources  1 0 | 0 2 | 3 0   each place's row; 0 where there is none

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_GROUPROWSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// Fewer rows than this do not repay the sort.
constexpr int64_t kMinGroupedRows = 8;
constexpr int64_t kMinTileRows = 16, kMaxTileRows = 128;
/// A row finds its rank by comparing itself with the others of its block. Up to
/// this many rows are one block, which saves two steps.
constexpr int64_t kMaxOneBlock = 4096, kBlockRows = 256;

namespace {

/// Builds arithmetic on tensors of i32 that broadcast.
class IndexBuilder : public GraphBuilder {
public:
  using GraphBuilder::GraphBuilder;

  Type getIndexType(ArrayRef<AffineExpr> shape) {
    return getTensorType(shape, getI32Type());
  }
  Value number(AffineExpr value) {
    return SizeOp::create(*this, getIndexType({}),
                          getAttr<SizesAttr>(ArrayRef(value)));
  }
  Value count(AffineExpr length) {
    return IotaOp::create(*this, getIndexType(length), 0);
  }
  Value addAxis(Value tensor) {
    Shape shape = getShape(tensor);
    shape.push_back(size(1));
    return reshape(tensor, shape);
  }
  template <typename OpT, typename... Attributes>
  Value apply(Value lhs, Value rhs, Attributes... attributes) {
    Shape shape = *broadcastShapes(getShape(lhs), getShape(rhs));
    lhs = broadcast(lhs, shape);
    return OpT::create(*this, attributes..., lhs, broadcast(rhs, shape));
  }
  /// 1 where the comparison holds, else 0.
  Value test(Value lhs, arith::CmpIPredicate predicate, Value rhs) {
    Value holds = apply<arith::CmpIOp>(lhs, rhs, predicate);
    return arith::ExtUIOp::create(*this, getIndexType(getShape(holds)), holds);
  }
  /// Along the last axis.
  Value sum(Value tensor) {
    Shape shape = getShape(tensor);
    return shape.back() == 1 ? reshape(tensor, ArrayRef(shape).drop_back())
                             : ReduceOp::create(*this, Reduction::Sum, tensor,
                                                std::ssize(shape) - 1);
  }
  /// The slices of `table` at `indices`, whose axes replace its first.
  Value take(Value table, Value indices, bool skips = false) {
    Shape shape = getShape(table), result = getShape(indices),
          column(shape.size(), size(1));
    column.front() = shape.front() = product(result);
    result.append(shape.begin() + 1, shape.end());
    indices = reshape(indices, column);
    return reshape(GatherOp::create(
                       *this, getTensorType(shape, getElementTypeOrSelf(table)),
                       table, indices, 0, skips),
                   result);
  }
};

struct Routes {
  Value owners, slots, sources;
};

} // namespace

static Routes sortRows(IndexBuilder &b, Value indices, AffineExpr matrices,
                       AffineExpr tiles, int64_t tileRows, const Dims &dims) {
  using namespace arith;
  using enum CmpIPredicate;
  AffineExpr rows = getShape(indices).front();
  Value all = b.count(matrices), height = b.number(b.size(tileRows));
  // This gather checks the indices, and counts negative ones from the end.
  Value chosen = b.take(all, b.reshape(indices, rows)), row = b.count(rows);

  bool isOneBlock = dims.getMax(rows) <= kMaxOneBlock;
  AffineExpr length = isOneBlock ? rows : b.size(kBlockRows),
             blocks = isOneBlock ? b.size(1) : rows.ceilDiv(length);
  Value place = b.reshape(b.count(blocks * length), {blocks, length}),
        block = b.apply<DivUIOp>(row, b.number(length));
  Value blocked =
      isOneBlock ? b.reshape(chosen, {blocks, length})
                 : b.take(chosen, b.apply<MinSIOp>(place, b.number(rows - 1)));
  // For each matrix and block, the rows that choose it.
  Value counts =
      b.sum(b.apply<AndIOp>(b.test(b.addAxis(b.addAxis(all)), eq, blocked),
                            b.test(place, slt, b.number(rows))));

  Value own = b.apply<DivUIOp>(
      b.apply<AddIOp>(b.sum(counts), b.number(b.size(tileRows - 1))), height);
  Value ends = b.sum(b.apply<MulIOp>(b.test(b.addAxis(all), sge, all), own));
  Value owners = b.sum(b.test(b.addAxis(b.count(tiles)), sge, ends));

  Value slots =
      b.apply<MulIOp>(b.take(b.apply<SubIOp>(ends, own), chosen), height);
  if (!isOneBlock) {
    Value earlier = b.test(b.addAxis(block), sgt, b.count(blocks));
    slots = b.apply<AddIOp>(
        slots, b.sum(b.apply<MulIOp>(earlier, b.take(counts, chosen))));
    blocked = b.take(blocked, block);
    place = b.take(place, block);
  }
  Value rank = b.sum(b.apply<AndIOp>(b.test(b.addAxis(chosen), eq, blocked),
                                     b.test(b.addAxis(row), sgt, place)));
  slots = b.apply<AddIOp>(slots, rank);

  Value zeros = b.broadcast(b.number(b.size(0)), tiles * tileRows);
  Value sources = ScatterOp::create(b, zeros.getType(), /*kind=*/nullptr, zeros,
                                    slots, row, 0);
  return {owners, slots, b.reshape(sources, {tiles, b.size(tileRows)})};
}

/// `known` has the routes of earlier products, by their indices and matrices.
static void groupRows(MatmulOp op,
                      DenseMap<std::pair<Value, AffineExpr>, Routes> &known) {
  GatherOp choice = op.getChoice();
  Shape lhs = getShape(op.getLhs()), result = getShape(op.getResult());
  if (!choice || choice.getSkips() || op.getTransposeLhs() || lhs.size() != 3 ||
      lhs[1] != 1 || !areEqual(lhs[0], getShape(op.getRhs())[0]))
    return;
  Dims dims(op);
  AffineExpr rows = getShape(op.getRhs())[0],
             matrices = getShape(choice.getData())[0];
  int64_t count = getStaticSize(matrices).value_or(0), most = dims.getMax(rows);
  if (count == 0 || most < std::max(count, kMinGroupedRows))
    return;
  // Room for twice the average, so that most matrices are read only once.
  int64_t tileRows = std::clamp<int64_t>(
      llvm::bit_floor<uint64_t>(2 * most / count), kMinTileRows, kMaxTileRows);
  AffineExpr tiles =
      getMinimum(rows, (rows + count * (tileRows - 1)).floorDiv(tileRows));
  if (getStaticSize(rows))
    tiles = getAffineConstantExpr(dims.getMax(tiles), op.getContext());
  if (dims.getMax(tiles) * tileRows *
          std::max({dims.getMax(lhs[2]), dims.getMax(result[2]), count}) >
      INT32_MAX)
    return;

  IndexBuilder b(op);
  Routes &routes = known[{choice.getIndices(), matrices}];
  if (!routes.slots)
    routes = sortRows(b, choice.getIndices(), matrices, tiles, tileRows, dims);
  Value grouped =
      b.take(b.reshape(op.getLhs(), {rows, lhs[2]}), routes.sources);
  Value sums = b.matmul(op, grouped,
                        b.take(choice.getData(), routes.owners, /*skips=*/true),
                        op.getType().getElementType());
  replaceWith(
      op, b.take(b.reshape(sums, {tiles * tileRows, result[2]}), routes.slots));
}

namespace {
struct GroupRowsPass : impl::GroupRowsPassBase<GroupRowsPass> {
  void runOnOperation() override {
    for (Block *body : getRunBodies(getOperation())) {
      DenseMap<std::pair<Value, AffineExpr>, Routes> known;
      for (MatmulOp op : llvm::to_vector(body->getOps<MatmulOp>()))
        groupRows(op, known);
    }
  }
};
} // namespace

} // namespace mlir::pumice
