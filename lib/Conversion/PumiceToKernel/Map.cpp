#include "Tiler.h"

namespace mlir::pumice {

void emitMap(Tiler &tiler, MapScheduleAttr schedule) {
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
