#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::pumice {

Value GraphBuilder::splat(double value, Type tensor) {
  Type element = getElementTypeOrSelf(tensor);
  Attribute number = getFloatAttr(element, value);
  auto scalar =
      DenseElementsAttr::get(RankedTensorType::get({}, element), number);
  return broadcast(arith::ConstantOp::create(*this, scalar), getShape(tensor));
}

Value GraphBuilder::reshape(Value input, ArrayRef<AffineExpr> shape) {
  return createOrFold<ReshapeOp>(
      getTensorType(shape, getElementTypeOrSelf(input)), input);
}

Value GraphBuilder::broadcast(Value input, ArrayRef<AffineExpr> shape) {
  return createOrFold<BroadcastOp>(
      getTensorType(shape, getElementTypeOrSelf(input)), input);
}

Value GraphBuilder::broadcastAlong(Value vector, ArrayRef<AffineExpr> shape,
                                   size_t axis) {
  Shape column(shape.size() - axis, size(1));
  column.front() = getShape(vector).front();
  return broadcast(reshape(vector, column), shape);
}

Value GraphBuilder::transpose(Value input, ArrayRef<int64_t> permutation) {
  return createOrFold<TransposeOp>(input, permutation);
}

Value GraphBuilder::moveAxis(Value input, int64_t from, int64_t to) {
  auto permutation =
      llvm::to_vector(llvm::seq<int64_t>(std::ssize(getShape(input))));
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(input, permutation);
}

Value GraphBuilder::padToMultiple(Value input, size_t axis, int64_t multiple,
                                  TypedAttr value) {
  ArrayRef<int64_t> shape = llvm::cast<ShapedType>(input.getType()).getShape();
  SmallVector<int64_t> low(shape.size(), 0), high = low;
  high[axis] = llvm::mod(-shape[axis], multiple);
  return createOrFold<PadOp>(input, low, high, value);
}

Value GraphBuilder::splitAxis(Value input, size_t axis, int64_t count) {
  Shape shape = getShape(input);
  shape[axis] = shape[axis].floorDiv(count);
  shape.insert(shape.begin() + axis, size(count));
  return reshape(input, shape);
}

Value GraphBuilder::slice(Value input, size_t axis, int64_t start,
                          int64_t count, int64_t step) {
  Shape shape = getShape(input);
  SmallVector<int64_t> starts(shape.size(), 0), steps(shape.size(), 1);
  shape[axis] = size(count);
  starts[axis] = start;
  steps[axis] = step;
  return createOrFold<SliceOp>(
      getTensorType(shape, getElementTypeOrSelf(input)), input, starts, steps);
}

Value GraphBuilder::concat(ValueRange inputs, size_t axis) {
  Shape shape = getShape(inputs.front());
  for (Value input : inputs.drop_front())
    shape[axis] = shape[axis] + getShape(input)[axis];
  return ConcatOp::create(
      *this, getTensorType(shape, getElementTypeOrSelf(inputs.front())), inputs,
      axis);
}

Value GraphBuilder::cast(Value input, Type element) {
  Type from = getElementTypeOrSelf(input);
  if (from == element)
    return input;
  if (isNarrowFloat(from) && isNarrowFloat(element))
    return cast(cast(input, getF32Type()), element);
  Type type = withElement(input.getType(), element);
  return from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth()
             ? createOrFold<arith::ExtFOp>(type, input)
             : createOrFold<arith::TruncFOp>(type, input);
}

Value GraphBuilder::matmul(MatmulOp original, Value lhs, Value rhs,
                           Type element) {
  Shape left = getShape(lhs), right = getShape(rhs);
  Shape shape =
      broadcastShapes(ArrayRef(left).drop_back(2), ArrayRef(right).drop_back(2))
          .value_or(Shape());
  shape.push_back(left.end()[original.getTransposeLhs() ? -1 : -2]);
  shape.push_back(right.end()[original.getTransposeRhs() ? -2 : -1]);
  Operation *op = clone(*original);
  op->setOperands({lhs, rhs});
  op->getResult(0).setType(getTensorType(shape, element));
  return op->getResult(0);
}

Operation *getOnlyReader(Value value) {
  return !value.use_empty() && llvm::all_equal(value.getUsers())
             ? *value.user_begin()
             : nullptr;
}

ViewChain::ViewChain(Value tensor)
    : space(Dims(tensor.getParentRegion()->getParentOp())), source(tensor) {
  for (AffineExpr size : getShape(tensor))
    index.push_back(space.getVariable({}, space.getDims().getMax(size)));
  sourceIndex = index;
}

bool ViewChain::stepBack() {
  auto view = source.getDefiningOp<ViewOpInterface>();
  if (!view || ++steps > 8)
    return false;
  sourceIndex = view.getSourceIndex(space, sourceIndex);
  source = view->getOperand(0);
  return true;
}

bool isViewOfWeight(Value value) { return isAtRest(skipViewsAndCasts(value)); }

bool isSplat(Value value) {
  SplatElementsAttr splat;
  return matchPattern(value, m_Constant(&splat));
}

std::optional<double> matchSplat(Value value) {
  APFloat number(0.);
  while (isa_and_present<ViewOpInterface, arith::ExtFOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  if (!matchPattern(value, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

void inheritSchedule(Operation *from, Value to) {
  if (Attribute schedule = from->getAttr(PumiceDialect::kScheduleAttr))
    to.getDefiningOp()->setAttr(PumiceDialect::kScheduleAttr, schedule);
}

void replaceWith(Operation *op, Value replacement) {
  // Equal dynamic sizes may be spelled differently.
  Value result = op->getResult(0);
  result.replaceAllUsesWith(
      GraphBuilder(op).reshape(replacement, getShape(result)));
  op->erase();
}

void foldAndSweep(Operation *root) {
  GreedyRewriteConfig config;
  config.setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled);
  (void)applyPatternsGreedily(root, RewritePatternSet(root->getContext()),
                              config);
}

void prune(KernelOp kernel) {
  Block *body = kernel.getBody();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  BitVector unused;
  for (BlockArgument argument : body->getArguments())
    unused.push_back(argument.use_empty());
  body->eraseArguments(unused);
  kernel->eraseOperands(unused);
}

SmallVector<Operation *> getProducers(Value root,
                                      function_ref<bool(Operation *)> follow) {
  SetVector<Operation *> found;
  auto visit = [&](Value value) {
    if (Operation *op = value.getDefiningOp(); op && follow(op))
      found.insert(op);
  };
  visit(root);
  // NOLINTNEXTLINE(modernize-loop-convert): `found` grows as it is walked.
  for (size_t next = 0; next < found.size(); ++next)
    llvm::for_each(found[next]->getOperands(), visit);
  SmallVector<Operation *> ops(found.begin(), found.end());
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ops;
}

Value cloneIntoInit(OpBuilder &builder, Value value) {
  SmallVector<Operation *> producers =
      getProducers(value, [](Operation *) { return true; });
  auto init = InitOp::create(builder, value.getLoc(), value.getType());
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&init.getRegion());
  IRMapping clones;
  for (Operation *op : producers) {
    auto inner = dyn_cast<InitOp>(op);
    if (!inner) {
      builder.clone(*op, clones);
      continue;
    }
    for (Operation &nested : inner.getBody()->without_terminator())
      builder.clone(nested, clones);
    clones.map(inner.getResult(),
               clones.lookup(inner.getBody()->back().getOperand(0)));
  }
  YieldOp::create(builder, value.getLoc(), clones.lookup(value));
  return init;
}

} // namespace mlir::pumice
