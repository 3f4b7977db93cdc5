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
//
// With `in_integers`, `a` is rounded to 16-bit integers, whose high and low
// bytes each meet the codes of `b` in dot products.

#include "FixedPoint.h"
#include "ProductTile.h"
#include "Team.h"

#include "pumice/CodeGen/Decoding.h"

#include <numeric>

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
      if (schedule.getInIntegers())
        return multiplyIntegers(start, carried);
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

  /// What `read` makes of each column's encoded weights.
  template <typename Codes>
  SmallVector<Codes, 4> readColumns(const Index &start,
                                    Codes (*read)(ElementEmitter &,
                                                  EncodedOpInterface,
                                                  ArrayRef<Index>)) {
    auto encoded = MatmulOp(tile.product.op)
                       .getMatrices()
                       .getDefiningOp<EncodedOpInterface>();
    // Past the end of K the left operand is zero, so any weights will do.
    Index k = tiler.span(clamp(start, tile.k, vector), vector),
          first = tile.firstColumn + team.number * columns;
    return llvm::map_to_vector<4>(llvm::seq(columns), [&](int64_t j) {
      return read(tiler.emitter, encoded,
                  tile.locateRhs(clamp(first + j, tile.n), k));
    });
  }

  /// Component `i` of each column's `field`. Arithmetic on such vectors takes
  /// the columns in turn, so a driver loads them all before it waits for any.
  template <typename Codes>
  Vector across(const SmallVector<Codes, 4> &rhs, Vector Codes::*field,
                int64_t i) const {
    return {b, llvm::map_to_vector(
                   rhs, [&](const Codes &codes) { return (codes.*field)[i]; })};
  }

  /// Calls `add` with each row's left operand and its sums.
  KernelBuilder::Values
  forEachRow(const Index &start, ValueRange carried,
             function_ref<Vector(const Vector &, Vector)> add) {
    KernelBuilder::Values sums;
    for (int64_t row = 0; row < rows; ++row)
      sums.append(
          add(readLhs(row, start), {b, carried.slice(row * columns, columns)})
              .expand(columns));
    return sums;
  }

  KernelBuilder::Values multiplyIntegers(const Index &start,
                                         ValueRange carried) {
    auto rhs = readColumns(start, readCodeWords);
    int64_t size = std::gcd(vector, tile.product.groupSize);
    return forEachRow(start, carried, [&](const Vector &lhs, Vector sums) {
      for (int64_t i = 0; i < vector; i += size) {
        FixedPoint group(b, lhs.slice(i, size).expand(size),
                         rhs.front().alternates);
        sums = sums - group.total * across(rhs, &CodeWords::offset, i);
        Vector dots = group.dot([&](int64_t word) {
          return across(rhs, &CodeWords::words, i / 4 + word);
        });
        sums = multiplyAdd(dots, across(rhs, &CodeWords::scale, i), sums);
      }
      return sums;
    });
  }

  /// In floats. A scale and an offset are applied once to each group's sum.
  KernelBuilder::Values multiplyCodes(const Index &start, ValueRange carried) {
    auto rhs = readColumns(start, readTerms);
    const WeightTerms &any = rhs.front();
    return forEachRow(start, carried, [&](const Vector &lhs, Vector sums) {
      for (int64_t i = 0; i < vector;) {
        int64_t first = i;
        Vector dots = lhs.at(i) * across(rhs, &WeightTerms::level, i),
               total = lhs.at(i);
        for (++i; i < vector && any.scale[i] == any.scale[first]; ++i) {
          dots =
              multiplyAdd(lhs.at(i), across(rhs, &WeightTerms::level, i), dots);
          total = total + lhs.at(i);
        }
        dots = dots * across(rhs, &WeightTerms::scale, first);
        if (any.offset.size() != 0)
          dots = dots - total * across(rhs, &WeightTerms::offset, first);
        sums = sums + dots;
      }
      return sums;
    });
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
