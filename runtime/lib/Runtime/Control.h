#ifndef PUMICE_RUNTIME_CONTROL_H
#define PUMICE_RUNTIME_CONTROL_H

#include "Commands.h"
#include "LoadedProgram.h"

namespace pumice {

/// An entry point's parameter block, and the status that comes back from it.
class Control {
public:
  static Result<Control> create(const LoadedProgram &loaded);

  Region parameters() const { return device; }

  /// Sets the next run's dimensions. Returns whether they must be uploaded.
  bool write(std::span<const uint32_t> dimensions);
  /// The upload also clears the status that the last run left.
  void encodeUpload(Encoder &encoder) const { encoder.copy(host, device); }
  void encodeDownload(Encoder &encoder) const { encoder.copy(device, receipt); }
  /// Fails unless the device finished that run, with a status of zero.
  Result<> check(const format::PlanT *plan);

  /// Has the device report its status and `condition`, of one or four bytes, in
  /// the middle of a run.
  void encodeQuestion(Encoder &encoder, const Region &condition) const;
  /// Reads that report, once the device has made it.
  Result<int32_t> readAnswer(const format::PlanT *plan);

  /// Those that `check` found, after any that init met.
  Overflows overflows;

private:
  const LoadedProgram *loaded = nullptr;
  Arena deviceMemory, hostMemory;
  Region device, host, receipt, answer;
  /// Whether the block on the device equals `host`.
  bool isCurrent = false;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_CONTROL_H
