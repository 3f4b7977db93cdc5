#include "Tiler.h"

namespace mlir::pumice {

/// Updates that may meet are all one invocation's, which keeps their order.
static void emitCombiningScatter(Tiler &tiler, ScatterOp op, Reduction kind,
                                 int64_t invocations) {
  KernelBuilder &b = tiler.b;
  Shape lines = getShape(op.getUpdates());
  AffineExpr length =
      std::exchange(lines[op.getAxis()], b.getAffineConstantExpr(1));
  AffineExpr count = getProduct(lines, b.getContext());
  auto walkLine = [&](const Index &line) {
    Indices index = b.space.delinearize(line, lines);
    b.loop(tiler.size(length), {}, [&](const Index &i, ValueRange) {
      index[op.getAxis()] = i;
      ElementEmitter::Output update =
          tiler.emitter.locateUpdates(op, index).front();
      b.when(update.conditions, [&] {
        Vector old = b.load(update.buffer, update.position);
        b.store(combine(kind, old, update.vector), update.buffer,
                update.position);
      });
      return KernelBuilder::Values();
    });
  };
  tiler.launch(
      count.ceilDiv(invocations), invocations, [&](const Index &workgroup) {
        Index line = workgroup * invocations + tiler.getInvocation(),
              limit = tiler.size(count);
        b.when(Below{line, limit}, [&] { walkLine(clamp(line, limit)); });
      });
}

void emitMap(Tiler &tiler, MapScheduleAttr schedule) {
  if (auto scatter =
          tiler.kernel.getYielded().front().getDefiningOp<ScatterOp>())
    if (std::optional<Reduction> kind = scatter.getKind())
      return emitCombiningScatter(tiler, scatter, *kind,
                                  schedule.getInvocations());
  int64_t invocations = schedule.getInvocations(),
          vector = schedule.getVector();
  int64_t unroll = schedule.getUnroll(), strip = schedule.getStrip();
  Value tensor = getMapped(tiler.kernel);
  // The shape in strips.
  Shape shape = getShape(tensor);
  if (strip > 1)
    shape.end()[-2] = shape.end()[-2].floorDiv(strip);
  AffineExpr items = getProduct(shape, tensor.getContext());

  tiler.launch(
      items.ceilDiv(invocations * vector * unroll), invocations,
      [&](const Index &workgroup) {
        Index invocation = tiler.getInvocation(), limit = tiler.size(items);
        PendingStores stores(tiler.emitter);
        for (int64_t pass = 0; pass < unroll; ++pass) {
          Index start =
              ((workgroup * unroll + pass) * invocations + invocation) * vector;
          Indices first = tiler.b.space.delinearize(
              tiler.span(clamp(start, limit, vector), vector), shape);
          for (int64_t neighbour = 0; neighbour < strip; ++neighbour) {
            Indices index = first;
            if (strip > 1)
              index.end()[-2] = first.end()[-2] * strip + neighbour;
            stores.add(tensor, index, tiler.emitter.valueAt(tensor, index),
                       Below{start, limit});
          }
        }
        stores.flush();
      });
}

} // namespace mlir::pumice
