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
      return multiply(trip * stride + team.member * vector, carried);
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
    auto guarded = [&](ArrayRef<Index> index, bool isLhs) {
      return b.guardWithZero(Below{start, tile.k}, index, tile.product.element,
                             [&](ArrayRef<Index> at) {
                               return isLhs ? tile.readLhs(at[0], at[1])
                                            : tile.readRhs(at[0], at[1]);
                             });
    };
    Index k = tiler.span(start, vector),
          first = tile.firstColumn + team.number * columns;
    bool alongN = schedule.getAlongN();
    SmallVector<Vector> rhs;
    for (int64_t i = 0; i < (alongN ? vector : columns); ++i)
      rhs.push_back(
          alongN ? guarded({tiler.span(clamp(first, tile.n, columns), columns),
                            start + i},
                           false)
                 : guarded({clamp(first + i, tile.n), k}, false));

    int64_t terms = tile.product.getTermsPerWord();
    for (Vector &line : rhs)
      line = terms > 1 ? joinBytes(line) : line;

    KernelBuilder::Values sums = carried;
    for (int64_t row = 0; row < rows; ++row) {
      Vector lhs = guarded({clamp(tile.firstRow + row, tile.m), k}, true);
      lhs = terms > 1 ? joinBytes(lhs) : lhs;
      for (int64_t i = 0; i * terms < vector; ++i) {
        for (int64_t j = 0; j < columns; ++j) {
          Value &sum = sums[row * columns + j];
          sum = tile.accumulate(lhs[i], alongN ? rhs[i][j] : rhs[j][i], sum);
        }
      }
    }
    return sums;
  }

  /// Puts each four bytes along K into a word, and pads the last with zeros.
  Vector joinBytes(const Vector &bytes) {
    KernelBuilder::Values all = bytes.expand(vector), words;
    all.resize(llvm::alignTo(vector, 4), bytes.constant(0)[0]);
    int64_t run = getVectorWidth(std::ssize(all), kChunkBytes);
    for (int64_t first = 0; first < std::ssize(all); first += run)
      llvm::append_range(
          words,
          b.fromWords(b.toWords(ArrayRef(all).slice(first, run), b.getI8Type()),
                      b.getI32Type(), run / 4)
              .getScalars());
    return {b, words};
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
