#include "Work.h"

#include "pumice/Schedule/Attention.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::pumice {

int64_t countFlops(KernelOp kernel) {
  Dims dims(kernel);
  if (isa_and_present<AttentionOp>(kernel.getAnchor())) {
    Attention attention(kernel);
    return 2 * (attention.depth + attention.valueDepth) *
           dims.getMaxElements({attention.batch, attention.heads,
                                attention.queries, attention.keys});
  }
  // A depthwise convolution is a sum of products too.
  if (auto sum = dyn_cast_if_present<ReduceOp>(kernel.getAnchor());
      sum && sum.getInput().getDefiningOp<arith::MulFOp>())
    return 2 * dims.getMaxElements(sum.getInput().getType());
  auto matmul = dyn_cast_if_present<MatmulOp>(kernel.getAnchor());
  if (!matmul)
    return 0;
  return 2 * dims.getMaxElements(matmul.getType()) *
         dims.getMax(getShape(matmul.getLhs())[matmul.getLhsKAxis()]);
}

/// How many elements of `tensor` its kernel reads, at most.
static int64_t countRead(Value tensor, const Dims &dims) {
  int64_t all = dims.getMaxElements(tensor.getType()), read = 0;
  for (OpOperand &use : tensor.getUses()) {
    Operation *op = use.getOwner();
    if (auto writer = dyn_cast<InPlaceOpInterface>(op);
        writer && writer.getData() == tensor)
      continue;
    bool passesOn = use.getOperandNumber() == 0 &&
                    (isa<ViewOpInterface, GatherOp>(op) ||
                     isa<arith::ExtFOp, arith::TruncFOp>(op));
    read += passesOn ? std::min(all, countRead(op->getResult(0), dims)) : all;
  }
  return std::min(all, read);
}

int64_t countUntouchedBytes(KernelOp kernel) {
  Dims dims(kernel);
  int64_t bytes = 0;
  auto add = [&](Value tensor, int64_t touched) {
    bytes +=
        std::max<int64_t>(dims.getMaxElements(tensor.getType()) - touched, 0) *
        getElementBytes(getElementTypeOrSelf(tensor));
  };
  for (Value operand : kernel.getBody()->getArguments())
    add(operand, countRead(operand, dims));
  for (Value result : kernel.getYielded())
    if (auto writer = result.getDefiningOp<InPlaceOpInterface>())
      add(result, dims.getMaxElements(writer.getUpdates().getType()));
  return bytes;
}

} // namespace mlir::pumice
