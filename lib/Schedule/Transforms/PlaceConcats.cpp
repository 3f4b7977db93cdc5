// A kernel that only concatenates is a copy. Instead, the kernels that compute
// its parts write them straight into one buffer, and other readers of a part
// read a slice of that buffer:
//
//   a = f(x)                     all1 = insert f(x) at 0
//   b = g(a)               =>    all2 = insert g(all1[:n]) into all1 at n
//   all = concat(a, b)           h(all2)
//   h(all)
//
// Concatenations are planned from last to first. An earlier one whose parts are
// then side by side already, as in DenseNet, becomes a slice too.

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"
#include "pumice/Schedule/Transforms/Passes.h"
#include "pumice/Target/Targets.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_PLACECONCATSPASS
#include "pumice/Schedule/Transforms/Passes.h.inc"

namespace {

struct Buffer {
  RankedTensorType type;
  size_t axis;
  /// Its value after the writes so far; null before the first.
  Value latest;
};

/// A reshape, or a transpose if it has a permutation.
struct Rearrangement {
  Type from, to;
  SmallVector<int64_t> permutation;

  bool operator==(const Rearrangement &) const = default;
};

/// Where a tensor lies once it has been through `views`.
struct Slot {
  Buffer *buffer;
  int64_t start, size;
  SmallVector<Rearrangement, 1> views;

  bool operator==(const Slot &) const = default;
};

/// One operand of a concatenation.
struct Part {
  OpOperand *operand;
  /// The kernel input that this operand is a view of; null if it is computed.
  Value source;
  Slot slot;
};

class ConcatPlacer {
public:
  ConcatPlacer(Block &block, const Target &target)
      : block(block), maxBuffers(target.pushConstantBytes / kAddressBytes -
                                 countReservedAddresses(block.getParentOp())) {}

  void run() {
    auto kernels = llvm::to_vector(block.getOps<KernelOp>());
    for (KernelOp kernel : llvm::reverse(kernels))
      if (ConcatOp concat = matchConcat(kernel))
        plan(kernel, concat);
    for (KernelOp kernel : kernels)
      rewrite(kernel);
    for (KernelOp kernel : llvm::reverse(kernels))
      if (kernel->use_empty() && dissolved.contains(kernel))
        kernel.erase();
  }

private:
  ConcatOp matchConcat(KernelOp kernel) const;
  SmallVector<Part> findParts(KernelOp kernel, ConcatOp concat, Buffer *buffer,
                              int64_t start) const;
  bool isOwnKernel(Operation *op) const {
    return isa_and_present<KernelOp>(op) && op->getBlock() == &block;
  }
  /// Whether every user could read `tensor` from elsewhere.
  bool canMove(Value tensor) const;
  bool canWriteInPlace(Value tensor) const;
  void plan(KernelOp kernel, ConcatOp concat);

  void rewrite(KernelOp kernel);
  void readSlice(KernelOp kernel, unsigned input, const Slot &slot);
  void writePart(KernelOp kernel, unsigned result, Value part,
                 const Slot &slot);

  Block &block;
  size_t maxBuffers;
  std::deque<Buffer> buffers;
  DenseMap<Value, Slot> slots;
  /// The concatenating kernels that are replaced, each with the one part that
  /// it must still write itself, if any.
  DenseMap<Operation *, std::optional<Part>> dissolved;
};

} // namespace

static bool isOverwritten(Value tensor) {
  return llvm::any_of(tensor.getUses(), [](OpOperand &use) {
    if (auto control = dyn_cast<ControlOpInterface>(use.getOwner()))
      return use.getOperandNumber() < control.getNumCarried();
    auto user = dyn_cast<KernelOp>(use.getOwner());
    return user &&
           llvm::any_of(llvm::seq(user.getNumResults()), [&](unsigned i) {
             return user.getOverwritten(i) == &use;
           });
  });
}

