// Index arithmetic and control flow. Memory access is in KernelMemory.cpp.

#include "pumice/CodeGen/KernelBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pumice {

KernelBuilder::KernelBuilder(Location location, Block *body, Dims dims)
    : ImplicitLocOpBuilder(location, location.getContext()),
      space(std::move(dims)), entry(body) {
  setInsertionPointToEnd(body);
}

Index KernelBuilder::getId(kernel::Id kind, int64_t count) {
  if (count <= 1)
    return 0;
  return space.getVariable(kernel::IdOp::create(*this, kind), count);
}

Index KernelBuilder::assumeBelow(const Index &index, int64_t count) {
  if (index.getBounds().max < count)
    return index;
  return space.getVariable(emit(index), count);
}

static int getDepth(Block *block, Block *entry) {
  int depth = 0;
  for (; block != entry; block = block->getParentOp()->getBlock())
    ++depth;
  return depth;
}

bool KernelBuilder::isVisible(Value value) {
  Block *block = getInsertionBlock();
  while (block != value.getParentBlock() && block != entry)
    block = block->getParentOp()->getBlock();
  return block == value.getParentBlock();
}

void KernelBuilder::moveOutTo(Block *block) {
  while (getInsertionBlock() != block)
    setInsertionPoint(getInsertionBlock()->getParentOp());
}

Value KernelBuilder::emitConstant(int64_t value) {
  Value &constant = constants[value];
  if (!constant) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(entry);
    constant =
        arith::ConstantIntOp::create(*this, static_cast<int32_t>(value), 32);
  }
  return constant;
}

template <typename OpT, typename... Attributes>
Value KernelBuilder::emitHoisted(Value lhs, Value rhs,
                                 Attributes... attributes) {
  Value &result = arithmetic[{TypeID::get<OpT>(), lhs, rhs}];
  if (!result) {
    InsertionGuard guard(*this);
    Block *a = lhs.getParentBlock(), *b = rhs.getParentBlock();
    moveOutTo(getDepth(a, entry) > getDepth(b, entry) ? a : b);
    result = OpT::create(*this, attributes..., lhs, rhs);
  }
  return result;
}

Value KernelBuilder::getParameters() {
  if (!parameters)
    parameters =
        entry->addArgument(getType<kernel::BufferType>(getI32Type()), getLoc());
  return parameters;
}

Value KernelBuilder::emitAtom(const Atom *atom) {
  if (Value known = atom->variable ? atom->variable : atoms.lookup(atom))
    return known;
  assert(atom->width == 1 &&
         "an index must be emitted one component at a time");
  Value lhs;
  if (atom->kind == Atom::Kind::Dimension) {
    InsertionGuard guard(*this);
    moveOutTo(entry);
    lhs = loadWords(getParameters(), 1 + atom->lhs, 4);
    if (atom->rhs == 1)
      return atoms[atom] = lhs;
  } else {
    lhs = emit(atom->lhs);
  }

  Value rhs = emit(atom->rhs);
  if (atom->kind == Atom::Kind::Product)
    return atoms[atom] = emitHoisted<arith::MulIOp>(lhs, rhs);
  if (atom->kind == Atom::Kind::Minimum)
    return atoms[atom] = emitHoisted<arith::MinSIOp>(lhs, rhs);
  // Avoid dividing by 0: hoisted code runs even for an empty tensor.
  if (atom->rhs.getBounds().min < 1)
    rhs = emitHoisted<arith::MaxSIOp>(rhs, emitConstant(1));
  return atoms[atom] = atom->kind == Atom::Kind::Remainder
                           ? emitHoisted<arith::RemUIOp>(lhs, rhs)
                           : emitHoisted<arith::DivUIOp>(lhs, rhs);
}

Value KernelBuilder::emit(const Index &index) {
  // Add loop-invariant terms first, so that their sum can be hoisted.
  std::multimap<int, Value> byDepth;
  for (auto [atom, factor] : index.getTerms()) {
    Value value = emitAtom(atom);
    if (factor != 1)
      value = emitHoisted<arith::MulIOp>(value, emitConstant(factor));
    byDepth.emplace(getDepth(value.getParentBlock(), entry), value);
  }
  Values parts = llvm::to_vector(llvm::make_second_range(byDepth));
  if (index.getOffset() != 0 || parts.empty())
    parts.push_back(emitConstant(index.getOffset()));
  Value sum = parts.front();
  for (Value part : llvm::drop_begin(parts))
    sum = emitHoisted<arith::AddIOp>(sum, part);
  return sum;
}

Vector KernelBuilder::emitVector(const Index &index) {
  return {*this, llvm::map_to_vector(
                     llvm::seq(index.getWidth()), [&](unsigned component) {
                       return emit(index.atComponent(component));
                     })};
}

static bool alwaysHolds(const Below &condition) {
  return condition.index.getBounds().min >= 0 &&
         (condition.limit - condition.index).getBounds().min > 0;
}

static bool neverHolds(const Below &condition) {
  return condition.index.getBounds().max < 0 || condition.limit == 0 ||
         (condition.limit - condition.index).getBounds().max <= 0;
}

Value KernelBuilder::emitCondition(ArrayRef<Below> conditions) {
  Value all;
  for (const Below &condition : conditions) {
    if (alwaysHolds(condition))
      continue;
    // One unsigned comparison also rejects a negative index.
    Value holds =
        emitHoisted<arith::CmpIOp>(emit(condition.index), emit(condition.limit),
                                   arith::CmpIPredicate::ult);
    all = all ? emitHoisted<arith::AndIOp>(all, holds) : holds;
  }
  return all;
}

