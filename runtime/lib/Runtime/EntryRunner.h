#ifndef PUMICE_RUNTIME_ENTRYRUNNER_H
#define PUMICE_RUNTIME_ENTRYRUNNER_H

#include "LoadedProgram.h"
#include "pumice/Runtime/Tensor.h"

namespace pumice {

/// Buffers on the device, and their twins that the host can reach.
struct Mirrored {
  std::vector<Region> device, host;
};

/// Room for an entry point's inputs and outputs.
struct Ports {
  Arena deviceMemory, hostMemory;
  Mirrored inputs, outputs;
};

/// The memory that all the entry points of a session share.
struct SessionMemory {
  Arena scratch, state;
  std::vector<Region> blocks, states;
  /// By the bytes of each input and of each output.
  std::map<std::array<std::vector<uint64_t>, 2>, Ports> ports;
};

/// One entry point of a session: its inputs, outputs and recorded commands.
class EntryRunner {
public:
  /// The program and the memory must outlive the result.
  static Result<std::unique_ptr<EntryRunner>>
  create(const LoadedProgram &loaded, SessionMemory &shared, size_t entry);
  EntryRunner(const LoadedProgram &loaded, const SessionMemory &shared,
              size_t entry);

  Result<std::span<const TensorView>> run(std::span<const TensorView> given);
  bool hasRun() const { return copiesRecorded; }

  const LoadedProgram &loaded;
  const format::PlanT &plan;
  /// After a run, these hold its inputs and sizes, so its plan can be repeated.
  Bindings bindings;

private:
  /// The plan is recorded once; the copies, whenever the sizes change.
  enum Part : uint8_t { Upload, Compute, Download, PartCount };

  Result<> allocate(const Ports &room);
  Result<> resize();
  Result<> resizeOutputs();
  Result<> writeGrids();
  Result<> execute();
  Result<> executeGuarded();

  const SessionMemory &shared;
  const format::EntryPointT &signature;
  const Ports *ports = nullptr;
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
