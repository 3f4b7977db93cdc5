#ifndef PUMICE_TOOLS_PROFILE_H
#define PUMICE_TOOLS_PROFILE_H

// The time of each dispatch, as a table and as a trace.

#include "pumice/Runtime/Session.h"

namespace pumice {

struct EntryReport {
  size_t entry = 0;
  /// The entry point's own plan, or the variant that the sizes chose.
  const format::PlanT *plan = nullptr;
  /// Whether the sizes were those at which the plan counts bytes and flops.
  bool atBounds = true;
  std::optional<Benchmark> benchmark;
  /// The seconds of each dispatch.
  std::optional<std::vector<double>> profile;
  /// How far the outputs differ from those of the first entry point.
  std::optional<double> difference;
};

/// A name could otherwise break the line, or command the terminal.
std::string escape(const std::string &name);

/// Text: a line for each dispatch of a run that has a profile.
std::string printProfile(const Module &module, const EntryReport &run);

/// JSON in the Trace Event Format, which Perfetto opens. Each run has a track,
/// on which its dispatches lie end to end.
std::string printTrace(const DeviceInfo &device, const Module &module,
                       std::span<const EntryReport> runs);

} // namespace pumice

#endif // PUMICE_TOOLS_PROFILE_H
