#include "Tiler.h"

namespace mlir::pumice {

void Tiler::launch(AffineExpr workgroups, int64_t count,
                   function_ref<void(const Index &)> body) {
  invocations = count;
  AffineExpr one = b.getAffineConstantExpr(1);
  int64_t most = b.space.getDims().getMax(workgroups),
          width = target.maxWorkgroups[0];
  if (most <= width) {
    grid = {workgroups, one, one};
    if (most > 0)
      body(b.getId(kernel::Id::WorkgroupX, most));
    return;
  }
  // Too many for one axis: fold them into rows of nearly equal length.
  int64_t rows = llvm::divideCeilSigned(most, width);
  width = llvm::divideCeilSigned(most, rows);
  grid = {one * width, workgroups.ceilDiv(width), one};
  Index x = b.getId(kernel::Id::WorkgroupX, width);
  Index workgroup = b.getId(kernel::Id::WorkgroupY, rows) * width + x;
  b.when(Below{workgroup, size(workgroups)},
         [&] { body(b.assumeBelow(workgroup, most)); });
}

Index Tiler::getSubgroup() {
  subgroupSize = target.subgroupSize;
  return b.getId(kernel::Id::Subgroup, invocations / subgroupSize);
}

Index Tiler::getLane() {
  subgroupSize = target.subgroupSize;
  return b.getId(kernel::Id::Lane, subgroupSize);
}

Value Tiler::allocateChunks(int64_t count) {
  return b.allocate(count, kernel::getWordsType(kChunkBytes, b.getContext()));
}

} // namespace mlir::pumice
