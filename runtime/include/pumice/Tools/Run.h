#ifndef PUMICE_TOOLS_RUN_H
#define PUMICE_TOOLS_RUN_H

// The commands of pumice-run. Results go to `out`, and remarks to `log`.

#include "pumice/Runtime/Session.h"

#include <ostream>

namespace pumice {

struct RunOptions {
  std::string modulePath;
  /// Run in order, in one session. Each takes `inputs`; `outputs` and
  /// `expectations` apply to the last.
  std::vector<std::string> entries;
  std::vector<std::string> inputs, outputs, expectations;
  /// By default 1e-2 for 16-bit outputs, and otherwise 1e-4.
  std::optional<double> tolerance;
  bool randomInputs = false;
  /// Gives all entries the first one's inputs, and compares their outputs.
  bool crossCheck = false;
  bool benchmark = false;
  bool profile = false;
  bool verbose = false;
  std::optional<std::string> reportPath;
  /// Takes a profile, whether or not `profile` is set.
  std::optional<std::string> tracePath;
  DeviceOptions device;
  ModuleOptions module;
  TimingOptions timing;
};

/// Writes no file unless everything, expectations included, succeeds.
Result<> runModule(const RunOptions &options, std::ostream &out,
                   std::ostream &log);

/// Builds the pipelines of the program that the device would take.
Result<> buildModule(const RunOptions &options, std::ostream &out,
                     std::ostream &log);

Result<> printModule(const std::filesystem::path &path, std::ostream &out);
Result<> printDevices(std::ostream &out);
Result<> printDeviceTarget(const DeviceOptions &options, std::ostream &out,
                           std::ostream &log);

} // namespace pumice

#endif // PUMICE_TOOLS_RUN_H
