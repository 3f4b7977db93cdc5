#ifndef PUMICE_TOOLS_REPORT_H
#define PUMICE_TOOLS_REPORT_H

// What pumice-run says about runs, for programs and for people.

#include "pumice/Runtime/Session.h"

namespace pumice {

struct EntryReport {
  size_t entry = 0;
  /// The entry point's own, or the variant that the sizes chose.
  const format::PlanT *plan = nullptr;
  /// Whether the sizes were those at which the plan counts bytes and flops.
  bool atBounds = true;
  std::optional<Benchmark> benchmark;
  /// The seconds of each dispatch.
  std::optional<std::vector<double>> profile;
  /// From the first entry's outputs.
  std::optional<double> difference;
};

/// JSON: the device, the program that was chosen, and what was run.
std::string printReport(const DeviceInfo &device, const Module &module,
                        std::span<const EntryReport> runs);

/// Text: where the time of the load went.
std::string printLoad(const Module &module);

/// Text: the benchmark and the profile, whichever the report has.
std::string printTimes(const DeviceInfo &device, const Module &module,
                       const EntryReport &run);

} // namespace pumice

#endif // PUMICE_TOOLS_REPORT_H
