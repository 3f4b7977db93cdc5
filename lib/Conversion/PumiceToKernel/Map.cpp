#include "Tiler.h"

namespace mlir::pumice {

void emitMap(Tiler &tiler, int64_t invocations, int64_t vector,
             int64_t unroll) {
  Value tensor = getMapped(tiler.kernel);
  Shape shape = getShape(tensor);
  AffineExpr elements = getProduct(shape, tensor.getContext());
  tiler.launch(
      elements.ceilDiv(invocations * vector * unroll), invocations,
      [&](const Index &workgroup) {
        Index invocation = tiler.getInvocation(), limit = tiler.size(elements);
        PendingStores stores(tiler.emitter);
        for (int64_t pass = 0; pass < unroll; ++pass) {
          Index start =
              ((workgroup * unroll + pass) * invocations + invocation) * vector;
          Indices index = tiler.b.space.delinearize(
              tiler.span(clamp(start, limit, vector), vector), shape);
          stores.add(tensor, index, tiler.emitter.valueAt(tensor, index),
                     Below{start, limit});
        }
        stores.flush();
      });
}

} // namespace mlir::pumice
