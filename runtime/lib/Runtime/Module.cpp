#include "pumice/Runtime/Module.h"

#include "LoadedProgram.h"
#include "Stopwatch.h"

using namespace pumice;

/// Calls `attempt` with each program whose requirements the device meets, until
/// one is not Unsupported.
template <typename T, typename Attempt>
static Result<T>
chooseProgram(const DeviceInfo &device, const format::ModuleT &module,
              std::optional<size_t> only, std::vector<PassedOver> &skipped,
              const Attempt &attempt) {
  const auto &programs = module.programs;
  if (only && *only >= programs.size())
    return fail(ErrorCode::InvalidArgument, "there is no program ", *only,
                "; the module has 0 to ", programs.size() - 1);
  std::string reasons;
  for (size_t i = 0; i < programs.size(); ++i) {
    if (only.value_or(i) != i)
      continue;
    Result<T> result =
        checkRequirements(device, *programs[i])
            .and_then([&] {
              return only ? Result<>() : checkPreference(device, module, i);
            })
            .and_then([&] { return attempt(i); });
    if (result)
      return result;
    const Error &error = result.error();
    std::string reason =
        concat("program ", i, " '", programs[i]->name, "': ", error.message);
    if (error.code != ErrorCode::Unsupported)
      return fail(error.code, reason);
    skipped.push_back({i, error.message});
    reasons += "\n  " + reason;
  }
  return fail(ErrorCode::Unsupported, "the module cannot run on '", device.name,
              "'; compile it for this device or for the portable target",
              reasons);
}

Result<MemoryCost> pumice::estimateMemory(const DeviceInfo &device,
                                          const ModuleFile &file,
                                          const ModuleOptions &options) {
  PUMICE_ASSIGN(auto header, narrowBounds(file.shareHeader(), options.bounds));
  std::vector<PassedOver> skipped;
  return chooseProgram<MemoryCost>(
      device, *header, options.program, skipped, [&](size_t i) {
        return measureProgram(*header, i, options.initBatchBytes);
      });
}

Result<BuiltProgram> pumice::buildProgram(const Device &device,
                                          const ModuleFile &file,
                                          ModuleOptions options) {
  PUMICE_ASSIGN(auto header, narrowBounds(file.shareHeader(), options.bounds));
  options.statistics = true;
  std::vector<PassedOver> skipped;
  return chooseProgram<BuiltProgram>(
      device.info(), *header, options.program, skipped,
      [&](size_t i) -> Result<BuiltProgram> {
        const format::ProgramT &program = *header->programs[i];
        PUMICE_TRY(checkCapabilities(program));
        Pipelines pipelines;
        PUMICE_TRY(pipelines.build(*device.context(), program, options));
        return BuiltProgram{i, skipped, std::move(pipelines.statistics)};
      });
}

static void explainChoice(const Context &context, const Module &module,
                          const ModuleOptions &options) {
  for (const auto &[index, reason] : module.passedOver())
    context.log(LogLevel::Info, "passed over program ", index, " '",
                module.header().programs[index]->name, "': ", reason);
  context.log(LogLevel::Info, "chose program ", module.programIndex(), " '",
              module.program().name, "': ",
              options.program ? "it was asked for"
                              : "the first that the device can run");
}

Result<Module> Module::load(const Device &device, const ModuleFile &file,
                            const ModuleOptions &options) {
  Stopwatch stopwatch;
  PUMICE_TRY(file.verifyUnchanged());
  PUMICE_ASSIGN(auto header, narrowBounds(file.shareHeader(), options.bounds));
  Module module;
  auto loaded = chooseProgram<std::shared_ptr<const LoadedProgram>>(
      device.info(), *header, options.program, module.skipped, [&](size_t i) {
        return LoadedProgram::load({device.context(), header, i, options},
                                   file);
      });
  // Staging buffers for weights are larger than any later use needs.
  device.trimMemory();
  PUMICE_ASSIGN(module.loaded, std::move(loaded));
  module.times = module.loaded->times;
  module.times.totalSeconds = stopwatch.seconds();
  explainChoice(*device.context(), module, options);
  return module;
}

Device Module::device() const { return Device(loaded->context); }
const format::ModuleT &Module::header() const { return *loaded->header; }
size_t Module::programIndex() const { return loaded->index; }
const format::ProgramT &Module::program() const { return loaded->program(); }
uint64_t Module::residentBytes() const { return loaded->memory.bytes(); }

const KernelStatistics &Module::statistics(size_t kernel) const {
  return loaded->pipelines.statistics[kernel];
}
