// The ops that give a matrix from its codes.

#include "Verification.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::pumice {

CodeFormat DequantizeOp::getCodeFormat() {
  return {getBitsAttr().getInt(), getGroupSizeAttr().getInt(), !getLevels(),
          getLevels().has_value()};
}

unsigned DequantizeOp::getRowAxis(unsigned operand) { return operand != 0; }

Value DequantizeOp::extract(ImplicitLocOpBuilder &b, Term term) {
  if (term != Term::Codes)
    return term == Term::Scales       ? Value(getScales())
           : term == Term::ZeroPoints ? getZeroPoints()
                                      : Value();
  auto splat = [&](double value) -> Value {
    ShapedType type = getScales().getType();
    return arith::ConstantOp::create(
        b, DenseElementsAttr::get(
               type, b.getFloatAttr(type.getElementType(), value)));
  };
  // With scales of 1 and zero points of 0, the weights are the codes.
  Value ones = splat(1), zeros = splat(0);
  return DequantizeOp::create(b, getType(), getWeights(), ones, zeros,
                              getGroupSizeAttr(), getBitsAttr(),
                              /*levels=*/nullptr);
}

LogicalResult EncodingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   StringAttr name) {
  if (BlockFormat::find(name))
    return success();
  InFlightDiagnostic error = emitError();
  error << "unknown encoding " << name << "; expected one of ";
  llvm::interleaveComma(
      BlockFormat::getAll(), error,
      [&](const BlockFormat &format) { error << format.name; });
  return error;
}

const BlockFormat &EncodingAttr::getFormat() const {
  return *BlockFormat::find(getName());
}

/// What `op` gives if it is asked for `term`, or else for the weights.
static Shape getDecodedShape(DecodeOp op, std::optional<Term> term) {
  const BlockFormat &format = op.getEncoding().getFormat();
  Shape shape = getShape(op.getPlanes().front());
  shape.pop_back();
  shape.back() = shape.back() * (term && term != Term::Codes
                                     ? format.elements / format.groupSize
                                     : format.elements);
  return shape;
}

static bool hasTerm(const BlockFormat &format, Term term) {
  return term != Term::ZeroPoints &&
         (term != Term::Offsets || format.locate(0).offset);
}

LogicalResult DecodeOp::verify() {
  const BlockFormat &format = getEncoding().getFormat();
  SmallVector<int64_t, 3> planes = format.planes;
  if (getPlanes().size() != planes.size())
    planes = {format.countBytes()};
  if (getPlanes().size() != planes.size())
    return emitOpError() << "expected whole blocks, or the "
                         << format.planes.size() << " planes of "
                         << format.name;
  if (getTerm() && !hasTerm(format, *getTerm()))
    return emitOpError() << format.name << " has no "
                         << stringifyEnum(*getTerm());
  if (failed(verifyRank(*this, "blocks", getPlanes().front(), 3)))
    return failure();
  Shape shape = getShape(getPlanes().front());
  for (auto [plane, bytes] : llvm::zip(getPlanes(), planes)) {
    shape.back() = getAffineConstantExpr(bytes, getContext());
    if (failed(verifyShape(*this, "blocks", plane, shape)))
      return failure();
  }
  return verifyShape(*this, "a result", getResult(),
                     getDecodedShape(*this, getTerm()));
}

CodeFormat DecodeOp::getCodeFormat() {
  return getEncoding().getFormat().getCodeFormat();
}

unsigned DecodeOp::getRowAxis(unsigned) { return getType().getRank() - 2; }

Value DecodeOp::extract(ImplicitLocOpBuilder &b, Term term) {
  if (!hasTerm(getEncoding().getFormat(), term))
    return {};
  Value numbers = DecodeOp::create(
      b,
      getTensorType(getDecodedShape(*this, term), getType().getElementType()),
      getPlanes(), getEncoding(), b.getAttr<TermAttr>(term));
  auto order = llvm::to_vector(llvm::seq(getType().getRank()));
  std::swap(order.end()[-2], order.back());
  return term == Term::Codes ? numbers : TransposeOp::create(b, numbers, order);
}

} // namespace mlir::pumice
