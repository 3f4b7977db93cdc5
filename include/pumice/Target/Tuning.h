#ifndef PUMICE_TARGET_TUNING_H
#define PUMICE_TARGET_TUNING_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <map>
#include <string>

namespace mlir::pumice {

struct TunedKernel {
  std::string schedule;
  /// The microseconds of each schedule that gave the right result.
  std::map<std::string, double> times;
};

/// What the compiler uses of a file that `pumice tune` wrote.
struct Tuning {
  std::string target;
  /// By key.
  std::map<std::string, TunedKernel> kernels;
};

llvm::Expected<Tuning> parseTuning(StringRef text);

} // namespace mlir::pumice

#endif // PUMICE_TARGET_TUNING_H
