#ifndef PUMICE_RUNTIME_LOADING_H
#define PUMICE_RUNTIME_LOADING_H

#include "pumice/Format/Size.h"

#include <map>

namespace pumice {

struct ModuleOptions {
  /// Tries only this program.
  std::optional<size_t> program;
  /// Narrower bounds for dimensions, by name, so that sessions take less
  /// memory. They are rounded inwards to the dimension's steps.
  std::map<std::string, Interval> bounds;
  /// A run is divided into submissions of about this much work, at a low
  /// estimate of the device's speed, so that no driver's watchdog fires.
  double submissionSeconds = 0.1;
  /// Init runs in batches whose temporary memory is about this much.
  uint64_t initBatchBytes = uint64_t{256} << 20;
  /// Fills memory with NaNs before kernels write it, and checks the bytes
  /// around it afterwards. Slow; for finding faults in kernels and plans.
  bool poison = false;
  /// Spoils the results of the checks of what Vulkan does not promise, to
  /// exercise the fall-back.
  bool failChecks = false;
  /// Fills outputs and the arena with NaNs before each run. Quick, as it
  /// checks nothing afterwards.
  bool poisonOutputs = false;
  /// Puts a barrier before every dispatch, so that none overlap.
  bool serial = false;
  /// Asks the driver for figures about each kernel.
  bool statistics = false;
};

/// The header with narrower dimensions, and only the plans that they need.
Result<std::shared_ptr<const format::ModuleT>>
narrowBounds(std::shared_ptr<const format::ModuleT> module,
             const std::map<std::string, Interval> &bounds);

/// Registers, spilled bytes and the like, under the driver's own names.
using KernelStatistics = std::vector<std::pair<std::string, uint64_t>>;

/// What a module takes, in bytes, at its dimensions' upper bounds.
struct MemoryCost {
  size_t program = 0;
  /// Device memory for the module, and what it takes besides while it loads.
  uint64_t weights = 0, loading = 0;
  /// Device memory for each session, once all its entry points have run. The
  /// inputs and outputs take as much host memory too.
  uint64_t arena = 0, state = 0, inputsAndOutputs = 0;

  uint64_t session() const { return arena + state + inputsAndOutputs; }
};

/// Where the time of a load went.
struct LoadTimes {
  /// With any programs that were tried first.
  double totalSeconds = 0;
  double pipelineSeconds = 0, checkSeconds = 0;
  /// Verifying and uploading weights, and running init.
  double weightSeconds = 0;
  bool pipelinesWereCached = false;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_LOADING_H
