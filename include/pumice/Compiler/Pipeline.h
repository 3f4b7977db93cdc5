#ifndef PUMICE_COMPILER_PIPELINE_H
#define PUMICE_COMPILER_PIPELINE_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::pumice {

struct PipelineOptions {
  /// "f16" or "bf16" to store f32 tensors narrower; otherwise empty or "f32".
  std::string precision;
  /// Globs of node names that stay in f32.
  std::vector<std::string> keepF32;
  /// Whether to make a module that only finds the nodes that f16 cannot hold.
  bool calibrating = false;
  /// A kind of schedule to use wherever it applies, or empty.
  std::string schedule;
  /// A tuning file, or empty.
  std::string tuning;
  /// Whether products may take their right operand in fragment order.
  bool packed = true;
  /// Whether tensors whose lifetimes do not meet may share memory.
  bool reuseArena = true;
  /// Whether ops may share a kernel.
  bool fusion = true;
  /// Whether entry points get plans for smaller sizes too.
  bool variants = true;
};

/// One step on the way from a model to a program. The module's target is set
/// before the first.
struct Stage {
  StringRef name;
  StringRef summary;
  void (*addPasses)(OpPassManager &, const PipelineOptions &);
};

/// In order.
ArrayRef<Stage> getStages();

void registerDialects(DialectRegistry &registry);
/// Every pass, and each stage as `--pumice-NAME-stage`.
void registerPasses();

} // namespace mlir::pumice

#endif // PUMICE_COMPILER_PIPELINE_H
