#include "pumice/Tools/Run.h"

#include "pumice/Format/Size.h"
#include "pumice/Tools/Arguments.h"
#include "pumice/Tools/Description.h"
#include "pumice/Tools/Difference.h"
#include "pumice/Tools/Literal.h"
#include "pumice/Tools/Npy.h"
#include "pumice/Tools/Report.h"

#include <algorithm>

using namespace pumice;
namespace fs = std::filesystem;

namespace {

struct Call {
  size_t entry;
  std::shared_ptr<const std::vector<HostTensor>> inputs;
};

/// What to do with one output of the last call.
struct Destination {
  std::string name;
  std::optional<fs::path> path;
  std::optional<HostTensor> expected;
};

} // namespace

static bool haveSameTypes(const format::ModuleT &module, DeclaredTensors left,
                          DeclaredTensors right) {
  auto sameSize = [&](const auto &a, const auto &b) {
    return printSize(a->terms, module.dimensions) ==
           printSize(b->terms, module.dimensions);
  };
  return std::ranges::equal(left, right, [&](const auto &a, const auto &b) {
    return a->element_type == b->element_type &&
           std::ranges::equal(a->shape, b->shape, sameSize);
  });
}

static Result<std::vector<Call>> readCalls(const format::ModuleT &module,
                                           const RunOptions &options) {
  std::vector<std::string> names = options.entries;
  if (names.empty())
    names.emplace_back();
  std::vector<Call> calls;
  for (const std::string &name : names) {
    PUMICE_ASSIGN(size_t entry, findEntryPoint(module, name));
    if (options.crossCheck && !calls.empty()) {
      const auto &first = *module.entry_points[calls.front().entry];
      const auto &other = *module.entry_points[entry];
      if (!haveSameTypes(module, first.inputs, other.inputs) ||
          !haveSameTypes(module, first.outputs, other.outputs))
        return fail(ErrorCode::InvalidArgument, "cannot cross-check '",
                    other.name, "' with '", first.name,
                    "': their inputs or outputs differ in type");
      calls.push_back({entry, calls.front().inputs});
      continue;
    }
    PUMICE_ASSIGN(auto inputs,
                  readInputs(module, *module.entry_points[entry],
                             options.inputs, options.randomInputs));
    calls.push_back(
        {entry, std::make_shared<std::vector<HostTensor>>(std::move(inputs))});
  }
  return calls;
}

static Result<std::vector<Destination>>
readDestinations(DeclaredTensors outputs, const RunOptions &options) {
  PUMICE_ASSIGN(auto paths, matchArguments(outputs, options.outputs, "output"));
  PUMICE_ASSIGN(auto expected,
                matchArguments(outputs, options.expectations, "output"));
  std::vector<Destination> destinations;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string &name = outputs[i]->name;
    Destination &destination = destinations.emplace_back(Destination{name});
    if (const auto &path = paths[i]) {
      if (path->size() < 2 || !path->starts_with('@'))
        return fail(ErrorCode::InvalidArgument, "output '", name,
                    "': expected @file.npy, found '", *path, "'");
      destination.path = path->substr(1);
    }
    if (const auto &value = expected[i]) {
      PUMICE_ASSIGN(destination.expected,
                    within(readValue(*value), "expected output '", name, "'"));
    }
  }
  return destinations;
}

/// Whether one of the arguments ends in `@` and a name for this file.
static bool isRead(const fs::path &path,
                   std::span<const std::string> arguments) {
  std::error_code ignored;
  for (const std::string &argument : arguments)
    for (size_t at = argument.find('@'); at != argument.npos;
         at = argument.find('@', at + 1))
      if (fs::equivalent(argument.substr(at + 1), path, ignored))
        return true;
  return false;
}

