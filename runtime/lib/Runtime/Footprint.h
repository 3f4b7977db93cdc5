#ifndef PUMICE_RUNTIME_FOOTPRINT_H
#define PUMICE_RUNTIME_FOOTPRINT_H

// How much memory a module's parts take.

#include "pumice/Runtime/Loading.h"

namespace pumice {

/// The most bytes that each input and output of an entry point takes.
struct PortSizes {
  std::vector<uint64_t> inputs, outputs;

  auto operator<=>(const PortSizes &) const = default;
};

Result<PortSizes> measurePorts(const format::ModuleT &module, size_t entry);
Result<std::vector<uint64_t>> measureStates(const format::ModuleT &module);
/// Entry points never run at once, so each block is the largest that any needs.
std::vector<uint64_t> measureArena(const format::ProgramT &program);

Result<MemoryCost> measureProgram(const format::ModuleT &module, size_t index,
                                  uint64_t initBatchBytes);

} // namespace pumice

#endif // PUMICE_RUNTIME_FOOTPRINT_H
