#ifndef PUMICE_EXPORT_MODULEBUILDER_H
#define PUMICE_EXPORT_MODULEBUILDER_H

#include "pumice/Format/Module_generated.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::pumice {

class WeightTable;

/// Makes a .pumice file from one model, compiled once for each program.
/// Failures are reported as diagnostics.
class ModuleBuilder {
public:
  ModuleBuilder(MLIRContext *context, std::string weightsPath);
  ~ModuleBuilder();

  /// `model` has been through the whole pipeline, and need not outlive the
  /// call.
  LogicalResult addProgram(ModuleOp model, StringRef name);
  ::pumice::format::ModuleT &getHeader() { return header; }

  /// Streams the weights. On failure, whatever was at `path` stays as it was.
  LogicalResult write(StringRef path);

private:
  MLIRContext *context;
  ::pumice::format::ModuleT header;
  std::unique_ptr<WeightTable> weights;
};

} // namespace mlir::pumice

#endif // PUMICE_EXPORT_MODULEBUILDER_H
