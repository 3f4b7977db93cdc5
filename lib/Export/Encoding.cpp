#include "Encoding.h"

#include "pumice/Target/Rates.h"

#include "mlir/IR/BuiltinTypes.h"

namespace mlir::pumice {

std::optional<format::ElementType> encodeElementType(Type type,
                                                     bool isUnsigned) {
  if (type.isInteger(1))
    return format::ElementType::Bool;
  // The format spells types as MLIR does, with "u8" for an unsigned i8.
  std::string name;
  llvm::raw_string_ostream(name) << type;
  if (isUnsigned && type.isSignlessInteger())
    name.front() = 'u';
  return ::pumice::parseElementType(name);
}

std::unique_ptr<format::SizeT> encodeSize(AffineExpr size) {
  auto encoded = std::make_unique<format::SizeT>();
  encoded->terms = toPostfix(size);
  return encoded;
}

::pumice::Result<> encodeElements(DenseElementsAttr elements,
                                  const ::pumice::WeightSink &sink) {
  if (elements.empty())
    return {};
  SmallVector<char> booleans;
  ArrayRef<char> data = elements.getRawData();
  if (elements.getElementType().isInteger(1)) {
    // MLIR stores booleans as bits, and the format as bytes.
    auto values = elements.getValues<bool>();
    booleans.assign(values.begin(),
                    elements.isSplat() ? values.begin() + 1 : values.end());
    data = booleans;
  }
  if (!elements.isSplat())
    return sink(std::as_bytes(std::span(data)));

  constexpr int64_t pieceElements = 1 << 16;
  SmallVector<char> piece;
  for (int64_t i = 0; i < std::min(elements.size(), pieceElements); ++i)
    llvm::append_range(piece, data);
  for (int64_t left = elements.size(); left > 0; left -= pieceElements) {
    size_t bytes = std::min(left, pieceElements) * data.size();
    PUMICE_TRY(sink(std::as_bytes(std::span(piece).first(bytes))));
  }
  return {};
}

void encodePeaks(spirv::ModuleOp kernel, format::KernelT &encoded) {
  Target target = getTarget(kernel->getParentOfType<ModuleOp>());
  Rates rates(target);
  auto uses = [&](spirv::Capability capability) {
    return llvm::is_contained(kernel.getVceTripleAttr().getCapabilities(),
                              capability);
  };
  using enum spirv::Capability;
  double flops = uses(CooperativeMatrixKHR) ? rates.peakMatrixFlops
                                            : rates.peakScalarFlops;
  flops *= uses(Int8) || uses(DotProduct) ? 2 : uses(Float64) ? 0.5 : 1;
  double nanoseconds = 1e9 * target.computeUnits;
  encoded.peak_flops = static_cast<float>(flops * nanoseconds);
  encoded.peak_bytes = static_cast<float>(rates.peakBytes * nanoseconds);
}

} // namespace mlir::pumice