/// Refuses, before a long run, files that could not be written after it.
static Result<> checkWritable(std::span<const Destination> destinations,
                              const RunOptions &options) {
  std::vector<fs::path> paths;
  for (const Destination &destination : destinations)
    if (destination.path)
      paths.push_back(*destination.path);
  for (const auto &path : {options.reportPath, options.tracePath})
    if (path)
      paths.emplace_back(*path);

  std::error_code ignored;
  auto resolve = [&](const fs::path &path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  std::set<fs::path> taken = {resolve(options.modulePath)};
  for (const fs::path &path : paths) {
    // Opening a pipe twice would end its reader's input.
    if (fs::is_other(path, ignored))
      continue;
    PUMICE_TRY(OutputFile::create(path));
    // An output may replace an input file, to advance a state. A report may
    // not.
    bool isText = path == options.reportPath || path == options.tracePath;
    if (isText &&
        (isRead(path, options.inputs) || isRead(path, options.expectations)))
      return fail(ErrorCode::InvalidArgument,
                  "the report would overwrite the tensor '", path.string(),
                  "'");
    if (!taken.insert(resolve(path)).second)
      return fail(ErrorCode::InvalidArgument, "'", path.string(),
                  "' is already the module or another output");
  }
  return {};
}

static Result<Device> openDevice(const RunOptions &options, std::ostream &log) {
  DeviceOptions device = options.device;
  device.log = [&](LogLevel level, std::string_view message) {
    if (level == LogLevel::Warning)
      log << "note: " << message << '\n';
    else if (options.verbose)
      log << message << '\n';
  };
  return Device::open(device);
}

static Result<> checkExpectations(std::span<const HostTensor> results,
                                  std::span<const Destination> destinations,
                                  const RunOptions &options,
                                  std::ostream &log) {
  for (size_t i = 0; i < results.size(); ++i) {
    const auto &[name, path, expected] = destinations[i];
    if (!expected)
      continue;
    double tolerance = options.tolerance.value_or(
        elementBytes(results[i].type) == 2 ? 1e-2 : 1e-4);
    PUMICE_ASSIGN(
        double error,
        within(compareTensors(results[i].view(), expected->view(), tolerance),
               "output '", name, "'"));
    log << "output '" << name << "' matches, with relative error " << error
        << '\n';
  }
  return {};
}

static Result<bool> isAtBounds(const Module &module, const EntryReport &run,
                               std::span<const TensorView> inputs) {
  const format::ModuleT &header = module.header();
  const format::EntryPointT &entry = *header.entry_points[run.entry];
  std::vector<uint32_t> values(header.dimensions.size()), bounds;
  PUMICE_TRY(bindDimensions(header, entry, inputs, values));
  for (const auto &dimension : header.dimensions)
    bounds.push_back(dimension->max);
  for (const auto &variant : module.program().variants)
    if (variant->plan.get() == run.plan)
      bounds = variant->bounds;
  for (const auto &input : entry.inputs)
    for (const auto &size : input->shape)
      if (evaluateSize(size->terms, values) !=
          evaluateSize(size->terms, bounds))
        return false;
  return true;
}

/// Runs each call once, starting a report on it. Gives the last one's outputs.
static Result<std::span<const TensorView>>
runCalls(const Module &module, Session &session, std::span<const Call> calls,
         bool crossCheck, std::vector<EntryReport> &runs, std::ostream &log) {
  std::span<const TensorView> views;
  std::vector<HostTensor> reference;
  for (const Call &call : calls) {
    std::vector<TensorView> inputs = viewsOf(*call.inputs);
    EntryReport &run = runs.emplace_back(EntryReport{call.entry});
    PUMICE_ASSIGN(run.plan, session.planFor(call.entry, inputs));
    PUMICE_ASSIGN(run.atBounds, isAtBounds(module, run, inputs));
    PUMICE_ASSIGN(views, session.run(call.entry, inputs));
    if (!session.overflows().empty())
      log << "pumice-run: warning: " << escape(session.describeOverflow())
          << '\n';
    if (!crossCheck)
      continue;
    double worst = 0;
    for (size_t i = 0; i < views.size(); ++i) {
      if (runs.size() == 1)
        reference.push_back(HostTensor::copyOf(views[i]));
      worst = std::max(worst,
                       measureDifference(views[i], reference[i].view()).error);
    }
    run.difference = worst;
  }
  return views;
}

static Result<> measure(Session &session, std::span<const Call> calls,
                        const RunOptions &options,
                        std::span<EntryReport> runs) {
  TimingOptions timing = options.timing;
  timing.reuseInputs = options.crossCheck;
  // The clock stays up from one measurement to the next, unless transfers come
  // between.
  bool backToBack = timing.reuseInputs && timing.limitSeconds;
  double laterWarmup = backToBack ? 0 : std::min(timing.warmupSeconds, 0.05);
  for (size_t i = 0; i < calls.size(); ++i) {
    std::vector<TensorView> inputs = viewsOf(*calls[i].inputs);
    if (options.benchmark) {
      PUMICE_ASSIGN(runs[i].benchmark,
                    session.benchmark(calls[i].entry, inputs, timing));
      timing.warmupSeconds = laterWarmup;
    }
    if (options.profile || options.tracePath) {
      PUMICE_ASSIGN(runs[i].profile,
                    session.profile(calls[i].entry, inputs, timing));
      timing.warmupSeconds = laterWarmup;
    }
  }
  return {};
}

/// Fills every file before it puts any in place.
static Result<> writeFiles(std::span<const HostTensor> results,
                           std::span<const Destination> destinations,
                           const std::map<std::string, std::string> &texts) {
  std::vector<OutputFile> files;
  auto fill = [&](const fs::path &path, const std::string &text,
                  Bytes data) -> Result<> {
    PUMICE_ASSIGN(OutputFile file, OutputFile::create(path));
    PUMICE_TRY(file.write(std::as_bytes(std::span(text))));
    PUMICE_TRY(file.write(data));
    files.push_back(std::move(file));
    return {};
  };
  for (size_t i = 0; i < results.size(); ++i)
    if (const auto &path = destinations[i].path)
      PUMICE_TRY(fill(*path, npyHeader(results[i].view()), results[i].data));
  for (const auto &[path, text] : texts)
    PUMICE_TRY(fill(path, text, {}));
  for (OutputFile &file : files)
    PUMICE_TRY(file.commit());
  return {};
}

Result<> pumice::runModule(const RunOptions &options, std::ostream &out,
                           std::ostream &log) {
  // Everything that the user gave is checked before the device is opened.
  PUMICE_ASSIGN(ModuleFile file, ModuleFile::open(options.modulePath));
  PUMICE_ASSIGN(std::vector<Call> calls, readCalls(file.header(), options));
  const auto &last = *file.header().entry_points[calls.back().entry];
  PUMICE_ASSIGN(auto destinations, readDestinations(last.outputs, options));
  PUMICE_TRY(checkWritable(destinations, options));

  PUMICE_ASSIGN(Device device, openDevice(options, log));
  ModuleOptions loading = options.module;
  loading.poisonOutputs |= options.crossCheck;

  PUMICE_ASSIGN(Module module, within(Module::load(device, file, loading),
                                      options.modulePath));

  PUMICE_ASSIGN(Session session, Session::create(module));
  std::vector<EntryReport> runs;
  PUMICE_ASSIGN(auto views, runCalls(module, session, calls, options.crossCheck,
                                     runs, log));
  std::vector<HostTensor> results;
  for (size_t i = 0; i < views.size(); ++i) {
    results.push_back(HostTensor::copyOf(views[i]));
    if (options.outputs.empty() && !options.crossCheck)
      out << destinations[i].name << '=' << printLiteral(views[i]) << '\n';
  }
  PUMICE_TRY(checkExpectations(results, destinations, options, log));

  PUMICE_TRY(measure(session, calls, options, runs));
  if (options.benchmark)
    out << printLoad(module);
  for (const EntryReport &run : runs)
    out << printTimes(device.info(), module, run);
  std::map<std::string, std::string> texts;
  if (const auto &path = options.reportPath)
    texts[*path] = printReport(device.info(), module, runs);
  if (const auto &path = options.tracePath)
    texts[*path] = printTrace(device.info(), module, runs);
  return writeFiles(results, destinations, texts);
}

Result<> pumice::buildModule(const RunOptions &options, std::ostream &out,
                             std::ostream &log) {
  PUMICE_ASSIGN(ModuleFile file, ModuleFile::open(options.modulePath));
  PUMICE_ASSIGN(Device device, openDevice(options, log));
  PUMICE_ASSIGN(
      BuiltProgram built,
      within(buildProgram(device, file, options.module), options.modulePath));
  const auto &programs = file.header().programs;
  for (const auto &[index, reason] : built.passedOver)
    if (options.verbose)
      log << "passed over program " << index << " '" << programs[index]->name
          << "': " << reason << '\n';
  out << printBuild(*programs[built.index], built, options.module.statistics);
  return {};
}

Result<> pumice::printModule(const fs::path &path, std::ostream &out) {
  PUMICE_ASSIGN(ModuleFile file, ModuleFile::open(path));
  out << describeModule(file.header());
  return {};
}

Result<> pumice::printDevices(std::ostream &out) {
  PUMICE_ASSIGN(std::vector<DeviceInfo> devices, listDevices());
  for (size_t i = 0; i < devices.size(); ++i) {
    const DeviceInfo &device = devices[i];
    out << i << ": " << device.name << " [" << deviceKindName(device.kind)
        << "] "
        << (device.lacks.empty() ? device.driver
                                 : "unusable: lacks " + device.lacks)
        << '\n';
  }
  return {};
}

Result<> pumice::printDeviceTarget(const DeviceOptions &options,
                                   std::ostream &out, std::ostream &log) {
  PUMICE_ASSIGN(Device device, openDevice({.device = options}, log));
  out << printTarget(device.measureTarget());
  return {};
}
