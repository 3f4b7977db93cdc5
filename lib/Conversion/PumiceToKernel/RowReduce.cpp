// Reductions, softmax and norms. A team of invocations shares each row, and the
// op's `emitRow` says what to do with it. For a layer norm that gives:
//
//   x        = load(this invocation's share of the row)
//   mean     = sum over the team of sum(x) / length
//   variance = sum over the team of sum((x - mean)^2) / length
//   epilogue((x - mean) / sqrt(variance + epsilon))
//
// A share too long for registers is a loop, and each pass loads it again. The
// `copies` of a workgroup all compute the statistics, and divide the last line.

#include "Team.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::pumice {

namespace {

class RowWalker : public RowEmitter {
public:
  RowWalker(Tiler &tiler, const Rows &rows, RowReduceScheduleAttr schedule,
            const Index &workgroup)
      : tiler(tiler), b(tiler.b), rows(rows),
        teamSize(schedule.getRowInvocations()),
        rowWidth(schedule.getAcrossRows() ? schedule.getVector() : 1),
        width(schedule.getVector() / rowWidth), copies(schedule.getCopies()),
        copy(workgroup % copies),
        team(tiler, teamSize,
             schedule.getAcrossRows() ? tiler.invocations / teamSize : 1) {
    Index first =
        (workgroup / copies * (tiler.invocations / teamSize) + team.number) *
        rowWidth;
    isRow = {first, tiler.size(rows.count)};
    rest = b.space.delinearize(
        tiler.span(clamp(first, isRow.limit, rowWidth), rowWidth), rows.rest);
  }

  KernelBuilder &getBuilder() override { return b; }

  Vector reduce(Reduction kind, Function term) override {
    Type element = getElementTypeOrSelf(rows.input);
    TypedAttr identity = getIdentity(kind, element);
    Vector partial(
        b,
        walk(getConstant(b, identity).expand(rowWidth * width),
             [&](const Indices &index, const Below &inside, ValueRange sums) {
               Vector x = tiler.emitter.valueAt(rows.input, index);
               prefetch(index);
               current = index;
               Vector value = b.guard(
                   inside, index, kernel::getComputeType(element),
                   [&](ArrayRef<Index>) { return term(x); },
                   [&](ArrayRef<Index>) { return getConstant(b, identity); });
               return combine(kind, Vector(b, sums), value).expand(sums.size());
             }));
    for (int64_t half = width / 2; half > 0; half /= 2)
      partial = combine(kind, Vector(b, partial.getScalars().take_front(half)),
                        Vector(b, partial.getScalars().drop_front(half)));
    return team.reduce(kind, partial);
  }

  Vector read(Value operand) override {
    return tiler.emitter.valueAt(operand, current);
  }

  void yield(const Vector &result, ArrayRef<Index> leading) override {
    Indices index(leading);
    index.append(rest);
    b.when({isRow, {team.member, 1}}, [&] {
      tiler.emitter.store(tiler.emitter.runEpilogue(
                              rows.op->getResults().back(), index, result),
                          {});
    });
  }

  void yieldEach(Function result) override {
    walk(
        {},
        [&](const Indices &index, const Below &inside, ValueRange) {
          Vector vector = result(tiler.emitter.valueAt(rows.input, index));
          tiler.emitter.store(
              tiler.emitter.runEpilogue(rows.op->getResult(0), index, vector),
              {isRow, inside});
          return KernelBuilder::Values();
        },
        copies);
  }

  /// Switches to another op whose rows have the same shape, so that it can use
  /// elements that are still in registers.
  void turnTo(Operation *op) { rows = Rows(op); }

private:
  using Step = function_ref<KernelBuilder::Values(const Indices &,
                                                  const Below &, ValueRange)>;

  /// Starts to load a short norm's scale and bias before its statistics.
  void prefetch(const Indices &index) {
    constexpr int64_t kMaxElements = 16;
    if (isa<NormOp>(*rows.op) && !isa<MatmulOp>(tiler.kernel.getAnchor()) &&
        tiler.size(rows.length).getBounds().max * rowWidth <=
            kMaxElements * teamSize)
      tiler.emitter.prefetchEpilogue(rows.op->getResult(0), index);
  }

  /// Visits this invocation's share of the row. When that is unrolled, the
  /// emitter finds the elements still in registers on the next walk. So many
  /// copies of the workgroup take `turns`.
  KernelBuilder::Values walk(ValueRange initial, Step step, int64_t turns = 1) {
    Index length = tiler.size(rows.length);
    auto body = [&](const Index &trip, ValueRange carried) {
      Index start =
          ((trip * turns + copy % turns) * teamSize + team.member) * width;
      Indices row = b.space.delinearize(
          tiler.span(clamp(start, length, width), width), rows.row);
      return step(interleaveAxes(rest, row, rows.axes), {start, length},
                  carried);
    };
    return b.loop(ceilDiv(length, turns * teamSize * width), initial, body,
                  tiler.target.maxAccumulators / 2 / (rowWidth * width));
  }

  Tiler &tiler;
  KernelBuilder &b;
  Rows rows;
  int64_t teamSize;
  /// The vector's width across rows, and along the row; one of them is 1.
  int64_t rowWidth, width;
  int64_t copies;
  Index copy;
  Team team;
  Below isRow;
  /// The row's index along the other axes, and that of the element in hand.
  Indices rest, current;
};

} // namespace

void emitPrologue(Tiler &tiler) {
  NormOp norm = tiler.kernel.getPrologue();
  if (!norm)
    return;
  Rows rows(norm);
  auto schedule = RowReduceScheduleAttr::get(
      norm.getContext(), tiler.invocations,
      getVectorWidth(tiler.invocations, tiler.invocations),
      getVectorWidth(tiler.size(rows.length).getDivisor(), 8),
      /*across_rows=*/false, /*copies=*/1);
  RowWalker walker(tiler, rows, schedule, 0);
  tiler.emitter.prologue = measureRow(norm, walker);
}

void emitRowReduce(Tiler &tiler, RowReduceScheduleAttr schedule) {
  Rows rows(tiler.kernel.getAnchor());
  int64_t perWorkgroup = schedule.getInvocations() /
                         schedule.getRowInvocations() *
                         (schedule.getAcrossRows() ? schedule.getVector() : 1);
  tiler.launch(rows.count.ceilDiv(perWorkgroup) * schedule.getCopies(),
               schedule.getInvocations(), [&](const Index &workgroup) {
                 RowWalker walker(tiler, rows, schedule, workgroup);
                 if (NormOp norm = tiler.kernel.getPrologue()) {
                   walker.turnTo(norm);
                   Statistics statistics = measureRow(norm, walker);
                   tiler.emitter.prologue = statistics;
                   walker.yieldEach([&](const Vector &x) {
                     return statistics.normalize(x);
                   });
                   walker.turnTo(rows.op);
                 }
                 emitRow(rows.op, walker);
               });
}

} // namespace mlir::pumice
