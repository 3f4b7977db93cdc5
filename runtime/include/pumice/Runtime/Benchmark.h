#ifndef PUMICE_RUNTIME_BENCHMARK_H
#define PUMICE_RUNTIME_BENCHMARK_H

#include <cstdint>
#include <optional>

namespace pumice {

struct TimingOptions {
  /// An idle GPU lowers its clock, and takes about this long to raise it.
  double warmupSeconds = 0.5;
  /// Runs are timed back to back, in batches at least this long.
  double batchSeconds = 0.004;
  uint32_t batches = 7;
  /// Shortens the batches, and then drops some, to take about this long after
  /// the warm-up. Leaves out the host's time.
  std::optional<double> limitSeconds;
  /// Skips the transfers if the entry point has run. That run, and every run
  /// of the session since, must have had these inputs.
  bool reuseInputs = false;
};

/// Times are for one run.
struct Benchmark {
  /// The median, least and most of the batches. Transfers are excluded.
  double deviceSeconds = 0, minDeviceSeconds = 0, maxDeviceSeconds = 0;
  /// The median time of Session::run, transfers included.
  std::optional<double> hostSeconds;
  /// What a run adds to the device's time when it transfers no tensors.
  std::optional<double> overheadSeconds;
  uint32_t runsPerBatch = 0;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_BENCHMARK_H