void KernelBuilder::when(ArrayRef<Below> conditions,
                         function_ref<void()> body) {
  if (llvm::any_of(conditions, neverHolds))
    return;
  InsertionGuard guard(*this);
  if (Value condition = emitCondition(conditions))
    setInsertionPoint(scf::IfOp::create(*this, condition).thenYield());
  body();
}

/// The same condition for all components, if one can be found.
static std::optional<Below> dropComponent(const Below &condition) {
  if (condition.index.getWidth() == 1 || alwaysHolds(condition))
    return Below{condition.index.atComponent(0), condition.limit};
  int64_t divisor = condition.limit.getDivisor();
  if (divisor == 0 || (condition.index / divisor).getWidth() == 1)
    return Below{condition.index.atComponent(0), condition.limit};
  return std::nullopt;
}

/// Whether `components` are exactly the elements of one load's words.
static bool isFromWords(const Vector &vector, Type element) {
  auto source = vector[0].getDefiningOp<kernel::FromWordsOp>();
  return source && source.getElement() == element &&
         llvm::equal(source.getValues(), vector.getScalars());
}

Vector KernelBuilder::branch(Value condition, Type element, unsigned width,
                             function_ref<Vector()> body,
                             function_ref<Vector()> otherwise) {
  // The result types are known only once the body is there.
  auto draft = scf::IfOp::create(*this, TypeRange(), condition,
                                 /*addThenBlock=*/true, /*addElseBlock=*/true);
  setInsertionPointToEnd(draft.thenBlock());
  Vector taken = body();
  // Yield loaded words unsplit: splitting them here would wait for the load.
  bool raw = taken.size() == width && isFromWords(taken, element);
  setInsertionPointToEnd(draft.elseBlock());
  Vector other = otherwise();
  raw &= isFromWords(other, element) ||
         other[0].getDefiningOp<arith::ConstantOp>();

  auto yield = [&](Block *block, const Vector &vector) {
    setInsertionPointToEnd(block);
    Values values = vector.expand(width);
    return scf::YieldOp::create(*this, raw ? Values{toWords(values, element)}
                                           : values);
  };
  yield(draft.elseBlock(), other);
  TypeRange types = yield(draft.thenBlock(), taken).getOperandTypes();
  setInsertionPointAfter(draft);
  auto result = scf::IfOp::create(*this, types, condition, false, false);
  result.getThenRegion().takeBody(draft.getThenRegion());
  result.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return raw ? fromWords(result.getResult(0), element, width)
             : Vector(*this, result.getResults());
}

Vector KernelBuilder::guard(ArrayRef<Below> conditions, ArrayRef<Index> index,
                            Type element,
                            function_ref<Vector(ArrayRef<Index>)> body,
                            function_ref<Vector(ArrayRef<Index>)> otherwise) {
  if (llvm::any_of(conditions, neverHolds))
    return otherwise(index);
  unsigned width = getWidth(index);
  SmallVector<Below> uniform;
  for (const Below &condition : conditions) {
    width = std::max(width, condition.index.getWidth());
    if (std::optional<Below> shared = dropComponent(condition))
      uniform.push_back(*shared);
  }
  if (uniform.size() == conditions.size()) {
    Value condition = emitCondition(uniform);
    if (!condition)
      return body(index);
    return branch(
        condition, element, width, [&] { return body(index); },
        [&] { return otherwise(index); });
  }
  Values scalars;
  for (unsigned component = 0; component < width; ++component) {
    auto own = llvm::map_to_vector(conditions, [&](const Below &condition) {
      return Below{condition.index.atComponent(component), condition.limit};
    });
    scalars.push_back(
        guard(own, atComponent(index, component), element, body, otherwise)[0]);
  }
  return {*this, scalars};
}

Vector
KernelBuilder::guardWithZero(ArrayRef<Below> conditions, ArrayRef<Index> index,
                             Type element,
                             function_ref<Vector(ArrayRef<Index>)> body) {
  return guard(conditions, index, element, body, [&](ArrayRef<Index>) {
    return getConstant(*this, kernel::getComputeType(element), 0);
  });
}

SmallVector<Vector>
KernelBuilder::choose(ArrayRef<Below> conditions, ArrayRef<Vector> usual,
                      function_ref<SmallVector<Vector>()> otherwise) {
  auto join = [&](ArrayRef<Vector> vectors) {
    Values scalars;
    for (auto [vector, like] : llvm::zip_equal(vectors, usual))
      scalars.append(vector.expand(like.size()));
    return Vector(*this, scalars);
  };
  Vector all = join(usual);
  all = guard(
      conditions, space.getComponent(all.size()), all.getType(),
      [&](ArrayRef<Index>) { return all; },
      [&](ArrayRef<Index>) { return join(otherwise()); });
  size_t end = 0;
  return llvm::map_to_vector(usual, [&](const Vector &like) {
    return all.slice(std::exchange(end, end + like.size()), like.size());
  });
}

KernelBuilder::Values
KernelBuilder::loop(const Index &count, ValueRange initial,
                    function_ref<Values(const Index &, ValueRange)> body,
                    int64_t unrollLimit) {
  if (std::optional<int64_t> trips = count.getConstant();
      trips && *trips <= unrollLimit) {
    Values carried = initial;
    for (int64_t i = 0; i < *trips; ++i)
      carried = body(i, carried);
    return carried;
  }
  Value end = emit(count);
  auto op =
      scf::ForOp::create(*this, emitConstant(0), end, emitConstant(1), initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  Values carried =
      body(space.getVariable(op.getInductionVar(), count.getBounds().max),
           op.getRegionIterArgs());
  scf::YieldOp::create(*this, carried);
  return op.getResults();
}

} // namespace mlir::pumice
