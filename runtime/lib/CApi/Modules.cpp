#include "Boundary.h"

using namespace pumice;
using namespace pumice::capi;
using Tensors = std::vector<std::unique_ptr<format::TensorT>>;

struct PumiceFile {
  ModuleFile file;
  /// An aligned copy of the caller's bytes, if those were not aligned.
  std::vector<std::byte> copy;
};

PumiceStatus pumice_file_open(const char *path, PumiceFile **file) {
  return create(file, [&]() -> Result<ModuleFile> {
    PUMICE_REQUIRE(path);
    return ModuleFile::open(parsePath(path));
  });
}

PumiceStatus pumice_file_from_memory(const void *data, size_t bytes,
                                     PumiceFile **file) {
  return create(file, [&]() -> Result<PumiceFile> {
    PUMICE_REQUIRE(data, bytes);
    Bytes given(static_cast<const std::byte *>(data), bytes);
    std::vector<std::byte> copy;
    if (reinterpret_cast<uintptr_t>(data) % alignof(uint64_t) != 0) {
      copy.assign(given.begin(), given.end());
      given = copy;
    }
    PUMICE_ASSIGN(ModuleFile viewed, ModuleFile::view(given));
    return PumiceFile{std::move(viewed), std::move(copy)};
  });
}

void pumice_file_release(PumiceFile *file) { delete file; }

static Result<ModuleOptions>
readModuleOptions(const PumiceModuleOptions *pointer) {
  PUMICE_ASSIGN(PumiceModuleOptions given, readSized(pointer));
  PUMICE_REQUIRE(given.bounds, given.bound_count);
  ModuleOptions options;
  for (auto [dimension, min, max] :
       std::span(given.bounds, given.bound_count)) {
    PUMICE_REQUIRE(dimension);
    if (!options.bounds.emplace(dimension, Interval{min, max}).second)
      return fail(ErrorCode::InvalidArgument, "dimension '", dimension,
                  "' is given bounds twice");
  }
  if (given.program)
    options.program = *given.program;
  if (given.submission_seconds > 0)
    options.submissionSeconds = given.submission_seconds;
  else if (given.submission_seconds != 0)
    return fail(ErrorCode::InvalidArgument, "'submission_seconds' is ",
                given.submission_seconds);
  return options;
}

PumiceStatus pumice_module_estimate(const PumiceDevice *device,
                                    const PumiceFile *file,
                                    const PumiceModuleOptions *options,
                                    PumiceMemoryCost *cost) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(device);
    PUMICE_REQUIRE(file);
    PUMICE_ASSIGN(ModuleOptions settings, readModuleOptions(options));
    PUMICE_ASSIGN(MemoryCost found,
                  estimateMemory(device->device.info(), file->file, settings));
    return writeSized({.weights = found.weights,
                       .loading = found.loading,
                       .arena = found.arena,
                       .state = found.state,
                       .inputs_and_outputs = found.inputsAndOutputs},
                      cost);
  });
}

static Result<> addShapes(PumiceModule &handle, const Tensors &tensors) {
  for (const auto &tensor : tensors) {
    auto &[declared, largest] = handle.shapes[tensor.get()];
    for (const auto &size : tensor->shape) {
      PUMICE_ASSIGN(
          Interval bounds,
          boundSize(size->terms, rangesOf(handle.module.header().dimensions)));
      declared.push_back(isStatic(size->terms) ? bounds.max : -1);
      largest.push_back(bounds.max);
    }
  }
  return {};
}

PumiceStatus pumice_module_load(PumiceDevice *device, const PumiceFile *file,
                                const PumiceModuleOptions *options,
                                PumiceModule **module) {
  return create(module, [&]() -> Result<PumiceModule> {
    PUMICE_REQUIRE(device);
    PUMICE_REQUIRE(file);
    PUMICE_ASSIGN(ModuleOptions settings, readModuleOptions(options));
    PUMICE_ASSIGN(Module loaded,
                  Module::load(device->device, file->file, settings));
    PumiceModule handle{loaded};
    for (const auto &entry : loaded.header().entry_points) {
      PUMICE_TRY(addShapes(handle, entry->inputs));
      PUMICE_TRY(addShapes(handle, entry->outputs));
    }
    return handle;
  });
}

PumiceStatus pumice_module_describe(const PumiceModule *module,
                                    PumiceModuleInfo *info) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(module);
    const Module &loaded = module->module;
    return writeSized({.entry_count = loaded.header().entry_points.size(),
                       .program = loaded.programIndex(),
                       .program_name = loaded.program().name.c_str()},
                      info);
  });
}

PumiceStatus pumice_module_find_entry(const PumiceModule *module,
                                      const char *name, size_t *entry) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(module);
    PUMICE_REQUIRE(name);
    PUMICE_REQUIRE(entry);
    const auto &entries = module->module.header().entry_points;
    auto found = std::ranges::find(entries, std::string_view(name),
                                   &format::EntryPointT::name);
    if (found == entries.end())
      return fail(ErrorCode::InvalidArgument, "there is no entry point '", name,
                  "'; the module has ",
                  listQuoted(entries, &format::EntryPointT::name));
    *entry = found - entries.begin();
    return {};
  });
}

static Result<const format::EntryPointT *> entryOf(const PumiceModule *module,
                                                   size_t entry) {
  PUMICE_REQUIRE(module);
  const auto &entries = module->module.header().entry_points;
  PUMICE_TRY(checkIndex("entry point", entry, entries.size()));
  return entries[entry].get();
}

PumiceStatus pumice_module_describe_entry(const PumiceModule *module,
                                          size_t entry, PumiceEntryInfo *info) {
  return guard([&]() -> Result<> {
    PUMICE_ASSIGN(const auto *found, entryOf(module, entry));
    return writeSized({.name = found->name.c_str(),
                       .input_count = found->inputs.size(),
                       .output_count = found->outputs.size()},
                      info);
  });
}

static Result<> describeTensor(const PumiceModule &module, const char *kind,
                               const Tensors &tensors, size_t index,
                               PumiceTensorInfo *info) {
  PUMICE_TRY(checkIndex(kind, index, tensors.size()));
  const format::TensorT &tensor = *tensors[index];
  const auto &[declared, largest] = module.shapes.at(&tensor);
  return writeSized({.name = tensor.name.c_str(),
                     .type = writeType(tensor.element_type, declared),
                     .largest = writeType(tensor.element_type, largest)},
                    info);
}

PumiceStatus pumice_module_describe_input(const PumiceModule *module,
                                          size_t entry, size_t index,
                                          PumiceTensorInfo *info) {
  return guard([&]() -> Result<> {
    PUMICE_ASSIGN(const auto *found, entryOf(module, entry));
    return describeTensor(*module, "input", found->inputs, index, info);
  });
}

PumiceStatus pumice_module_describe_output(const PumiceModule *module,
                                           size_t entry, size_t index,
                                           PumiceTensorInfo *info) {
  return guard([&]() -> Result<> {
    PUMICE_ASSIGN(const auto *found, entryOf(module, entry));
    return describeTensor(*module, "output", found->outputs, index, info);
  });
}

void pumice_module_release(PumiceModule *module) { delete module; }
