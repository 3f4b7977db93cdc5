#ifndef PUMICE_CODEGEN_DECODING_H
#define PUMICE_CODEGEN_DECODING_H

#include "pumice/CodeGen/ElementEmitter.h"

namespace mlir::pumice {

/// Weights as `level * scale - offset`. Components of one group have the same
/// value as their scale, and likewise as their offset.
struct WeightTerms {
  Vector level, scale;
  std::optional<Vector> offset = std::nullopt;
};

WeightTerms readTerms(ElementEmitter &emitter, EncodedOpInterface op,
                      ArrayRef<Index> index);

/// Puts each four of `count` bytes into a word, and pads the last with zeros.
Vector joinBytes(KernelBuilder &b, const Vector &bytes, int64_t count);

} // namespace mlir::pumice

#endif // PUMICE_CODEGEN_DECODING_H