ConcatOp ConcatPlacer::matchConcat(KernelOp kernel) const {
  if (kernel.getAnchor() || kernel.getNumResults() != 1 ||
      isOverwritten(kernel.getResult(0)))
    return nullptr;
  Value result = kernel.getYielded().front();
  if (auto narrowing = result.getDefiningOp<arith::TruncFOp>())
    result = narrowing.getIn();
  auto concat = result.getDefiningOp<ConcatOp>();
  if (!concat)
    return nullptr;
  // A part that is not whole chunks would make every access to it narrow.
  Dims dims(kernel);
  int64_t perChunk =
      getElementsPerChunk(getElementTypeOrSelf(kernel.getResult(0)));
  auto isAligned = [&](Value part) {
    Shape shape = getShape(part);
    AffineExpr run = getProduct(ArrayRef(shape).drop_front(concat.getAxis()),
                                part.getContext());
    return getStaticSize(shape[concat.getAxis()]) > 0 &&
           dims.getDivisor(run) % perChunk == 0;
  };
  return llvm::all_of(concat.getInputs(), isAligned) ? concat : nullptr;
}

SmallVector<Part> ConcatPlacer::findParts(KernelOp kernel, ConcatOp concat,
                                          Buffer *buffer, int64_t start) const {
  Type element = getElementTypeOrSelf(kernel.getResult(0));
  SmallVector<Part> parts;
  for (OpOperand &operand : concat.getInputsMutable()) {
    Value value = operand.get();
    int64_t size =
        cast<ShapedType>(value.getType()).getDimSize(concat.getAxis());
    Slot slot{buffer, std::exchange(start, start + size), size, {}};
    while (isa_and_present<ReshapeOp, TransposeOp, arith::ExtFOp>(
        value.getDefiningOp())) {
      Operation *op = value.getDefiningOp();
      auto transpose = dyn_cast<TransposeOp>(op);
      if (!isa<arith::ExtFOp>(op))
        slot.views.insert(
            slot.views.begin(),
            {withElement(op->getOperand(0).getType(), element),
             withElement(value.getType(), element),
             SmallVector<int64_t>(transpose ? transpose.getPermutation()
                                            : ArrayRef<int64_t>())});
      value = op->getOperand(0);
    }
    auto argument = dyn_cast<BlockArgument>(value);
    bool isCopy = argument && getElementTypeOrSelf(argument) == element;
    parts.push_back(
        {&operand,
         isCopy ? kernel.getOperand(argument.getArgNumber()) : Value(), slot});
  }
  return parts;
}

bool ConcatPlacer::canMove(Value tensor) const {
  return !isOverwritten(tensor) &&
         llvm::all_of(tensor.getUsers(),
                      [&](Operation *user) { return isOwnKernel(user); });
}

bool ConcatPlacer::canWriteInPlace(Value tensor) const {
  auto writer = tensor.getDefiningOp<KernelOp>();
  return isOwnKernel(writer) &&
         !writer.isNormInput(
             writer.getYielded()[cast<OpResult>(tensor).getResultNumber()]) &&
         canMove(tensor) &&
         writer.getNumOperands() + writer.getNumResults() < maxBuffers &&
         writer.getBody()->getOps<InPlaceOpInterface>().empty() &&
         llvm::none_of(
             writer.getResults(),
             [&](Value result) { return slots.contains(result); });
}

void ConcatPlacer::plan(KernelOp kernel, ConcatOp concat) {
  Value result = kernel.getResult(0);
  auto type = cast<RankedTensorType>(result.getType());
  size_t axis = concat.getAxis();
  Slot whole{nullptr, 0, type.getDimSize(axis), {}};
  SmallVector<Part> parts = findParts(kernel, concat, nullptr, 0);
  auto isInPlace = [&](const Part &part) {
    auto found = slots.find(part.source);
    return found != slots.end() && found->second == part.slot;
  };

  if (auto own = slots.find(result); own != slots.end()) {
    // A later concatenation has this one as a part.
    whole = own->second;
    if (!whole.views.empty() || whole.buffer->axis != axis)
      return;
  } else if (auto first = slots.find(parts.front().source);
             first != slots.end() && first->second.buffer->axis == axis &&
             canMove(result) &&
             llvm::all_of(findParts(kernel, concat, first->second.buffer,
                                    first->second.start),
                          isInPlace)) {
    whole.buffer = first->second.buffer;
    whole.start = first->second.start;
  } else {
    whole.buffer = &buffers.emplace_back(Buffer{type, axis, {}});
  }

  SmallVector<Value> placed;
  SmallVector<Part> copied;
  for (const Part &part :
       findParts(kernel, concat, whole.buffer, whole.start)) {
    if (isInPlace(part))
      continue;
    if (part.source && canWriteInPlace(part.source))
      slots[placed.emplace_back(part.source)] = part.slot;
    else
      copied.push_back(part);
  }
  // Give up if that would need two copies, or save none.
  if (copied.size() > 1 || copied.size() == parts.size() ||
      kernel.getNumOperands() + 1 >= maxBuffers) {
    for (Value source : placed)
      slots.erase(source);
    return;
  }
  slots[result] = whole;
  dissolved[kernel] =
      copied.empty() ? std::nullopt : std::optional(copied.front());
}

