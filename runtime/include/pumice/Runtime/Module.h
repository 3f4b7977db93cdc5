#ifndef PUMICE_RUNTIME_MODULE_H
#define PUMICE_RUNTIME_MODULE_H

#include "pumice/Format/ModuleFile.h"
#include "pumice/Runtime/Device.h"
#include "pumice/Runtime/Loading.h"

namespace pumice {

struct PassedOver {
  size_t program;
  std::string reason;
};

/// The cost of the first program whose requirements the device meets, without
/// loading it.
Result<MemoryCost> estimateMemory(const DeviceInfo &device,
                                  const ModuleFile &file,
                                  const ModuleOptions &options = {});

struct BuiltProgram {
  size_t index;
  std::vector<PassedOver> passedOver;
  /// For each kernel; empty if the driver gives no figures.
  std::vector<KernelStatistics> statistics;
};

/// Chooses a program as a load would if every check passed, and builds its
/// pipelines. Nothing runs on the device.
Result<BuiltProgram> buildProgram(const Device &device, const ModuleFile &file,
                                  ModuleOptions options = {});

struct LoadedProgram;

/// A shared handle to one program's pipelines and weights on a device. It is
/// immutable, so any thread may use it.
class Module {
public:
  /// Takes the first program whose requirements the device meets and whose
  /// checks pass. The file is not needed afterwards.
  static Result<Module> load(const Device &device, const ModuleFile &file,
                             const ModuleOptions &options = {});

  Device device() const;
  /// With the bounds that the options narrowed.
  const format::ModuleT &header() const;
  size_t programIndex() const;
  const format::ProgramT &program() const;
  /// Why each earlier program was not taken.
  std::span<const PassedOver> passedOver() const { return skipped; }
  /// Device memory held for weights and constants.
  uint64_t residentBytes() const;
  const LoadTimes &loadTimes() const { return times; }
  /// Empty unless the options asked for them and the driver has them.
  const KernelStatistics &statistics(size_t kernel) const;

private:
  friend class Session;
  Module() = default;

  std::shared_ptr<const LoadedProgram> loaded;
  std::vector<PassedOver> skipped;
  LoadTimes times;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_MODULE_H
