#include "pumice/CodeGen/ElementEmitter.h"

#include "Arithmetic.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

namespace mlir::pumice {

/// Calls `visit` with one of the dialect's ops, as its own class.
template <typename Visit>
static void visitAsOwnClass(Operation *op, Visit visit) {
  TypeSwitch<Operation *>(op)
      .template Case<
#define GET_OP_LIST
#include "pumice/Dialect/Pumice/IR/PumiceOps.cpp.inc"
          >(visit);
}

void emitRow(RowOpInterface op, RowEmitter &row) {
  visitAsOwnClass(op, [&](auto own) {
    if constexpr (decltype(own)::template hasTrait<RowOpInterface::Trait>())
      own.emitRow(row);
  });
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

Vector ElementEmitter::valueAt(Value tensor, ArrayRef<Index> index) {
  std::pair key(tensor.getAsOpaquePointer(), Indices(index));
  auto isVisible = [&](Value scalar) { return builder.isVisible(scalar); };
  if (auto earlier = known.find(key);
      earlier != known.end() &&
      llvm::all_of(earlier->second.getScalars(), isVisible))
    return earlier->second;
  Vector vector = compute(tensor, index);
  Operation *op = tensor.getDefiningOp();
  if (std::optional<float> limit = getOverflowLimit(op))
    builder.watchRange(valueAt(op->getOperand(0), index), *limit);
  return known[key] = vector;
}

void ElementEmitter::prefetch(Value tensor, ArrayRef<Index> index) {
  std::set<std::pair<const void *, Indices>> seen;
  SmallVector<std::pair<Value, Indices>> pending = {{tensor, Indices(index)}};
  while (!pending.empty()) {
    auto [value, at] = pending.pop_back_val();
    if (!seen.emplace(value.getAsOpaquePointer(), at).second)
      continue;
    Operation *op = value.getDefiningOp();
    if (auto view = dyn_cast_if_present<ViewOpInterface>(op))
      pending.emplace_back(op->getOperand(0),
                           view.getSourceIndex(builder.space, at));
    else if (op && op->hasTrait<OpTrait::Elementwise>())
      for (Value operand : op->getOperands())
        pending.emplace_back(operand, at);
    else
      valueAt(value, at);
  }
}

/// Reads some channels of one pixel. If they lie in one aligned run, this asks
/// for the whole run, and reads of its other channels then share that load.
static Vector readChannels(ElementEmitter &emitter, Value image,
                           Indices index) {
  IndexSpace &space = emitter.builder.space;
  Index channel = index.back(), first = channel.atComponent(0);
  int64_t run =
      std::gcd(std::gcd((first - first.getOffset()).getDivisor(), int64_t{8}),
               space.getSize(getShape(image).back()).getDivisor());
  Index start = first / run * run;
  SmallVector<int64_t> places;
  for (unsigned component : llvm::seq(channel.getWidth()))
    places.push_back(
        (channel.atComponent(component) - start).getConstant().value_or(run));
  if (getWidth(ArrayRef(index).drop_back()) > 1 ||
      llvm::any_of(places, [&](int64_t i) { return i < 0 || i >= run; }))
    return emitter.valueAt(image, index);
  index.back() = start + space.getComponent(run);
  Vector all = emitter.valueAt(image, index);
  return {emitter.builder,
          llvm::map_to_vector(places, [&](int64_t i) { return all[i]; })};
}

Vector ElementEmitter::compute(Value tensor, ArrayRef<Index> index) {
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return builder.load(getBuffer(tensor),
                        builder.space.linearize(index, getShape(tensor)));
  if (auto windows = dyn_cast<WindowsOp>(op))
    return readChannels(*this, windows.getInput(),
                        windows.getSourceIndex(builder.space, index));
  if (auto view = dyn_cast<ViewOpInterface>(op))
    return valueAt(op->getOperand(0),
                   view.getSourceIndex(builder.space, index));
  std::optional<Vector> emitted;
  visitAsOwnClass(op, [&](auto own) {
    if constexpr (decltype(own)::template hasTrait<trait::Indexable>())
      emitted = own.emitAt(*this, index);
  });
  if (emitted)
    return *emitted;
  if (auto norm = dyn_cast<NormOp>(op)) {
    // `prologue` is unset when this runs only to count loads.
    Vector x = valueAt(norm.getInput(), index);
    return prologue ? prologue->normalize(x) : x;
  }
  if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat)))
    return getConstant(builder,
                       cast<TypedAttr>(splat.getSplatValue<Attribute>()));
  SmallVector<Vector> operands;
  for (Value operand : op->getOperands())
    operands.push_back(valueAt(operand, index));
  return emitArithmetic(builder, op, operands);
}

/// Whether the components of `column` are whole groups of `count` neighbours.
static bool holdsGroups(const Index &column, int64_t count) {
  auto isInPlace = [&](unsigned component) {
    Index first = column.atComponent(component / count * count);
    return first.getDivisor() % count == 0 &&
           column.atComponent(component) == first + component % count;
  };
  return column.getWidth() % count == 0 &&
         llvm::all_of(llvm::seq(column.getWidth()), isInPlace);
}

Vector ElementEmitter::groupMemberAt(Value tensor, ArrayRef<Index> index,
                                     int64_t which, int64_t count) {
  if (!holdsGroups(index.back(), count)) {
    Indices member(index);
    member.back() = index.back() / count * count + which;
    return valueAt(tensor, member);
  }
  Vector all = valueAt(tensor, index);
  auto pick = [&](unsigned component) {
    return all[component / count * count + which];
  };
  return {builder,
          llvm::map_to_vector(llvm::seq(index.back().getWidth()), pick)};
}

Indices interleaveAxes(ArrayRef<Index> rest, ArrayRef<Index> row,
                       ArrayRef<int64_t> axes) {
  Indices index(rest);
  for (auto [axis, i] : llvm::zip_equal(axes, row))
    index.insert(index.begin() + axis, i);
  return index;
}

} // namespace mlir::pumice
