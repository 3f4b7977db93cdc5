#include "Recognition.h"

namespace mlir::pumice {

/// A select of a score this low is taken for a mask.
constexpr double kMaskedScore = -1e9;
constexpr int kMaxScoreOps = 12;
/// A factor further from 1 than this power of two stays on its operand, as the
/// model has it there to keep that operand in range.
constexpr double kMaxMovedExponent = 5;

/// Looks through casts, and through reshapes of the batch axes.
static Value skipRegrouping(Value value) {
  while (Operation *op = value.getDefiningOp()) {
    if (!isa<arith::ExtFOp, arith::TruncFOp, ReshapeOp>(op) ||
        !value.hasOneUse())
      break;
    Shape from = getShape(op->getOperand(0)), to = getShape(value);
    if (from.size() < 2 ||
        !areEqual(ArrayRef(from).take_back(2), ArrayRef(to).take_back(2)))
      break;
    value = op->getOperand(0);
  }
  return value;
}

/// The softmax behind `value`. Looks through the select with which PyTorch
/// zeroes a fully masked row, since `pumice.attention` does that itself.
static SoftmaxOp matchWeights(Value value) {
  value = skipRegrouping(value);
  unsigned uses = 1;
  if (auto select = value.getDefiningOp<arith::SelectOp>();
      select && select->hasOneUse() && matchSplat(select.getTrueValue()) == 0) {
    value = select.getFalseValue();
    auto isNan = select.getCondition().getDefiningOp<arith::CmpFOp>();
    if (!isNan || !isNan->hasOneUse() || isNan.getLhs() != value ||
        isNan.getRhs() != value ||
        (isNan.getPredicate() != arith::CmpFPredicate::UNO &&
         isNan.getPredicate() != arith::CmpFPredicate::UNE))
      return nullptr;
    uses = 3;
  }
  auto softmax = value.getDefiningOp<SoftmaxOp>();
  bool matches = softmax && value.hasNUses(uses) && !softmax.getLog() &&
                 softmax.getAxis() + 1 == getShape(value).size();
  return matches ? softmax : nullptr;
}

namespace {

/// `scale * product` plus the terms, as the input of a softmax.
struct Scores {
  /// `factor * tensor`; or, with `hides`, `factor` where the boolean `tensor`
  /// equals `hides`, and 0 elsewhere.
  struct Term {
    Value tensor;
    double factor;
    std::optional<bool> hides;
  };

