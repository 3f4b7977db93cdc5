#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Dialect/Pumice/Transforms/Precision.h"
#include "pumice/Support/Safetensors.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_FOLDBATCHNORMPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// Folds `x * factor + shift` into the layer that made x, whose weights have
/// its output channels on `axis`.
template <typename OpT>
static Value foldIntoLayer(GraphBuilder &b, OpT layer, size_t axis,
                           Value factor, Value shift) {
  Type wide = getElementTypeOrSelf(factor);
  Value weights = layer.getWeights();
  Value scaled =
      arith::MulFOp::create(b, b.cast(weights, wide),
                            b.broadcastAlong(factor, getShape(weights), axis));
  if (Value bias = layer.getBias())
    shift = arith::AddFOp::create(
        b, arith::MulFOp::create(b, b.cast(bias, wide), factor), shift);
  scaled = b.cast(scaled, getElementTypeOrSelf(weights));
  Operation *folded = b.clone(*layer);
  folded->setOperands({layer.getInput(), scaled, shift});
  folded->setLoc(b.getFusedLoc({layer.getLoc(), b.getLoc()}));
  return folded->getResult(0);
}

namespace {
/// Reads the elements of weights and constants.
class WeightReader {
public:
  explicit WeightReader(ModuleOp module) {
    if (auto path =
            module->getAttrOfType<StringAttr>(PumiceDialect::kWeightsAttr))
      if (auto opened = Safetensors::open(path))
        file = std::move(*opened);
  }

  /// None if they are not known.
  std::vector<float> read(Value tensor) const {
    std::vector<float> elements;
    if (DenseFPElementsAttr numbers; matchPattern(tensor, m_Constant(&numbers)))
      for (const APFloat &number : numbers)
        elements.push_back(number.convertToDouble());
    else if (auto weight = tensor.getDefiningOp<WeightOp>();
             weight && !weight.getFile() && file)
      elements = file->readFloats(weight.getName()).value_or(elements);
    return elements;
  }

private:
  std::optional<Safetensors> file;
};
} // namespace

/// Whether the weights, once scaled, are too large or too small for f16. A tiny
/// variance or a huge one can make them so, though the results are ordinary.
static bool wouldLeaveHalf(BatchNormOp op, Value weights,
                           const WeightReader &reader) {
  // Where the largest weight is smaller, most are subnormal.
  constexpr double kLeastPeak = 0x1p-10;
  std::vector<float> elements = reader.read(weights),
                     scales = reader.read(op.getScale()),
                     variances = reader.read(op.getVariance());
  if (elements.empty() || scales.empty() || variances.empty())
    return false;
  double weight = 0, factor = 0, epsilon = op.getEpsilon().convertToDouble();
  for (double element : elements)
    weight = std::max(weight, std::abs(element));
  for (auto [scale, variance] : llvm::zip(scales, variances))
    factor = std::max(factor, std::abs(scale) / std::sqrt(variance + epsilon));
  double peak = weight * factor;
  return peak != 0 && !(peak >= kLeastPeak && peak <= kLargestHalf);
}

static Value foldBatchNorm(BatchNormOp op, const WeightReader &reader) {
  GraphBuilder b(op);
  Value input = op.getInput();
  Type element = getElementTypeOrSelf(input);
  Type wide = element.isF64() ? element : b.getF32Type();
  Value variance = b.cast(op.getVariance(), wide);
  Value deviation = math::SqrtOp::create(
      b, arith::AddFOp::create(
             b, variance,
             b.splat(op.getEpsilon().convertToDouble(), variance.getType())));
  Value factor =
      arith::DivFOp::create(b, b.cast(op.getScale(), wide), deviation);
  Value shift = arith::SubFOp::create(
      b, b.cast(op.getBias(), wide),
      arith::MulFOp::create(b, b.cast(op.getMean(), wide), factor));

  auto mayScale = [&](Value weights) {
    return input.hasOneUse() && isAtRest(weights) &&
           !wouldLeaveHalf(op, weights, reader);
  };
  if (auto conv = input.getDefiningOp<ConvOp>();
      conv && !conv.getChannelsLast() && mayScale(conv.getWeights()))
    return foldIntoLayer(b, conv, 0, factor, shift);
  if (auto dense = input.getDefiningOp<DenseOp>();
      dense && !dense.getActivation() && dense.getType().getRank() == 2 &&
      mayScale(dense.getWeights()))
    return foldIntoLayer(b, dense, 1, factor, shift);

  Shape shape = getShape(input);
  Value scaled = arith::MulFOp::create(b, b.cast(input, wide),
                                       b.broadcastAlong(factor, shape, 1));
  return b.cast(
      arith::AddFOp::create(b, scaled, b.broadcastAlong(shift, shape, 1)),
      element);
}

namespace {
struct FoldBatchNormPass : impl::FoldBatchNormPassBase<FoldBatchNormPass> {
  void runOnOperation() override {
    WeightReader reader(getOperation());
    for (BatchNormOp op : collect<BatchNormOp>(getOperation()))
      replaceWith(op, foldBatchNorm(op, reader));
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
