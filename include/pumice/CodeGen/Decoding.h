#ifndef PUMICE_CODEGEN_DECODING_H
#define PUMICE_CODEGEN_DECODING_H

#include "pumice/CodeGen/ElementEmitter.h"

namespace mlir::pumice {

/// Weights as `level * scale - offset`. Components of one group have the same
/// value as their scale, and likewise as their offset.
struct WeightTerms {
  Vector level, scale;
  /// Empty if there is none.
  Vector offset = {};
};

WeightTerms readTerms(ElementEmitter &emitter, EncodedOpInterface op,
                      ArrayRef<Index> index);

/// Weights as `code * scale - offset`, with each four codes as the signed bytes
/// of a word. There are a multiple of eight.
struct CodeWords {
  Vector words, scale, offset;
  /// If set, each two words hold the even codes of eight, and then the odd
  /// ones.
  bool alternates = false;
};

/// `op` must have no table of levels.
CodeWords readCodeWords(ElementEmitter &emitter, EncodedOpInterface op,
                        ArrayRef<Index> index);

/// Puts each four of `count` bytes into a word, and pads the last with zeros.
Vector joinBytes(KernelBuilder &b, const Vector &bytes, int64_t count);

} // namespace mlir::pumice

#endif // PUMICE_CODEGEN_DECODING_H
