#ifndef PUMICE_RUNTIME_SESSION_H
#define PUMICE_RUNTIME_SESSION_H

#include "pumice/Runtime/Module.h"
#include "pumice/Runtime/Tensor.h"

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
  uint32_t runsPerBatch = 0;
};

/// An arena and state in which to run a module. One caller at a time.
/// Entry points are numbered as in the module's header.
class Session {
public:
  static Result<Session> create(const Module &module);
  Session(Session &&) noexcept;
  Session &operator=(Session &&) noexcept;
  ~Session();

  /// The outputs are valid until the session's next call. Only an entry point's
  /// first run allocates.
  Result<std::span<const TensorView>> run(size_t entry,
                                          std::span<const TensorView> inputs);
  /// Zeroes the state.
  Result<> reset();

  // Timing runs the entry point many times, which advances the state.

  Result<Benchmark> benchmark(size_t entry, std::span<const TensorView> inputs,
                              const TimingOptions &options = {});
  /// The median seconds of each dispatch, with a barrier after every one.
  Result<std::vector<double>> profile(size_t entry,
                                      std::span<const TensorView> inputs,
                                      const TimingOptions &options = {});

private:
  struct Impl;
  explicit Session(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_SESSION_H
