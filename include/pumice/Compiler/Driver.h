#ifndef PUMICE_COMPILER_DRIVER_H
#define PUMICE_COMPILER_DRIVER_H

#include "pumice/Compiler/Pipeline.h"

namespace mlir::pumice {

/// What pumice-compile's flags say. An empty value means the default.
struct CompileOptions {
  std::string input, output = "-", weights;
  /// Bundled names or JSON files, in order of preference.
  std::vector<std::string> targets;
  PipelineOptions pipeline;
  /// Names of stages. With `stopAfter`, the output is the first target's IR.
  std::string startFrom, stopAfter;
  /// Folders for dumps, with a subfolder for each program.
  std::string dumpIR, dumpSPIRV;
  /// If not 0, the output is this many schedules to try for each kernel.
  unsigned candidates = 0;
  /// If this names a tuning file, the output is the target fitted to it.
  std::string fitRates;
  /// Whether to print the reasons for the first program's kernels.
  bool remarks = false;
};

StringRef getVersion();

/// Compiles a .mlir file into a .pumice file, and prints any diagnostics.
LogicalResult compile(const CompileOptions &options, raw_ostream &diagnostics);

} // namespace mlir::pumice

#endif // PUMICE_COMPILER_DRIVER_H
