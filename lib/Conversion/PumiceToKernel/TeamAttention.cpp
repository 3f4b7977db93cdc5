// Attention in scalar arithmetic. A row is one query of one head. A team of
// invocations divides the depth of a few rows that have their keys in common,
// and several teams with the same rows take turns at the keys:
//
//   query = load(this invocation's share of the depth);  sums = 0
//   for each of this team's turns:
//     scores = sum over the team of (query . keys), masked
//     raise the running peak, and rescale the total and the sums to it
//     sums += exp(scores - peak) * values
//   merge the peaks, totals and sums of the teams
//   epilogue(sums / total)

#include "AttentionRows.h"
#include "Team.h"

#include "pumice/CodeGen/Functions.h"

namespace mlir::pumice {

static int64_t countWorkgroupRows(TeamAttentionScheduleAttr schedule) {
  return schedule.getInvocations() /
         (schedule.getDepthInvocations() * schedule.getKeyTeams()) *
         schedule.getRows();
}

namespace {

class TeamAttentionEmitter {
public:
  using Values = KernelBuilder::Values;

  /// `place` is the workgroup's part, batch, group and tile of rows.
  TeamAttentionEmitter(Tiler &tiler, const Attention &attention,
                       TeamAttentionScheduleAttr schedule, const Indices &place)
      : tiler(tiler), b(tiler.b), attention(attention), op(attention.op),
        schedule(schedule), across(tiler, schedule.getDepthInvocations(), 1),
        turns(tiler, schedule.getKeyTeams(), schedule.getDepthInvocations()),
        part(place[0]), batch(place[1]),
        rowCount(tiler.size(attention.countRows())),
        keys(tiler, attention, batch, place[2],
             place[3] * countWorkgroupRows(schedule) / attention.headsPerGroup,
             (minimum((place[3] + 1) * countWorkgroupRows(schedule), rowCount) -
              1) /
                 attention.headsPerGroup) {
    Index first =
        place[3] * countWorkgroupRows(schedule) +
        turns.number / schedule.getDepthInvocations() * schedule.getRows();
    for (int64_t i = 0; i < schedule.getRows(); ++i) {
      Index row = clamp(first + i, rowCount);
      rows.push_back(
          {place[2] * attention.headsPerGroup + row % attention.headsPerGroup,
           row / attention.headsPerGroup,
           {first + i, rowCount},
           {}});
    }
  }

  void emit() {
    Values initial;
    for (Row &row : rows) {
      row.elements =
          readShare(attention.depth, /*padded=*/true, [&](const Index &column) {
            return tiler.emitter.valueAt(op.getQuery(),
                                         {batch, row.head, row.query, column});
          });
      OnlineSoftmax softmax = OnlineSoftmax::start(b);
      save({softmax,
            {b, softmax.total.expand(
                    getTeamWidth(attention.valueDepth, schedule))}},
           initial);
    }
    int64_t stride = schedule.getKeyTeams() * schedule.getKeys();
    Index steps = keys.countSteps(stride, part);
    finish(restore(
        b.loop(steps, initial, [&](const Index &step, ValueRange carried) {
          return attend((step * attention.parts + part) * stride +
                            turns.member * schedule.getKeys(),
                        restore(carried));
        })));
  }

private:
  struct Row {
    Index head, query;
    Below exists;
    Vector elements;
  };
  struct Progress {
    OnlineSoftmax softmax;
    Vector sums;
  };

  static void save(const Progress &progress, Values &carried) {
    carried.append({progress.softmax.peak[0], progress.softmax.total[0]});
    llvm::append_range(carried, progress.sums.getScalars());
  }
  std::vector<Progress> restore(ValueRange carried) {
    std::vector<Progress> all;
    for (size_t each = carried.size() / rows.size(); !carried.empty();
         carried = carried.drop_front(each))
      all.push_back({{{b, carried[0]}, {b, carried[1]}},
                     {b, carried.slice(2, each - 2)}});
    return all;
  }

  /// Where the run that starts at element `i` of this invocation's share lies.
  Index getColumn(int64_t i, int64_t vector) {
    return i * schedule.getDepthInvocations() + across.member * vector;
  }

  /// Reads this invocation's share of the depth. Elements past the end are
  /// zeros if `padded`, and otherwise repeat the last ones.
  Vector readShare(int64_t depth, bool padded,
                   function_ref<Vector(const Index &)> read) {
    int64_t vector = getVectorWidth(depth, 8);
    Values scalars;
    for (int64_t i = 0; i < getTeamWidth(depth, schedule); i += vector) {
      Index column = getColumn(i, vector),
            run = tiler.span(clamp(column, depth, vector), vector);
      Vector values =
          !padded ? read(run)
                  : b.guardWithZero(
                        Below{column, depth}, run, attention.element,
                        [&](ArrayRef<Index> at) { return read(at[0]); });
      scalars.append(values.expand(vector));
    }
    return {b, scalars};
  }

