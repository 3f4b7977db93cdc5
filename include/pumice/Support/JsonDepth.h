#ifndef PUMICE_SUPPORT_JSONDEPTH_H
#define PUMICE_SUPPORT_JSONDEPTH_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::pumice {

constexpr int kMaxJsonDepth = 16;

/// The JSON parser recurses without a limit of its own.
inline bool isShallowJson(StringRef text) {
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxJsonDepth; ++i) {
    if (text[i] == '"')
      inString = !inString;
    else if (inString)
      i += text[i] == '\\';
    else if (text[i] == '[' || text[i] == '{')
      ++depth;
    else if (text[i] == ']' || text[i] == '}')
      --depth;
  }
  return depth <= kMaxJsonDepth;
}

} // namespace mlir::pumice

#endif // PUMICE_SUPPORT_JSONDEPTH_H
