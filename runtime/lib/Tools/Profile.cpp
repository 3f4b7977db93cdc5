#include "pumice/Tools/Profile.h"

#include "Json.h"

#include <cmath>
#include <iomanip>

using namespace pumice;

namespace {

struct Cost {
  const format::DispatchT &dispatch;
  const format::KernelT &kernel;
  double seconds;
  /// Zero where they are not known.
  double gigabytesPerSecond = 0, teraflopsPerSecond = 0, percentOfRoofline = 0;
};

} // namespace

uint64_t pumice::countBytes(const format::DispatchT &dispatch) {
  uint64_t bytes = 0;
  for (const format::Buffer &argument : dispatch.arguments)
    if (argument.space() != format::Space::Parameters)
      bytes += argument.bytes();
  return bytes - std::min(bytes, dispatch.untouched_bytes);
}

double pumice::findRoofline(const format::DispatchT &dispatch,
                            const format::KernelT &kernel) {
  if (!std::isnormal(kernel.peak_bytes) || !std::isnormal(kernel.peak_flops))
    return 0;
  return std::max(
      {0., static_cast<double>(countBytes(dispatch)) / kernel.peak_bytes,
       static_cast<double>(dispatch.flops) / kernel.peak_flops});
}

static std::vector<Cost> listCosts(const Module &module,
                                   const EntryReport &run) {
  std::vector<Cost> costs;
  for (double seconds : run.profile.value_or(std::vector<double>())) {
    const format::DispatchT &dispatch = *run.plan->dispatches[costs.size()];
    Cost &cost = costs.emplace_back(
        Cost{dispatch, *module.program().kernels[dispatch.kernel], seconds});
    if (!run.atBounds || seconds <= 0)
      continue;
    cost.gigabytesPerSecond =
        static_cast<double>(countBytes(dispatch)) / seconds / 1e9;
    cost.percentOfRoofline =
        100 * findRoofline(dispatch, cost.kernel) / seconds;
    cost.teraflopsPerSecond =
        static_cast<double>(dispatch.flops) / seconds / 1e12;
  }
  return costs;
}

static std::string joinNodes(const format::DispatchT &dispatch) {
  std::string text;
  for (const std::string &node : dispatch.nodes)
    text += (text.empty() ? "" : ", ") + node;
  return text;
}

std::string pumice::escape(const std::string &name) {
  std::string quoted = dump(name);
  return quoted.substr(1, quoted.rfind('"') - 1);
}

static std::string printRate(double rate) {
  return rate > 0
             ? concat(std::fixed, std::setprecision(rate < 10 ? 3 : 1), rate)
             : "";
}

static std::string printPercent(double percent) {
  return percent > 0 ? concat(std::fixed, std::setprecision(1), percent, '%')
                     : "";
}

std::string pumice::printProfile(const Module &module, const EntryReport &run) {
  std::vector<Cost> costs = listCosts(module, run);
  double total = 0;
  size_t width = 0;
  for (const Cost &cost : costs) {
    total += cost.seconds;
    width = std::max(width, cost.kernel.name.size());
  }
  std::ostringstream out;
  out << std::fixed
      << "     #   time (us)   share      GB/s   TFLOP/s  roofline  kernel and "
         "nodes\n";
  for (size_t i = 0; const Cost &cost : costs) {
    const std::string &name = cost.kernel.name,
                      nodes = joinNodes(cost.dispatch);
    out << std::setw(6) << i++ << std::setprecision(2) << std::setw(12)
        << cost.seconds * microseconds << std::setprecision(1) << std::setw(7)
        << (total > 0 ? 100 * cost.seconds / total : 0) << '%' << std::setw(10)
        << printRate(cost.gigabytesPerSecond) << std::setw(10)
        << printRate(cost.teraflopsPerSecond) << std::setw(10)
        << printPercent(cost.percentOfRoofline) << "  " << escape(name)
        << std::string(nodes.empty() ? 0 : width + 2 - name.size(), ' ')
        << escape(nodes) << '\n';
  }
  out << " total" << std::setprecision(2) << std::setw(12)
      << total * microseconds << '\n';
  if (!run.atBounds)
    out << "  Rates need inputs of the largest sizes that the plan serves.\n";
  return out.str();
}

static Json nameTrack(const char *kind, size_t track, const std::string &name) {
  return {{"ph", "M"},
          {"name", kind},
          {"pid", 1},
          {"tid", track},
          {"args", {{"name", name}}}};
}

std::string pumice::printTrace(const DeviceInfo &device, const Module &module,
                               std::span<const EntryReport> runs) {
  Json events = Json::array({nameTrack("process_name", 0, device.name)});
  // Whole nanoseconds, so that rounding cannot make neighbours overlap.
  int64_t now = 0;
  auto toMicroseconds = [](int64_t time) {
    return static_cast<double>(time) / 1e3;
  };
  for (size_t track = 0; const EntryReport &run : runs) {
    events.push_back(nameTrack("thread_name", ++track,
                               module.header().entry_points[run.entry]->name));
    for (const Cost &cost : listCosts(module, run)) {
      Json details = {{"kernel", cost.kernel.name},
                      {"schedule", cost.kernel.schedule}};
      if (cost.gigabytesPerSecond > 0)
        details["GB/s"] = cost.gigabytesPerSecond;
      if (cost.teraflopsPerSecond > 0)
        details["TFLOP/s"] = cost.teraflopsPerSecond;
      if (cost.percentOfRoofline > 0)
        details["% of roofline"] = cost.percentOfRoofline;
      std::string nodes = joinNodes(cost.dispatch);
      int64_t length = std::llround(cost.seconds * 1e9);
      events.push_back({{"ph", "X"},
                        {"name", nodes.empty() ? cost.kernel.name : nodes},
                        {"cat", "dispatch"},
                        {"pid", 1},
                        {"tid", track},
                        {"ts", toMicroseconds(now)},
                        {"dur", toMicroseconds(length)},
                        {"args", details}});
      now += length;
    }
  }
  return dump({{"displayTimeUnit", "ns"}, {"traceEvents", events}});
}
