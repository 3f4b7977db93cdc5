#include "pumice/Runtime/Module.h"

#include "LoadedProgram.h"

using namespace pumice;

static std::set<Feature> featuresOf(const format::RequirementsT &requirements) {
  std::set<Feature> features;
  for (const std::string &name : requirements.features)
    if (std::optional<Feature> feature = parseFeature(name))
      features.insert(*feature);
  return features;
}

Result<Module> Module::load(const Device &device, const ModuleFile &file,
                            const ModuleOptions &options) {
  const auto &programs = file.header().programs;
  if (options.program && *options.program >= programs.size())
    return fail(ErrorCode::InvalidArgument, "there is no program ",
                *options.program, "; the module has 0 to ",
                programs.size() - 1);

  auto attempt = [&](size_t i) -> Result<std::shared_ptr<const LoadedProgram>> {
    const format::RequirementsT &requirements = *programs[i]->requirements;
    PUMICE_TRY(checkRequirements(device.info(), requirements));
    PUMICE_ASSIGN(auto context,
                  device.impl->contextFor(featuresOf(requirements)));
    return LoadedProgram::load(std::move(context), file, i, options);
  };

  Module module;
  std::string reasons;
  for (size_t i = 0; i < programs.size(); ++i) {
    if (options.program.value_or(i) != i)
      continue;
    auto loaded = attempt(i);
    if (loaded) {
      module.loaded = std::move(*loaded);
      return module;
    }
    const Error &error = loaded.error();
    std::string reason =
        concat("program ", i, " '", programs[i]->name, "': ", error.message);
    if (error.code != ErrorCode::Unsupported)
      return fail(error.code, reason);
    module.skipped.push_back({i, error.message});
    reasons += "\n  " + reason;
  }
  return fail(
      ErrorCode::Unsupported, "the module cannot run on '", device.info().name,
      "'; compile it for this device or for the portable target", reasons);
}

const format::ModuleT &Module::header() const { return *loaded->header; }
size_t Module::programIndex() const { return loaded->index; }
const format::ProgramT &Module::program() const { return loaded->program(); }
uint64_t Module::residentBytes() const { return loaded->memory.bytes(); }

const KernelStatistics &Module::statistics(size_t kernel) const {
  return loaded->pipelines.statistics[kernel];
}
