// Products with few rows, whose time goes into reading the right operand once.
// A team of invocations computes `rows` by `columns` results, and its members
// take turns along K:
//
//   for k = member * vector; k < K; k += team size * vector:
//     b = load(right, k .. k + vector, the team's columns)
//     for each row:
//       a = load(left, row, k .. k + vector)
//       sums[row][column] += dot(a, b[column])
//   sums = sum over the team
//   if member == 0: epilogue(sums)

#include "ProductTile.h"
#include "Team.h"

#include "pumice/CodeGen/Decoding.h"

namespace mlir::pumice {

namespace {

class GemvEmitter {
public:
  GemvEmitter(ProductTile &tile, GemvScheduleAttr schedule)
      : tile(tile), tiler(tile.tiler), b(tiler.b), schedule(schedule),
        rows(schedule.getRows()), columns(schedule.getColumns()),
        vector(schedule.getVector()),
        team(tiler, schedule.getKInvocations(),
             schedule.getAlongN()
                 ? tiler.invocations / schedule.getKInvocations()
                 : 1) {}

  void emit() {
    emitPrologue(tiler);
    Type type = tile.product.getSumType();
    int64_t stride = schedule.getKInvocations() * vector;
    auto step = [&](const Index &trip, ValueRange carried) {
      Index start = trip * stride + team.member * vector;
      return tile.product.groupSize != 0 && !schedule.getAlongN()
                 ? multiplyCodes(start, carried)
                 : multiply(start, carried);
    };
    Vector partial(b, b.loop(ceilDiv(tile.k, stride),
                             getConstant(b, type, 0).expand(rows * columns),
                             step, tiler.target.maxAccumulators / 32));
    // A gather in the epilogue, as in a step of an LSTM, is two loads of which
    // one waits for the other. Started here, they overlap with the sums.
    if (rows == 1 && columns <= kEpilogueColumns &&
        !tiler.kernel.getBody()->getOps<GatherOp>().empty())
      tile.prefetch(0, team.number * columns, columns);
    Vector sums = team.reduce(Reduction::Sum, partial);
    b.when(Below{team.member, 1}, [&] {
      for (int64_t row = 0; row < rows; ++row)
        tile.finish(row, team.number * columns,
                    Vector(b, sums.getScalars().slice(row * columns, columns)));
      tile.stores.flush();
    });
  }

private:
  /// Adds the products at `vector` values of k from `start` on.
  KernelBuilder::Values multiply(const Index &start, ValueRange carried) {
    auto guarded = [&](ArrayRef<Index> index) {
      return b.guardWithZero(
          Below{start, tile.k}, index, tile.product.element,
          [&](ArrayRef<Index> at) { return tile.readRhs(at[0], at[1]); });
    };
    Index k = tiler.span(start, vector),
          first = tile.firstColumn + team.number * columns;
    bool alongN = schedule.getAlongN();
    SmallVector<Vector> rhs;
    for (int64_t i = 0; i < (alongN ? vector : columns); ++i)
      rhs.push_back(
          alongN ? guarded({tiler.span(clamp(first, tile.n, columns), columns),
                            start + i})
                 : guarded({clamp(first + i, tile.n), k}));

    int64_t terms = tile.product.getTermsPerWord();
    for (Vector &line : rhs)
      line = terms > 1 ? joinBytes(b, line, vector) : line;

    KernelBuilder::Values sums = carried;
    for (int64_t row = 0; row < rows; ++row) {
      Vector lhs = readLhs(row, start);
      lhs = terms > 1 ? joinBytes(b, lhs, vector) : lhs;
      for (int64_t i = 0; i * terms < vector; ++i) {
        for (int64_t j = 0; j < columns; ++j) {
          Value &sum = sums[row * columns + j];
          sum = tile.accumulate(lhs[i], alongN ? rhs[i][j] : rhs[j][i], sum);
        }
      }
    }
    return sums;
  }

  /// Likewise for encoded weights, whose scale and offset are applied once to
  /// each group's sum.
  KernelBuilder::Values multiplyCodes(const Index &start, ValueRange carried) {
    auto encoded = MatmulOp(tile.product.op)
                       .getMatrices()
                       .getDefiningOp<EncodedOpInterface>();
    // Past the end of K the left operand is zero, so any weights will do.
    Index k = tiler.span(clamp(start, tile.k, vector), vector),
          first = tile.firstColumn + team.number * columns;
    auto rhs = llvm::map_to_vector<4>(llvm::seq(columns), [&](int64_t j) {
      return readTerms(tiler.emitter, encoded,
                       tile.locateRhs(clamp(first + j, tile.n), k));
    });
    KernelBuilder::Values sums = carried;
    for (int64_t row = 0; row < rows; ++row) {
      Vector lhs = readLhs(row, start);
      for (auto [j, terms] : llvm::enumerate(rhs)) {
        Value &sum = sums[row * columns + j];
        for (int64_t i = 0; i < vector;)
          sum = addGroup(lhs, terms, i, {b, sum})[0];
      }
    }
    return sums;
  }

  /// Adds the products of the group that starts at component `i`, and moves `i`
  /// past it.
  Vector addGroup(const Vector &lhs, const WeightTerms &rhs, int64_t &i,
                  const Vector &sum) const {
    int64_t first = i;
    Vector dot = lhs.at(i) * rhs.level.at(i), total = lhs.at(i);
    while (++i < vector && rhs.scale[i] == rhs.scale[first]) {
      dot = multiplyAdd(lhs.at(i), rhs.level.at(i), dot);
      total = total + lhs.at(i);
    }
    dot = dot * rhs.scale.at(first);
    return sum + (rhs.offset ? dot - total * rhs.offset->at(first) : dot);
  }

  Vector readLhs(int64_t row, const Index &start) {
    return b.guardWithZero(
        Below{start, tile.k},
        {clamp(tile.firstRow + row, tile.m), tiler.span(start, vector)},
        tile.product.element,
        [&](ArrayRef<Index> at) { return tile.readLhs(at[0], at[1]); });
  }

  ProductTile &tile;
  Tiler &tiler;
  KernelBuilder &b;
  GemvScheduleAttr schedule;
  int64_t rows, columns, vector;
  Team team;
};

} // namespace

void emitGemv(Tiler &tiler, GemvScheduleAttr schedule) {
  int64_t teams = schedule.getInvocations() / schedule.getKInvocations();
  ProductTile::launch(
      tiler, Product(tiler.kernel), schedule.getRows(),
      teams * schedule.getColumns(), schedule.getInvocations(),
      [&](ProductTile &tile) { GemvEmitter(tile, schedule).emit(); });
}

} // namespace mlir::pumice
