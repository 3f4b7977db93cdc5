#ifndef PUMICE_TOOLS_REPORT_H
#define PUMICE_TOOLS_REPORT_H

// What pumice-run says about runs, for programs and for people.

#include "pumice/Tools/Profile.h"

namespace pumice {

/// JSON: the device, the program that was chosen, and what was run.
std::string printReport(const DeviceInfo &device, const Module &module,
                        std::span<const EntryReport> runs);

/// Text: each kernel's registers and spills, and with `everyFigure` all else
/// that the driver says of it.
std::string printBuild(const format::ProgramT &program,
                       const BuiltProgram &built, bool everyFigure);

/// Text: where the time of the load went.
std::string printLoad(const Module &module);

/// Text: the benchmark and the profile, whichever the report has.
std::string printTimes(const DeviceInfo &device, const Module &module,
                       const EntryReport &run);

} // namespace pumice

#endif // PUMICE_TOOLS_REPORT_H
