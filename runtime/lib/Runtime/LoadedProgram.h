#ifndef PUMICE_RUNTIME_LOADEDPROGRAM_H
#define PUMICE_RUNTIME_LOADEDPROGRAM_H

#include "Footprint.h"
#include "Pipelines.h"
#include "Poison.h"
#include "pumice/Format/ModuleFile.h"

namespace pumice {

using Overflows = std::vector<const format::OverflowFlagT *>;

/// One program of a module, ready to run on a device.
struct LoadedProgram {
  /// Builds pipelines, runs the checks, uploads weights and runs init. Fails as
  /// Unsupported if a check gives the wrong answer.
  static Result<std::shared_ptr<const LoadedProgram>>
  load(LoadedProgram unloaded, const ModuleFile &file);

  const format::ProgramT &program() const { return *header->programs[index]; }
  /// Memory for kernels; poisoned, with room for guards, if the options say so.
  Result<Arena> allocate(const Arena::Groups &groups) const;
  /// Appends the flags that are set in a parameter block. False if none is.
  bool findOverflows(Bytes parameters, Overflows &found) const;

  std::shared_ptr<const Context> context;
  std::shared_ptr<const format::ModuleT> header;
  size_t index = 0;
  ModuleOptions options;

  Pipelines pipelines;
  Arena memory;
  /// Only the weights that entry plans read have a place.
  std::vector<Region> weights, constants;
  /// The numbers 0, 1, 2 and so on, for counted loops.
  Arena tripMemory;
  Region trips;
  Guards constantGuards;
  Overflows overflowsInInit;
  LoadTimes times;
};

/// Turns the status that some plans left in a parameter block into a result.
Result<> checkStatus(Bytes parameters,
                     std::span<const format::PlanT *const> plans);

} // namespace pumice

#endif // PUMICE_RUNTIME_LOADEDPROGRAM_H
