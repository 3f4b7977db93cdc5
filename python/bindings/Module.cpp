#include "pumice/Runtime/Module.h"
#include "Bindings.h"
#include "pumice/Tools/Report.h"

namespace pumice::python {

namespace {

/// A module file whose bytes can be saved again.
struct File {
  MappedFile mapping;
  Bytes bytes;
  ModuleFile module;
};

} // namespace

static Result<File> mapFile(const std::filesystem::path &path) {
  PUMICE_ASSIGN(MappedFile mapping, MappedFile::open(path));
  Bytes bytes = mapping.bytes();
  PUMICE_ASSIGN(ModuleFile module,
                within(ModuleFile::view(bytes), printPath(path)));
  return File{std::move(mapping), bytes, std::move(module)};
}

static File openFile(const std::filesystem::path &path) {
  return withoutGil([&] { return mapFile(path); });
}

static File viewFile(const nb::bytes &data) {
  Bytes bytes(static_cast<const std::byte *>(data.data()), data.size());
  return {{}, bytes, withoutGil([&] { return ModuleFile::view(bytes); })};
}

static nb::object lendBytes(const File &file) {
  const auto *data = reinterpret_cast<const char *>(file.bytes.data());
  return nb::steal(PyMemoryView_FromMemory(const_cast<char *>(data),
                                           std::ssize(file.bytes), PyBUF_READ));
}

static void verifyWeights(const File &file) {
  for (size_t i = 0; i < file.module.header().weights.size(); ++i)
    withoutGil([&] { return file.module.verifyWeight(i); });
}

static void narrow(ModuleOptions &options, const std::string &name, int64_t min,
                   int64_t max) {
  options.bounds[name] = {min, max};
}

static nb::tuple estimate(const File &file, const DeviceInfo &device,
                          const ModuleOptions &options) {
  MemoryCost cost = unwrap(estimateMemory(device, file.module, options));
  return nb::make_tuple(cost.weights, cost.loading, cost.session());
}

static Module load(const File &file, const Device &device,
                   const ModuleOptions &options) {
  return withoutGil([&] { return Module::load(device, file.module, options); });
}

static nb::list listPassedOver(const Module &module) {
  nb::list reasons;
  for (const auto &[index, reason] : module.passedOver())
    reasons.append(nb::make_tuple(index, reason));
  return reasons;
}

void bindModule(nb::module_ &module) {
  nb::class_<ModuleOptions>(module, "ModuleOptions")
      .def(nb::init<>())
      .def_rw("program", &ModuleOptions::program, nb::arg("index").none())
      .def_rw("poison", &ModuleOptions::poison)
      .def("narrow", narrow);
  nb::class_<File>(module, "File")
      .def_static("open", openFile)
      .def_static("view", viewFile, nb::keep_alive<0, 1>())
      .def(
          "describe",
          [](const File &file) { return describeModule(file.module.header()); })
      .def("bytes", lendBytes)
      .def("verify_weights", verifyWeights)
      .def("estimate_memory", estimate)
      .def("load", load);
  nb::class_<Module>(module, "Module")
      .def("describe",
           [](const Module &loaded) { return describeModule(loaded.header()); })
      .def("program_index", &Module::programIndex)
      .def("resident_bytes", &Module::residentBytes)
      .def("passed_over", listPassedOver);
}

} // namespace pumice::python