  SmallVector<Vector> readKeys(Value operand, int64_t depth,
                               const Index &firstKey) {
    return llvm::map_to_vector(llvm::seq(schedule.getKeys()), [&](int64_t i) {
      return readShare(depth, /*padded=*/false, [&](const Index &column) {
        return keys.read(operand, clamp(firstKey + i, keys.visible), column);
      });
    });
  }

  Values attend(const Index &firstKey, std::vector<Progress> progress) {
    SmallVector<Vector> keyShares =
                            readKeys(op.getKey(), attention.depth, firstKey),
                        valueShares = readKeys(op.getValue(),
                                               attention.valueDepth, firstKey);
    Values partial;
    for (const Row &row : rows) {
      for (const Vector &key : keyShares) {
        Vector sum = key.constant(0);
        for (unsigned i = 0; i < key.size(); ++i)
          sum = multiplyAdd(row.elements.at(i), key.at(i), sum);
        partial.push_back(sum[0]);
      }
    }
    Vector products = across.reduce(Reduction::Sum, {b, partial});

    auto offsets = llvm::to_vector(llvm::seq(schedule.getKeys()));
    Values carried;
    for (auto [number, row, own] : llvm::enumerate(rows, progress)) {
      AttentionKeys::Pairing pairing{row.head, row.query, firstKey, offsets};
      Vector scores = keys.hide(
          keys.scaleAndMask(
              products.slice(number * offsets.size(), offsets.size()), pairing),
          pairing);
      own.sums = own.sums * own.softmax.raise(getLargest(scores));
      Vector weights = own.softmax.weigh(scores);
      for (auto [i, value] : llvm::enumerate(valueShares))
        own.sums = multiplyAdd(weights.at(i), value, own.sums);
      save(own, carried);
    }
    return carried;
  }

  void finish(std::vector<Progress> progress) {
    Values peaks, partial;
    for (const Progress &own : progress)
      peaks.push_back(own.softmax.peak[0]);
    Vector peak = turns.reduce(Reduction::Max, {b, peaks});
    for (auto [number, own] : llvm::enumerate(progress)) {
      llvm::append_range(
          partial,
          (own.sums * own.softmax.raise(peak.at(number))).getScalars());
      partial.push_back(own.softmax.total[0]);
    }
    Vector merged = turns.reduce(Reduction::Sum, {b, partial});
    size_t each = partial.size() / rows.size();
    b.when(Below{turns.member, 1}, [&] {
      PendingStores stores(tiler.emitter);
      for (auto [number, row] : llvm::enumerate(rows)) {
        ArrayRef<Value> own = merged.getScalars().slice(number * each, each);
        finishRow(stores, row,
                  {{peak.at(number), {b, own.back()}}, {b, own.drop_back()}});
      }
      stores.flush();
    });
  }

  void finishRow(PendingStores &stores, const Row &row,
                 const Progress &progress) {
    auto add = [&](const Index &column, const Vector &values,
                   const Below &inside) {
      stores.add(op, keys.locateResult(part, row.head, row.query, column),
                 values, {row.exists, inside});
    };
    int64_t depth = attention.valueDepth, vector = getVectorWidth(depth, 8);
    Vector results =
        progress.sums * emitReciprocalOrZero(progress.softmax.total);
    for (int64_t i = 0; i < results.size(); i += vector) {
      Index column = getColumn(i, vector);
      add(tiler.span(clamp(column, depth, vector), vector),
          {b, results.getScalars().slice(i, vector)}, {column, depth});
    }
    if (op.getParts())
      add(tiler.span(depth, AttentionOp::kPartColumns),
          progress.softmax.getPartColumns(), {across.member, 1});
  }

  Tiler &tiler;
  KernelBuilder &b;
  const Attention &attention;
  AttentionOp op;
  TeamAttentionScheduleAttr schedule;
  /// The invocations that divide a row's depth, and those that divide its keys.
  Team across, turns;
  Index part, batch, rowCount;
  AttentionKeys keys;
  std::vector<Row> rows;
};

} // namespace

void emitTeamAttention(Tiler &tiler, TeamAttentionScheduleAttr schedule) {
  Attention attention(tiler.kernel);
  Shape order = {tiler.b.getAffineConstantExpr(attention.parts),
                 attention.batch, attention.groups,
                 attention.countRows().ceilDiv(countWorkgroupRows(schedule))};
  tiler.launch(getProduct(order, schedule.getContext()),
               schedule.getInvocations(), [&](const Index &workgroup) {
                 TeamAttentionEmitter(
                     tiler, attention, schedule,
                     tiler.b.space.delinearize(workgroup, order))
                     .emit();
               });
}

} // namespace mlir::pumice
