// The epilogue: the ops after a kernel's anchor. The anchor's elements are
// pushed forward through them, whereas other ops are computed on demand.

#include "pumice/CodeGen/ElementEmitter.h"

namespace mlir::pumice {

Value ElementEmitter::getResultBuffer(unsigned number) {
  return body->getArgument(kernel.getInputs().size() + number);
}

ElementEmitter::Place ElementEmitter::moveThrough(OpOperand &use, Place place) {
  if (auto view = dyn_cast<InvertibleViewOpInterface>(use.getOwner()))
    place.index = view.getResultIndex(builder.space, place.index);
  auto slice = dyn_cast<SliceOp>(use.getOwner());
  if (!slice)
    return place;
  if (getReading(use) == Reading::Crop) {
    // Elements outside the slice are computed as if inside, and not stored.
    for (auto [i, start, kept, whole] :
         llvm::zip(place.index, slice.getStarts(), getShape(slice.getResult()),
                   getShape(slice.getInput()))) {
      if (areEqual(kept, whole))
        continue;
      Index size = builder.space.getSize(kept);
      place.conditions.push_back({i - start, size});
      i = clamp(maximum(i - start, 0), size);
    }
    return place;
  }
  Index &column = place.index.back();
  if (getReading(use) == Reading::Grouped) {
    // A group of neighbouring columns gives one column of the result.
    column = column / countGrouped(use);
    return place;
  }
  // Columns outside the slice are computed as if inside, and not stored.
  int64_t size = slice.getType().getShape().back();
  Index run = (column / kEpilogueColumns).atComponent(0) -
              slice.getStarts().back() / kEpilogueColumns;
  place.conditions.push_back({run, size / kEpilogueColumns});
  column = clamp(maximum(run, 0), size / kEpilogueColumns) * kEpilogueColumns +
           column % kEpilogueColumns;
  return place;
}

ElementEmitter::Places ElementEmitter::locateEpilogue(Value anchor,
                                                      ArrayRef<Index> index) {
  Places places;
  places[anchor].index = Indices(index);
  if (!kernel.getAnchor()) {
    Place place = places[anchor];
    places[kernel.getYielded().front()] = place;
    return places;
  }
  for (Operation &op : kernel.getBody()->without_terminator()) {
    auto *use = llvm::find_if(op.getOpOperands(), [&](OpOperand &use) {
      return places.contains(use.get());
    });
    if (use == op.getOpOperands().end() || op.hasTrait<trait::Anchor>())
      continue;
    Place place = moveThrough(*use, places[use->get()]);
    places[op.getResult(0)] = place;
  }
  return places;
}

void ElementEmitter::prefetchEpilogue(Value anchor, ArrayRef<Index> index) {
  Places places = locateEpilogue(anchor, index);
  for (auto &[tensor, place] : llvm::drop_begin(places))
    for (OpOperand &use : tensor.getDefiningOp()->getOpOperands())
      if (getReading(use) == Reading::Pointwise && !places.contains(use.get()))
        valueAt(use.get(), place.index);
}

Vector ElementEmitter::computeInEpilogue(Value tensor, const Places &places) {
  Operation *op = tensor.getDefiningOp();
  if (auto inPlace = dyn_cast<InPlaceOpInterface>(op))
    return valueAt(inPlace.getUpdates(), places.lookup(tensor).index);
  if (!isa<ViewOpInterface>(op))
    return compute(tensor, places.lookup(tensor).index);
  OpOperand &use = op->getOpOperand(0);
  Indices source = places.lookup(use.get()).index;
  return getReading(use) == Reading::Grouped
             ? groupMemberAt(use.get(), source,
                             cast<SliceOp>(op).getStarts().back(),
                             countGrouped(use))
             : valueAt(use.get(), source);
}

/// Beyond a tile's edge an epilogue runs on sums that mean nothing, so what it
/// narrows is watched only where it is stored.
void ElementEmitter::watchNarrowing(Value result, const Places &places,
                                    Output &output) {
  while (result != places.front().first && places.contains(result) &&
         result.getDefiningOp()) {
    Operation *op = result.getDefiningOp();
    if (std::optional<float> limit = getOverflowLimit(op))
      output.watched = {valueAt(op->getOperand(0), places.lookup(result).index),
                        *limit};
    auto inPlace = dyn_cast<InPlaceOpInterface>(op);
    if (!inPlace && !isa<ViewOpInterface>(op))
      return;
    result = inPlace ? inPlace.getUpdates() : op->getOperand(0);
  }
}

ElementEmitter::Outputs ElementEmitter::locateUpdates(ScatterOp op,
                                                      ArrayRef<Index> index) {
  Shape shape = getShape(op.getResult());
  Index size = builder.space.getSize(shape[op.getAxis()]);
  Value buffer =
      getResultBuffer(llvm::find(kernel.getYielded(), op.getResult()) -
                      kernel.getYielded().begin());
  Vector updates = valueAt(op.getUpdates(), index);
  Vector positions = valueAt(op.getIndices(),
                             broadcastIndex(index, getShape(op.getIndices())));
  bool together = positions.size() == 1;
  Outputs outputs;
  for (unsigned component = 0; component < positions.size(); ++component) {
    Indices target = together ? Indices(index) : atComponent(index, component);
    Index position = builder.checkPosition(positions[component], size, size);
    target[op.getAxis()] = position;
    outputs.push_back({buffer,
                       builder.space.linearize(target, shape),
                       together ? updates : updates.at(component),
                       {{position, size}}});
  }
  return outputs;
}

ElementEmitter::Outputs ElementEmitter::runEpilogue(Value anchor,
                                                    ArrayRef<Index> index,
                                                    const Vector &vector) {
  Outputs outputs;
  if (getWidth(index) > kEpilogueColumns &&
      isa_and_present<MatmulOp, ReduceOp>(kernel.getAnchor())) {
    for (unsigned component = 0; component < getWidth(index); ++component)
      outputs.append(runEpilogue(anchor, atComponent(index, component),
                                 vector.at(component)));
    return outputs;
  }
  Places places = locateEpilogue(anchor, index);
  known[{anchor.getAsOpaquePointer(), Indices(index)}] = vector;
  for (auto &[tensor, place] : llvm::drop_begin(places)) {
    Vector values = computeInEpilogue(tensor, places);
    known[{tensor.getAsOpaquePointer(), place.index}] = values;
  }
  for (auto [number, result] : llvm::enumerate(kernel.getYielded())) {
    if (anchor.getDefiningOp<NormOp>() && kernel.isNormInput(result))
      places[result].index =
          builder.space.reshape(index, getShape(anchor), getShape(result));
    // A quantizing kernel yields its scales and its codes in separate calls.
    if (!places.contains(result))
      continue;
    const Place &place = places[result];
    auto scatter = result.getDefiningOp<ScatterOp>();
    Indices target = place.index;
    if (auto insert = result.getDefiningOp<InsertOp>())
      target[insert.getAxis()] = target[insert.getAxis()] + insert.getStart();
    Outputs own =
        scatter ? locateUpdates(scatter, place.index)
                : Outputs{{getResultBuffer(number),
                           builder.space.linearize(target, getShape(result)),
                           valueAt(result, place.index),
                           {}}};
    for (Output &output : own)
      output.conditions.append(place.conditions);
    watchNarrowing(result, places, own.front());
    outputs.append(own);
  }
  return outputs;
}

static void storeOutput(KernelBuilder &builder,
                        const ElementEmitter::Output &output) {
  unsigned width = 1;
  for (const Below &condition : output.conditions)
    width = std::max(width, condition.index.getWidth());
  if (width == 1)
    return builder.when(output.conditions, [&] {
      if (output.watched)
        builder.watchRange(output.watched->first, output.watched->second);
      builder.store(output.vector, output.buffer, output.position);
    });
  // A crop may keep some components of a vector, and drop others.
  for (unsigned component = 0; component < width; ++component) {
    ElementEmitter::Output own = output;
    own.position = own.position.atComponent(component);
    own.vector = own.vector.at(component);
    if (own.watched)
      own.watched->first = own.watched->first.at(component);
    for (Below &condition : own.conditions)
      condition.index = condition.index.atComponent(component);
    storeOutput(builder, own);
  }
}

void ElementEmitter::store(ArrayRef<Output> outputs,
                           ArrayRef<Below> conditions) {
  builder.when(conditions, [&] {
    for (const Output &output : outputs)
      storeOutput(builder, output);
  });
}

} // namespace mlir::pumice
