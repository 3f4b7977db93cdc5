#ifndef PUMICE_RUNTIME_ENTRYRUNNER_H
#define PUMICE_RUNTIME_ENTRYRUNNER_H

#include "Control.h"
#include "Replays.h"

namespace pumice {

/// The memory that all the entry points of a session share.
struct SessionMemory {
  Arena scratch, state;
  std::vector<Region> blocks, states;
  /// Entry points never run at once, so those of the same sizes share ports.
  std::map<PortSizes, Ports> ports;
};

/// One entry point of a session: its sizes, ports and recorded commands.
class EntryRunner {
public:
  /// The program and the memory must outlive the result.
  static Result<std::unique_ptr<EntryRunner>>
  create(const LoadedProgram &loaded, SessionMemory &shared, size_t entry);
  EntryRunner(const LoadedProgram &loaded, const SessionMemory &shared,
              const Ports &ports, size_t entry);

  /// Checks the inputs, and gives the types of the outputs. A size that the run
  /// will measure is at its upper bound.
  Result<std::span<const TensorType>> measure(std::span<const Input> inputs);
  /// If this fails, nothing is left running.
  Result<> start(std::span<const Input> inputs, std::span<const Output> outputs,
                 const std::function<bool()> &cancelled = {});
  bool isDone() const { return replay->recording.isDone(); }
  Result<> finish();

  /// Leaves the outputs in the ports.
  Result<std::span<const TensorView>> run(std::span<const TensorView> inputs);
  /// Runs again on the inputs that the ports hold, and transfers no tensors.
  Result<> repeat();
  const Overflows &overflows() const { return control.overflows; }
  std::span<const TensorType> resultTypes() const { return outputTypes; }
  bool hasRun() const { return finishedOnce; }
  /// The plan for the sizes that were last measured.
  const format::PlanT &plan() const { return replays.planFor(dimensions); }

  const LoadedProgram &loaded;
  /// After a run, these hold its inputs and sizes, so its plan can be repeated.
  Bindings bindings;
  /// The conditions and sizes that the host read in the latest run, in order.
  std::vector<int32_t> decisions;
  /// The dimension and the value, if the latest run measured one out of bounds.
  std::optional<std::pair<size_t, int32_t>> excess;

private:
  Result<> route(std::span<const Input> inputs,
                 std::span<const Output> outputs);
  /// Puts the dimensions that a run measures at their upper bounds.
  void forgetMeasured();
  /// What each dimension may still become; empty if the run measures none.
  std::vector<Range> findRanges() const;
  /// With `ranges`, the largest that the outputs can be.
  Result<> measureOutputs(Ranges ranges);
  Result<> takeMeasured(size_t index, int32_t value);
  Result<> shrinkOutputs();
  Result<> recordCopies(bool uploadsControl);
  Result<> writeGuards();
  Result<> submit(const std::function<bool()> &cancelled);
  Result<> checkCancelled(const std::function<bool()> &cancelled,
                          size_t submitted);
  Result<> submitParts(const std::function<bool()> &cancelled);
  Result<> collect();

  const SessionMemory &shared;
  const Ports &ports;
  const format::EntryPointT &signature;
  Control control;

  std::vector<uint32_t> dimensions;
  std::vector<TensorType> inputTypes, outputTypes;
  std::vector<std::vector<int64_t>> outputShapes;
  Traffic traffic;
  bool finishedOnce = false;
  Guards guards;

  /// The arguments and results of run().
  std::vector<Input> hostInputs;
  std::vector<Output> stagedOutputs;
  std::vector<TensorView> results;

  /// Last, so that it waits for the device before anything else is destroyed.
  Replays replays;
  /// The recording that the latest run used.
  Replay *replay = nullptr;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_ENTRYRUNNER_H