  MatmulOp product;
  double scale = 1;
  SmallVector<Term> terms;
};

} // namespace

static std::optional<Scores> matchScores(Value value, double scale,
                                         int depth = 0) {
  value = skipRegrouping(value);
  if (!value.hasOneUse() || depth == kMaxScoreOps)
    return std::nullopt;
  if (auto product = value.getDefiningOp<MatmulOp>())
    return Scores{product, scale, {}};
  if (std::optional<Scaled> scaled = matchScaled(value))
    return matchScores(scaled->tensor, scale * scaled->factor, depth + 1);

  auto descend = [&](Value inner, Scores::Term term) {
    std::optional<Scores> scores = matchScores(inner, scale, depth + 1);
    if (scores)
      scores->terms.push_back(term);
    return scores;
  };
  for (unsigned side : {0, 1}) {
    std::optional<Scores> scores;
    if (auto sum = value.getDefiningOp<arith::AddFOp>())
      scores = descend(sum->getOperand(side),
                       {sum->getOperand(1 - side), scale, std::nullopt});
    if (auto select = value.getDefiningOp<arith::SelectOp>())
      if (double fill =
              scale * matchSplat(select->getOperand(2 - side)).value_or(0);
          fill <= kMaskedScore)
        scores = descend(select->getOperand(1 + side),
                         {select.getCondition(), fill, side == 1});
    if (scores)
      return scores;
  }
  return std::nullopt;
}

/// Applies one more term to `mask`, which is null at first. Many layers may
/// share a mask, so the first term is computed before it is broadcast.
static Value applyTerm(GraphBuilder &b, Scores::Term term, Value mask,
                       ArrayRef<AffineExpr> shape) {
  Value tensor = term.tensor;
  if (auto broadcast = tensor.getDefiningOp<BroadcastOp>())
    tensor = broadcast.getInput();
  auto expand = [&](Value small) {
    return b.reshape(b.broadcast(small, getShape(term.tensor)), shape);
  };
  auto hide = [&](Value condition, Value otherwise) -> Value {
    Value fill = b.splat(term.factor, otherwise.getType());
    return arith::SelectOp::create(b, condition, *term.hides ? fill : otherwise,
                                   *term.hides ? otherwise : fill);
  };
  Type type = withElement(tensor.getType(), b.getF32Type());
  if (term.hides)
    return mask ? hide(expand(tensor), mask)
                : expand(hide(tensor, b.splat(0, type)));
  if (tensor = b.cast(tensor, b.getF32Type()); term.factor != 1)
    tensor = arith::MulFOp::create(b, tensor, b.splat(term.factor, type));
  return mask ? arith::AddFOp::create(b, mask, expand(tensor)) : expand(tensor);
}

/// Moves a constant factor out of `operand`, and out from under its views.
static Value unscale(GraphBuilder &b, Value operand, double &scale,
                     int depth = 0) {
  Operation *op = operand.getDefiningOp();
  if (!operand.hasOneUse() || depth == kMaxScoreOps)
    return operand;
  if (std::optional<Scaled> scaled = matchScaled(operand);
      scaled &&
      std::abs(std::log2(std::abs(scaled->factor))) <= kMaxMovedExponent) {
    scale *= scaled->factor;
    return scaled->tensor;
  }
  if (!isa_and_present<InvertibleViewOpInterface>(op))
    return operand;
  Value input = unscale(b, op->getOperand(0), scale, depth + 1);
  if (input == op->getOperand(0))
    return operand;
  Operation *view = b.clone(*op);
  view->setOperand(0, input);
  return view->getResult(0);
}

/// The operand of `product` as `[batch..., rows, columns]`, with these batch
/// axes in place of the product's.
static Value regroup(GraphBuilder &b, MatmulOp product, Value operand,
                     bool transposed, Shape batch) {
  int64_t rank = std::ssize(getShape(operand));
  if (transposed)
    operand = b.moveAxis(operand, rank - 1, rank - 2);
  Shape matrix(ArrayRef(getShape(operand)).take_back(2)),
      full = getShape(product.getResult());
  full.pop_back_n(2);
  full.append(matrix);
  batch.append(matrix);
  return b.reshape(b.broadcast(operand, full), batch);
}

static bool isHeadSize(AffineExpr size) {
  int64_t depth = getStaticSize(size).value_or(0);
  return depth > 0 && depth <= AttentionOp::kMaxDepth;
}

/// Attention over channels has a few keys of a great depth. Its sums would not
/// fit in registers, and its scores are too few to be worth keeping there.
static bool isFasterApart(MatmulOp root) {
  constexpr int64_t kDeepHead = 512;
  Dims dims(root);
  int64_t depth = dims.getMax(getShape(root.getResult()).back());
  return depth > kDeepHead &&
         dims.getMax(getShape(root.getLhs()).back()) < depth;
}

Value recognizeAttention(MatmulOp root) {
  SoftmaxOp softmax =
      root.getTransposeLhs() ? nullptr : matchWeights(root.getLhs());
  std::optional<Scores> scores =
      softmax ? matchScores(softmax.getInput(), 1) : std::nullopt;
  if (!scores || root->hasAttr(PumiceDialect::kScheduleAttr))
    return {};
  MatmulOp first = scores->product;
  Shape full = getShape(softmax.getResult()), weights = getShape(root.getLhs()),
        result = getShape(root.getResult());
  Type element = getElementTypeOrSelf(root.getRhs());
  if (!areEqual(ArrayRef(weights).drop_back(), ArrayRef(result).drop_back()) ||
      !isHeadSize(result.back()) || isFasterApart(root) ||
      !isHeadSize(getShape(first.getLhs())[first.getLhsKAxis()]) ||
      element.isF64() || getElementTypeOrSelf(first.getLhs()) != element)
    return {};

  GraphBuilder b(root);
  b.setLoc(b.getFusedLoc({first.getLoc(), softmax.getLoc(), root.getLoc()}));
  ArrayRef<AffineExpr> outer = ArrayRef(full).drop_back(2);
  Shape batch = {b.product(outer.drop_back(!outer.empty())),
                 outer.empty() ? b.size(1) : outer.back()};
  Value query = regroup(b, first, unscale(b, first.getLhs(), scores->scale),
                        first.getTransposeLhs(), batch);
  Value key = regroup(b, first, unscale(b, first.getRhs(), scores->scale),
                      !first.getTransposeRhs(), batch);
  Value value = regroup(b, root, root.getRhs(), root.getTransposeRhs(), batch);
  Value mask;
  bool replaces = false;
  for (Scores::Term term : scores->terms) {
    mask = applyTerm(b, term, mask,
                     {batch[0], batch[1], full.end()[-2], full.back()});
    replaces |= term.hides.has_value();
  }
  Type type = getTensorType({batch[0], batch[1], full.end()[-2], result.back()},
                            root.getType().getElementType());
  return AttentionOp::create(b, type, query, key, value, mask,
                             /*position=*/Value(), APFloat(scores->scale),
                             /*causal=*/false, /*parts=*/nullptr,
                             /*window=*/nullptr, replaces);
}

} // namespace mlir::pumice
