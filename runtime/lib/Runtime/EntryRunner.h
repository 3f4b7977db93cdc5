#ifndef PUMICE_RUNTIME_ENTRYRUNNER_H
#define PUMICE_RUNTIME_ENTRYRUNNER_H

#include "LoadedProgram.h"
#include "pumice/Runtime/Tensor.h"

namespace pumice {

/// The memory that all the entry points of a session share.
struct SessionMemory {
  Arena scratch, state;
  std::vector<Region> blocks, states;
};

/// One entry point of a session: its inputs, outputs and recorded commands.
class EntryRunner {
public:
  /// The program and the memory must outlive the result.
  static Result<std::unique_ptr<EntryRunner>>
  create(const LoadedProgram &loaded, const SessionMemory &shared,
         size_t entry);
  EntryRunner(const LoadedProgram &loaded, const SessionMemory &shared,
              size_t entry);

  Result<std::span<const TensorView>> run(std::span<const TensorView> given);

  const LoadedProgram &loaded;
  const format::PlanT &plan;
  /// After a run, these hold its inputs and sizes, so its plan can be repeated.
  Bindings bindings;

private:
  /// A buffer on the device, and its twin that the host can reach.
  struct Mirrored {
    std::vector<Region> device, host;
  };
  /// The plan is recorded once; the copies, whenever the sizes change.
  enum Part : uint8_t { Upload, Compute, Download, PartCount };

  Result<> allocate();
  Result<> resize();
  Result<> resizeOutputs();
  Result<> writeGrids();
  Result<> execute();
  Result<> executeGuarded();

  const SessionMemory &shared;
  const format::EntryPointT &signature;
  Arena deviceMemory, hostMemory;
  Mirrored inputs, outputs;
  /// The parameter block, the number of the run, then the grids.
  Region control, hostControl;
  /// The parameter block and the number, as the device left them.
  Region receipt;
  uint32_t runNumber = 0;
  Recording recording;

  std::vector<uint32_t> dimensions, recordedDimensions;
  bool copiesRecorded = false;
  std::vector<std::vector<int64_t>> outputShapes;
  std::vector<TensorView> results;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_ENTRYRUNNER_H
