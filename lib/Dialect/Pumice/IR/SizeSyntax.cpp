#include "pumice/Dialect/Pumice/IR/Sizes.h"

#include "mlir/IR/DialectImplementation.h"

namespace mlir::pumice {

namespace {
/// Reads MLIR's affine expressions of the symbols s0 to s63, and `min(a, b)`
/// and `max(a, b)` in them. It reports the first error, and reads on.
struct SizeParser {
  AffineExpr parseSum() {
    AffineExpr sum = parseProduct();
    while (true) {
      if (succeeded(parser.parseOptionalPlus()))
        sum = sum + parseProduct();
      else if (succeeded(parser.parseOptionalMinus()))
        sum = sum - parseProduct();
      else
        return sum;
    }
  }

  AffineExpr parseProduct() {
    AffineExpr product = parseOperand();
    while (true) {
      if (succeeded(parser.parseOptionalStar()))
        product = product * parseOperand();
      else if (succeeded(parser.parseOptionalKeyword("floordiv")))
        product = product.floorDiv(parseOperand());
      else if (succeeded(parser.parseOptionalKeyword("ceildiv")))
        product = product.ceilDiv(parseOperand());
      else if (succeeded(parser.parseOptionalKeyword("mod")))
        product = product % parseOperand();
      else
        return product;
    }
  }

  AffineExpr parseOperand() {
    SMLoc location = parser.getCurrentLocation();
    if (++operands > ::pumice::maxSizeTerms / 4)
      return fail(location, "a size has too many operands; the limit is 1024");
    if (succeeded(parser.parseOptionalMinus()))
      return -parseOperand();
    if (succeeded(parser.parseOptionalLParen())) {
      AffineExpr inner = parseSum();
      valid = valid && succeeded(parser.parseRParen());
      return inner;
    }
    StringRef word;
    if (failed(parser.parseOptionalKeyword(&word))) {
      int64_t number = 0;
      valid = valid && succeeded(parser.parseInteger(number));
      return getAffineConstantExpr(number, parser.getContext());
    }
    if (word == "min" || word == "max") {
      valid = valid && succeeded(parser.parseLParen());
      AffineExpr lhs = parseSum();
      valid = valid && succeeded(parser.parseComma());
      AffineExpr rhs = parseSum();
      valid = valid && succeeded(parser.parseRParen());
      return word == "min" ? getMinimum(lhs, rhs) : getMaximum(lhs, rhs);
    }
    unsigned position = 0;
    if (!word.consume_front("s") || word.getAsInteger(10, position) ||
        position >= kMaxDims)
      return fail(location, "expected one of the dimensions s0 to s63");
    return getAffineSymbolExpr(position, parser.getContext());
  }

  AffineExpr fail(SMLoc location, StringRef message) {
    if (std::exchange(valid, false))
      parser.emitError(location, message);
    return getAffineConstantExpr(0, parser.getContext());
  }

  AsmParser &parser;
  size_t operands = 0;
  bool valid = true;
};
} // namespace

Attribute SizesAttr::parse(AsmParser &parser, Type) {
  SmallVector<AffineExpr> sizes;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        SizeParser size{parser};
        sizes.push_back(size.parseSum());
        return success(size.valid);
      }))
    return {};
  return get(parser.getContext(), sizes);
}

void SizesAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getSizes(), printer, [&](AffineExpr size) {
    printSize(printer.getStream(), size);
  });
  printer << '>';
}

} // namespace mlir::pumice
