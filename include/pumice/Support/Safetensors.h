#ifndef PUMICE_SUPPORT_SAFETENSORS_H
#define PUMICE_SUPPORT_SAFETENSORS_H

#include "pumice/Format/ElementType.h"
#include "pumice/Format/ModuleWriter.h"

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/JSON.h"

namespace mlir::pumice {

/// A safetensors file. Only its header stays in memory.
class Safetensors {
public:
  struct Tensor {
    ::pumice::ElementType type;
    SmallVector<int64_t> shape;
    /// Known to lie within the file, and to agree with the type and shape.
    uint64_t offset, bytes;
  };

  static ::pumice::Result<Safetensors> open(StringRef path);

  /// Entries are checked as they are looked up, so a file may hold tensors of
  /// other types besides those that a model uses.
  ::pumice::Result<Tensor> lookup(StringRef name) const;

  /// Gives a tensor to `sink` in pieces of whole elements, at any alignment.
  ::pumice::Result<> read(const Tensor &tensor,
                          const ::pumice::WeightSink &sink) const;

  /// A whole tensor of f32, f16 or bf16.
  ::pumice::Result<std::vector<float>> readFloats(StringRef name) const;

private:
  std::string path;
  llvm::json::Object header;
  uint64_t dataOffset = 0, dataBytes = 0;
};

} // namespace mlir::pumice

#endif // PUMICE_SUPPORT_SAFETENSORS_H
