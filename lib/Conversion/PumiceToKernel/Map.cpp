// Each invocation computes its own elements of the result:
//
//   for each of `unroll` passes, unrolled:
//     index = the next `vector` neighbouring elements
//     values = the tensor at index, or at `strip` neighbouring indices
//     results += epilogue(values)
//   store(results), once the loads of every pass have been issued

#include "Tiler.h"

namespace mlir::pumice {

/// One invocation applies all updates along the scatter's axis, in order, so
/// that updates of the same element need no atomics.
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

/// Computes `strip` neighbours along the second-last axis, on which `index`
/// counts strips. A last strip that would be short is moved back to overlap the
/// one before it, and stores only its new elements.
static void emitStrip(Tiler &tiler, PendingStores &stores, Value tensor,
                      const Indices &index, int64_t strip,
                      const Below &exists) {
  Index own = index.end()[-2] * strip;
  AffineExpr length = getShape(tensor).end()[-2];
  Index first = tiler.size(length).getDivisor() % strip == 0
                    ? own
                    : minimum(own, tiler.size(length) - strip);
  SmallVector<Indices> neighbours(strip, index);
  for (auto [i, neighbour] : llvm::enumerate(neighbours))
    neighbour.end()[-2] = first + i;
  SmallVector<Vector> values;
  if (auto reduction = tensor.getDefiningOp<ReduceOp>())
    values = reduceTogether(tiler.emitter, reduction, neighbours);
  for (const Indices &neighbour : llvm::drop_begin(neighbours, values.size()))
    values.push_back(tiler.emitter.valueAt(tensor, neighbour));
  for (auto [neighbour, value] : llvm::zip(neighbours, values))
    stores.add(tensor, neighbour, value,
               {exists, {neighbour.end()[-2] - own, strip}});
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
    shape.end()[-2] = shape.end()[-2].ceilDiv(strip);
  AffineExpr items = getProduct(shape, tensor.getContext());

  tiler.launch(
      items.ceilDiv(invocations * vector * unroll), invocations,
      [&](const Index &workgroup) {
        Index invocation = tiler.getInvocation(), limit = tiler.size(items);
        PendingStores stores(tiler.emitter);
        for (int64_t pass = 0; pass < unroll; ++pass) {
          Index start =
              ((workgroup * unroll + pass) * invocations + invocation) * vector;
          Indices index = tiler.b.space.delinearize(
              tiler.span(clamp(start, limit, vector), vector), shape);
          if (strip > 1)
            emitStrip(tiler, stores, tensor, index, strip, {start, limit});
          else
            stores.add(tensor, index, tiler.emitter.valueAt(tensor, index),
                       Below{start, limit});
        }
        stores.flush();
      });
}

} // namespace mlir::pumice
