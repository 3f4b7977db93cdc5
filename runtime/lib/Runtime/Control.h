#ifndef PUMICE_RUNTIME_CONTROL_H
#define PUMICE_RUNTIME_CONTROL_H

#include "Commands.h"
#include "LoadedProgram.h"

namespace pumice {

/// An entry point's parameter block, and after it the number of the run, which
/// comes back with the status as proof that the run happened.
class Control {
public:
  static Result<Control> create(const LoadedProgram &loaded);

  Region parameters() const { return device; }

  /// Prepares the next run.
  void write(std::span<const uint32_t> dimensions);
  /// The upload also clears the status that the last run left.
  void encodeUpload(Encoder &encoder) const { encoder.copy(host, device); }
  void encodeDownload(Encoder &encoder) const { encoder.copy(device, receipt); }
  /// Fails unless the device finished that run, with a status of zero.
  Result<> check(const format::PlanT *plan) const;

private:
  const Context *context = nullptr;
  Arena deviceMemory, hostMemory;
  Region device, host, receipt;
  uint32_t runNumber = 0;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_CONTROL_H
