// KernelBuilder's access to device and workgroup memory.

#include "pumice/CodeGen/KernelBuilder.h"

namespace mlir::pumice {

static Type getElement(Value buffer) {
  return cast<kernel::BufferType>(buffer.getType()).getElementType();
}

/// How many of `positions`, from the first, one aligned access can cover.
static int64_t getRunLength(ArrayRef<Index> positions, Type element) {
  int64_t limit = std::min(std::ssize(positions), getElementsPerChunk(element));
  int64_t run = 1;
  while (run < limit && positions[run] == positions[0] + run)
    ++run;
  run = static_cast<int64_t>(llvm::bit_floor(static_cast<uint64_t>(run)));
  while (positions[0].getDivisor() % run != 0)
    run /= 2;
  // Two bytes at once would need 16-bit storage, which the target may lack.
  return run == 2 && getElementBytes(element) == 1 ? 1 : run;
}

static Indices getPositions(const Index &position, unsigned width) {
  return llvm::map_to_vector<4>(llvm::seq(width), [&](unsigned component) {
    return position.atComponent(component).recombine();
  });
}

std::pair<Value, int64_t> KernelBuilder::emitAddress(const Index &position) {
  Index variable = position - position.getOffset();
  Interval bounds = variable.getBounds();
  if (llvm::isInt<32>(bounds.min) && llvm::isInt<32>(bounds.max))
    return {emit(variable), position.getOffset()};
  return {emit(position), 0};
}

Value KernelBuilder::loadWords(Value buffer, const Index &position,
                               int64_t bytes) {
  auto [index, offset] = emitAddress(position);
  return kernel::LoadOp::create(*this, kernel::getWordsType(bytes, context),
                                buffer, index, offset, bytes);
}

void KernelBuilder::storeWords(Value words, Value buffer, const Index &position,
                               int64_t bytes) {
  auto [index, offset] = emitAddress(position);
  kernel::StoreOp::create(*this, words, buffer, index, offset, bytes);
}

Vector KernelBuilder::load(Value buffer, const Index &position) {
  Type element = getElement(buffer);
  Indices positions = getPositions(position, position.getWidth());
  Indices distinct = positions;
  distinct.erase(llvm::unique(distinct), distinct.end());

  Values loaded;
  for (ArrayRef<Index> rest = distinct; !rest.empty();) {
    int64_t run = getRunLength(rest, element);
    Value words =
        loadWords(buffer, rest.front(), run * getElementBytes(element));
    llvm::append_range(loaded, fromWords(words, element, run).getScalars());
    rest = rest.drop_front(run);
  }
  Values scalars = llvm::map_to_vector(positions, [&](const Index &at) {
    return loaded[llvm::find(distinct, at) - distinct.begin()];
  });
  return {*this, scalars};
}

void KernelBuilder::store(const Vector &vector, Value buffer,
                          const Index &position) {
  Type element = getElement(buffer);
  // Views may have shuffled the components, or given two of them one place.
  std::map<Index, Value> sorted;
  for (auto [component, at] :
       llvm::enumerate(getPositions(position, position.getWidth())))
    sorted.emplace(at, vector[component]);
  Indices positions = llvm::to_vector<4>(llvm::make_first_range(sorted));
  Values scalars = llvm::to_vector(llvm::make_second_range(sorted));
  for (int64_t first = 0, run = 0; first < std::ssize(scalars); first += run) {
    run = getRunLength(ArrayRef(positions).drop_front(first), element);
    storeWords(toWords(ArrayRef(scalars).slice(first, run), element), buffer,
               positions[first], run * getElementBytes(element));
  }
}

Value KernelBuilder::toWords(ValueRange scalars, Type element) {
  int64_t bytes = std::ssize(scalars) * getElementBytes(element);
  return createOrFold<kernel::ToWordsOp>(kernel::getWordsType(bytes, context),
                                         scalars, element);
}

Vector KernelBuilder::fromWords(Value words, Type element, int64_t count) {
  SmallVector<Type> types(count, kernel::getComputeType(element));
  return {
      *this,
      kernel::FromWordsOp::create(*this, types, words, element).getValues()};
}

Vector KernelBuilder::narrow(const Vector &vector, Type element) {
  if (vector.getType() == element)
    return vector;
  int64_t run = std::min<int64_t>(vector.size(), getElementsPerChunk(element));
  Values scalars;
  for (ArrayRef<Value> rest = vector.getScalars(); !rest.empty();
       rest = rest.drop_front(run))
    llvm::append_range(
        scalars, fromWords(toWords(rest.take_front(run), element), element, run)
                     .getScalars());
  return {*this, scalars};
}

Value KernelBuilder::allocate(int64_t size, Type element) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(entry);
  return kernel::AllocOp::create(*this,
                                 getType<kernel::SharedType>(size, element));
}

Value KernelBuilder::read(Value shared, const Index &index) {
  Type element = cast<kernel::SharedType>(shared.getType()).getElementType();
  return kernel::ReadOp::create(*this, element, shared, emit(index), Value());
}

void KernelBuilder::write(Value value, Value shared, const Index &index) {
  kernel::WriteOp::create(*this, value, shared, emit(index), Value());
}

void KernelBuilder::barrier(kernel::Scope scope) {
  kernel::BarrierOp::create(*this, scope);
}

} // namespace mlir::pumice
