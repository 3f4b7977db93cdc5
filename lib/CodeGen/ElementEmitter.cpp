#include "pumice/CodeGen/ElementEmitter.h"

#include "Arithmetic.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::pumice {

bool isPointwise(OpOperand &use) {
  Operation *op = use.getOwner();
  return op->hasTrait<OpTrait::Elementwise>() ||
         (isa<PolyvalOp>(op) && use.getOperandNumber() == 0);
}

ElementEmitter::ElementEmitter(KernelOp kernel, Block *body)
    : builder(kernel.getLoc(), body, Dims(kernel)), kernel(kernel), body(body) {
  for (Value tensor :
       llvm::concat<Value>(kernel.getInputs(), kernel.getResults()))
    body->addArgument(kernel::BufferType::get(kernel.getContext(),
                                              getElementTypeOrSelf(tensor)),
                      kernel.getLoc());
}

Value ElementEmitter::getBuffer(Value argument) {
  return body->getArgument(cast<BlockArgument>(argument).getArgNumber());
}

Lanes ElementEmitter::valueAt(Value tensor, ArrayRef<Index> index) {
  std::pair key(tensor.getAsOpaquePointer(), Indices(index));
  auto isVisible = [&](Value scalar) { return builder.isVisible(scalar); };
  if (auto earlier = known.find(key);
      earlier != known.end() &&
      llvm::all_of(earlier->second.getScalars(), isVisible))
    return earlier->second;
  Lanes lanes = compute(tensor, index);
  return known[key] = lanes;
}

Lanes ElementEmitter::compute(Value tensor, ArrayRef<Index> index) {
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return builder.load(getBuffer(tensor),
                        builder.space.linearize(index, getShape(tensor)));
  if (auto view = dyn_cast<ViewOpInterface>(op))
    return valueAt(op->getOperand(0),
                   view.getSourceIndex(builder.space, index));
  if (auto indexable = dyn_cast<IndexableOpInterface>(op))
    return indexable.emitAt(*this, index);
  if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat)))
    return getConstant(builder,
                       cast<TypedAttr>(splat.getSplatValue<Attribute>()));
  SmallVector<Lanes> operands;
  for (Value operand : op->getOperands())
    operands.push_back(valueAt(operand, index));
  return emitArithmetic(builder, op, operands);
}

void ElementEmitter::store(ArrayRef<Output> outputs,
                           ArrayRef<Below> conditions) {
  builder.when(conditions, [&] {
    for (const Output &output : outputs)
      builder.store(output.lanes, output.buffer, output.position);
  });
}

ElementEmitter::Places ElementEmitter::locateEpilogue(Value anchor,
                                                      ArrayRef<Index> index) {
  Places places;
  places[anchor] = Indices(index);
  for (Operation &op : kernel.getBody()->without_terminator()) {
    auto operand = llvm::find_if(
        op.getOperands(), [&](Value value) { return places.contains(value); });
    if (operand == op.operand_end())
      continue;
    Indices place = places[*operand];
    auto view = dyn_cast<InvertibleViewOpInterface>(op);
    places[op.getResult(0)] =
        view ? view.getResultIndex(builder.space, place) : place;
  }
  return places;
}

void ElementEmitter::prefetchEpilogue(Value anchor, ArrayRef<Index> index) {
  Places places = locateEpilogue(anchor, index);
  for (auto &[tensor, place] : llvm::drop_begin(places))
    for (OpOperand &use : tensor.getDefiningOp()->getOpOperands())
      if (isPointwise(use) && !places.contains(use.get()))
        valueAt(use.get(), place);
}

ElementEmitter::Outputs ElementEmitter::runEpilogue(Value anchor,
                                                    ArrayRef<Index> index,
                                                    const Lanes &lanes) {
  Places places = locateEpilogue(anchor, index);
  known[{anchor.getAsOpaquePointer(), Indices(index)}] = lanes;
  for (auto &[tensor, place] : llvm::drop_begin(places)) {
    Operation *op = tensor.getDefiningOp();
    Lanes values =
        isa<InvertibleViewOpInterface>(op)
            ? valueAt(op->getOperand(0), places.lookup(op->getOperand(0)))
            : compute(tensor, place);
    known[{tensor.getAsOpaquePointer(), place}] = values;
  }
  Outputs outputs;
  for (auto [number, result] : llvm::enumerate(kernel.getYielded()))
    outputs.push_back(
        {body->getArgument(kernel.getInputs().size() + number),
         builder.space.linearize(places[result], getShape(result)),
         valueAt(result, places[result])});
  return outputs;
}

Indices interleaveAxes(ArrayRef<Index> rest, ArrayRef<Index> row,
                       ArrayRef<int64_t> axes) {
  Indices index(rest);
  for (auto [axis, i] : llvm::zip_equal(axes, row))
    index.insert(index.begin() + axis, i);
  return index;
}

Shape getSizes(Value tensor, ArrayRef<int64_t> axes) {
  Shape shape = getShape(tensor);
  return llvm::map_to_vector<6>(axes,
                                [&](int64_t axis) { return shape[axis]; });
}

} // namespace mlir::pumice