/// The argument through which `kernel` sees `tensor`, added if need be.
static Value addInput(KernelOp kernel, Value tensor) {
  Block *body = kernel.getBody();
  for (auto [input, argument] :
       llvm::zip(kernel.getInputs(), body->getArguments()))
    if (input == tensor && argument.getType() == tensor.getType())
      return argument;
  kernel.getInputsMutable().append(tensor);
  return body->addArgument(tensor.getType(), kernel.getLoc());
}

void ConcatPlacer::readSlice(KernelOp kernel, unsigned input,
                             const Slot &slot) {
  Value old = kernel.getBody()->getArgument(input);
  GraphBuilder b(&kernel.getBody()->front());
  Value part = b.slice(addInput(kernel, slot.buffer->latest), slot.buffer->axis,
                       slot.start, slot.size);
  for (const Rearrangement &view : llvm::reverse(slot.views))
    part = view.permutation.empty()
               ? b.reshape(part, getShape(view.from))
               : b.transpose(part, invertPermutationVector(view.permutation));
  if (part != old)
    old.replaceAllUsesWith(b.reshape(part, getShape(old)));
}

void ConcatPlacer::writePart(KernelOp kernel, unsigned result, Value part,
                             const Slot &slot) {
  Buffer &buffer = *slot.buffer;
  Operation *yield = &kernel.getBody()->back();
  GraphBuilder b(yield);
  part = b.cast(part, buffer.type.getElementType());
  for (const Rearrangement &view : slot.views)
    part = view.permutation.empty() ? b.reshape(part, getShape(view.to))
                                    : b.transpose(part, view.permutation);
  Value data = buffer.latest ? addInput(kernel, buffer.latest) : Value();
  yield->setOperand(result, InsertOp::create(b, buffer.type, part, data,
                                             buffer.axis, slot.start));
  buffer.latest = kernel.getResult(result);
  buffer.latest.setType(buffer.type);
  // A map's schedule depends on the shape that it enumerates.
  if (!kernel.getAnchor())
    kernel.removeScheduleAttr();
}

void ConcatPlacer::rewrite(KernelOp kernel) {
  bool changed = false;
  for (unsigned input : llvm::seq(kernel.getNumOperands()))
    if (auto found = slots.find(kernel.getOperand(input));
        found != slots.end()) {
      readSlice(kernel, input, found->second);
      changed = true;
    }
  if (auto concat = dissolved.find(kernel); concat != dissolved.end()) {
    Value result = kernel.getResult(0);
    if (std::optional<Part> &copy = concat->second) {
      copy->slot.views.clear();
      writePart(kernel, 0, copy->operand->get(), copy->slot);
    }
    // Users other than this block's kernels take the buffer, now complete.
    for (OpOperand &use : llvm::make_early_inc_range(result.getUses()))
      if (!concat->second && !isOwnKernel(use.getOwner()))
        use.set(slots[result].buffer->latest);
    return prune(kernel);
  }
  for (OpResult result : kernel.getResults())
    if (auto found = slots.find(result); found != slots.end()) {
      unsigned number = result.getResultNumber();
      writePart(kernel, number, kernel.getYielded()[number], found->second);
    }
  if (changed)
    prune(kernel);
}

namespace {
struct PlaceConcatsPass : impl::PlaceConcatsPassBase<PlaceConcatsPass> {
  void runOnOperation() override {
    Target target = getTarget(getOperation());
    SetVector<Block *> blocks;
    for (KernelOp kernel : collect<KernelOp>(getOperation()))
      if (!kernel->getParentOfType<InitOp>())
        blocks.insert(kernel->getBlock());
    for (Block *block : blocks)
      ConcatPlacer(*block, target).run();
  }
};
} // namespace

} // namespace mlir::pumice
