#ifndef PUMICE_TOOLS_PROFILE_H
#define PUMICE_TOOLS_PROFILE_H

// The time of each dispatch, as a table and as a trace.

#include "pumice/Tools/Report.h"

namespace pumice {

/// Text: a line for each dispatch of a run that has a profile.
std::string printProfile(const Module &module, const EntryReport &run);

/// JSON in the Trace Event Format, which Perfetto opens. Each run has a track,
/// on which its dispatches lie end to end.
std::string printTrace(const DeviceInfo &device, const Module &module,
                       std::span<const EntryReport> runs);

} // namespace pumice

#endif // PUMICE_TOOLS_PROFILE_H
