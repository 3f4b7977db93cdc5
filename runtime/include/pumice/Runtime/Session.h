#ifndef PUMICE_RUNTIME_SESSION_H
#define PUMICE_RUNTIME_SESSION_H

#include "pumice/Runtime/Benchmark.h"
#include "pumice/Runtime/DeviceTensor.h"
#include "pumice/Runtime/Module.h"

namespace pumice {

/// An arena and state in which to run a module. One caller at a time.
/// Entry points are numbered as in the module's header.
class Session {
public:
  static Result<Session> create(const Module &module);
  Session(Session &&) noexcept;
  Session &operator=(Session &&) noexcept;
  ~Session();

  /// The types that a run with these inputs would give, valid until the
  /// session's next call.
  Result<std::span<const TensorType>>
  outputTypes(size_t entry, std::span<const Input> inputs);

  /// The plan that such a run would take: the entry point's own, or a variant.
  Result<const format::PlanT *> planFor(size_t entry,
                                        std::span<const TensorView> inputs);

  /// Allocates only during an entry point's first few sizes. A long run asks
  /// `cancelled` between its submissions. After a failure the outputs are
  /// undefined and the state may be partly updated, but the session can run
  /// again.
  Result<> run(size_t entry, std::span<const Input> inputs,
               std::span<const Output> outputs,
               const std::function<bool()> &cancelled = {});
  /// Leaves the outputs in the session's own memory, until its next call.
  Result<std::span<const TensorView>> run(size_t entry,
                                          std::span<const TensorView> inputs);

  /// Submits a whole run and returns. Host inputs have been copied by then;
  /// host outputs are written by wait(), which must come before any call but
  /// isDone().
  Result<> start(size_t entry, std::span<const Input> inputs,
                 std::span<const Output> outputs);
  /// Whether wait() would return at once.
  bool isDone() const;
  /// Gives the result of the run that was started, if there is one.
  Result<> wait();

  /// Where the run that has just finished narrowed a finite value to an
  /// infinity, in the model's order.
  std::span<const format::OverflowFlagT *const> overflows() const;
  /// A warning that names the first of them; empty if there was none.
  std::string describeOverflow() const;

  /// The types of the outputs of the entry point's latest run. They differ from
  /// those of outputTypes() where the run measured a dimension.
  Result<std::span<const TensorType>> resultTypes(size_t entry);
  /// The dimension and the value, if that run measured one outside its bounds.
  Result<std::optional<std::pair<size_t, int32_t>>> excess(size_t entry);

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
