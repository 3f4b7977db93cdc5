#include "pumice/Tools/Report.h"

#include "Json.h"

#include <algorithm>
#include <iomanip>

using namespace pumice;

static Json describeRun(const Module &module, const EntryReport &run) {
  Json json =
      describePlan(module.header(), module.program(), run.entry, *run.plan);
  if (run.profile)
    for (size_t i = 0; i < run.profile->size(); ++i)
      json["dispatches"][i]["time_us"] = (*run.profile)[i] * microseconds;
  json["at_bounds"] = run.atBounds;
  const format::PlanT &plan = *run.plan;
  for (size_t i = 0; i < plan.dispatches.size(); ++i)
    for (const auto &[name, value] :
         module.statistics(plan.dispatches[i]->kernel))
      json["dispatches"][i]["statistics"][name] = value;
  if (const auto &times = run.benchmark) {
    json["benchmark"] = {
        {"device_us", times->deviceSeconds * microseconds},
        {"device_min_us", times->minDeviceSeconds * microseconds},
        {"device_max_us", times->maxDeviceSeconds * microseconds},
        {"runs_per_batch", times->runsPerBatch}};
    if (const auto &seconds = times->hostSeconds)
      json["benchmark"]["host_us"] = *seconds * microseconds;
    if (const auto &seconds = times->overheadSeconds)
      json["benchmark"]["overhead_us"] = *seconds * microseconds;
  }
  // An infinity is written as null.
  if (run.difference)
    json["difference"] = *run.difference;
  return json;
}

std::string pumice::printReport(const DeviceInfo &device, const Module &module,

                                std::span<const EntryReport> runs) {
  Json passedOver = Json::array(), entries = Json::array();
  for (const auto &[index, reason] : module.passedOver())
    passedOver.push_back({{"index", index},
                          {"name", module.header().programs[index]->name},
                          {"reason", reason}});
  for (const EntryReport &run : runs)
    entries.push_back(describeRun(module, run));
  const LoadTimes &load = module.loadTimes();
  return dump(
      {{"device",
        {{"name", device.name},
         {"driver", device.driver},
         {"software", device.isSoftware()}}},
       {"program",
        {{"index", module.programIndex()}, {"name", module.program().name}}},
       {"passed_over", passedOver},
       {"load_ms", load.totalSeconds * 1e3},
       {"load",
        {{"pipelines_ms", load.pipelineSeconds * 1e3},
         {"checks_ms", load.checkSeconds * 1e3},
         {"weights_ms", load.weightSeconds * 1e3},
         {"cached", load.pipelinesWereCached}}},
       {"resident_bytes", module.residentBytes()},
       {"runs", entries}});
}

/// The sum of the figures that go by these names; "-" if there is none.
static std::string addUp(const KernelStatistics &figures,
                         std::initializer_list<std::string_view> names) {
  std::optional<uint64_t> sum;
  for (const auto &[name, value] : figures)
    if (std::ranges::count(names, name) > 0)
      sum = sum.value_or(0) + value;
  return sum ? concat(*sum) : "-";
}

std::string pumice::printBuild(const format::ProgramT &program,
                               const BuiltProgram &built, bool everyFigure) {
  std::ostringstream out;
  out << "program " << built.index << ": " << escape(program.name)
      << "\nregisters  spills  kernel\n";
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    // Each driver has names of its own. These are AMD's, Intel's, Apple's and
    // Adreno's in Mesa, NVK's, and NVIDIA's.
    const KernelStatistics &figures = built.statistics[i];
    out << std::setw(9)
        << addUp(figures,
                 {"VGPRs", "Max live registers", "GPRs", "Registers used",
                  "Number of GPRs", "Register Count"})
        << std::setw(8)
        << addUp(figures, {"Spilled VGPRs", "Spilled SGPRs", "Spills",
                           "STP Count", "Spills to memory"})
        << "  " << escape(program.kernels[i]->name) << ' '
        << escape(program.kernels[i]->schedule) << '\n';
    for (const auto &[name, value] : figures)
      if (everyFigure)
        out << std::string(21, ' ') << name << ": " << value << '\n';
  }
  return out.str();
}

std::string pumice::printLoad(const Module &module) {
  const LoadTimes &load = module.loadTimes();
  return concat(std::fixed, std::setprecision(1), "loaded in ",
                load.totalSeconds * 1e3, " ms: pipelines ",
                load.pipelineSeconds * 1e3,
                load.pipelinesWereCached ? " (cached)" : "", ", checks ",
                load.checkSeconds * 1e3, ", weights and init ",
                load.weightSeconds * 1e3, '\n');
}

std::string pumice::printTimes(const DeviceInfo &device, const Module &module,
                               const EntryReport &run) {
  if (!run.benchmark && !run.profile && !run.difference)
    return {};
  std::ostringstream out;
  out << std::fixed << std::setprecision(2)
      << module.header().entry_points[run.entry]->name << " on " << device.name
      << (device.isSoftware() ? ", a software device" : "") << '\n';
  if (run.difference)
    out << concat("  difference:   ", *run.difference, '\n');
  if (const auto &times = run.benchmark) {
    out << "  device time:  " << times->deviceSeconds * microseconds << " us ("
        << times->minDeviceSeconds * microseconds << " to "
        << times->maxDeviceSeconds * microseconds << ", in batches of "
        << times->runsPerBatch << ")\n";
    if (const auto &seconds = times->hostSeconds)
      out << "  host to host: " << *seconds * microseconds << " us\n";
    if (const auto &seconds = times->overheadSeconds)
      out << "  overhead:     " << *seconds * microseconds
          << " us a run, transfers aside\n";
  }
  if (run.profile)
    out << printProfile(module, run);
  return out.str();
}
