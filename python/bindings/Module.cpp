#include "pumice/Runtime/Module.h"
#include "Bindings.h"
#include "pumice/Format/ForeignFile.h"
#include "pumice/Tools/Description.h"

#include <nanobind/ndarray.h>

namespace pumice::python {

static ModuleFile openFile(const std::filesystem::path &path) {
  return withoutGil([&] { return ModuleFile::open(path); });
}

static ModuleFile viewFile(const nb::bytes &data) {
  Bytes bytes(static_cast<const std::byte *>(data.data()), data.size());
  return withoutGil([&] { return ModuleFile::view(bytes); });
}

using MappedBytes =
    nb::ndarray<nb::numpy, const uint8_t, nb::ndim<1>, nb::c_contig>;

/// Maps a file without keeping its descriptor open, as Python's `mmap` would.
static MappedBytes mapFile(const std::filesystem::path &path) {
  auto *file = new MappedFile(unwrap(MappedFile::open(path)));
  nb::capsule owner(file, [](void *held) noexcept {
    delete static_cast<MappedFile *>(held);
  });
  return {file->bytes().data(), {file->bytes().size()}, owner};
}

static nb::object lendBytes(const ModuleFile &file) {
  unwrap(file.verifyUnchanged());
  const auto *data = reinterpret_cast<const char *>(file.bytes().data());
  return nb::steal(PyMemoryView_FromMemory(
      const_cast<char *>(data), std::ssize(file.bytes()), PyBUF_READ));
}

static std::string describe(const ModuleFile &file,
                            const ModuleOptions &options) {
  return describeModule(
      *unwrap(narrowBounds(file.shareHeader(), options.bounds)));
}

static void verifyWeights(const ModuleFile &file) {
  for (size_t i = 0; i < file.header().weights.size(); ++i)
    withoutGil([&] { return file.verifyWeight(i); });
}

static void attach(ModuleFile &file, const std::filesystem::path &path) {
  unwrap(file.attach(path));
}

static void narrow(ModuleOptions &options, const std::string &name, int64_t min,
                   int64_t max) {
  options.bounds[name] = {min, max};
}

static nb::tuple estimate(const ModuleFile &file, const DeviceInfo &device,
                          const ModuleOptions &options) {
  MemoryCost cost = unwrap(estimateMemory(device, file, options));
  return nb::make_tuple(cost.weights, cost.loading, cost.session());
}

static Module load(const ModuleFile &file, const Device &device,
                   const ModuleOptions &options) {
  return withoutGil([&] { return Module::load(device, file, options); });
}

static nb::list listPassedOver(const Module &module) {
  nb::list reasons;
  for (const auto &[index, reason] : module.passedOver())
    reasons.append(nb::make_tuple(index, reason));
  return reasons;
}

void bindModule(nb::module_ &module) {
  module.def("map_file", mapFile);
  module.def("explain_foreign_file",
             [](const nb::ndarray<const uint8_t, nb::c_contig> &bytes) {
               return explainForeignFile(
                   std::as_bytes(std::span(bytes.data(), bytes.size())));
             });
  nb::class_<ModuleOptions>(module, "ModuleOptions")
      .def(nb::init<>())
      .def_rw("program", &ModuleOptions::program, nb::arg("index").none())
      .def_rw("poison", &ModuleOptions::poison)
      .def("narrow", narrow);
  nb::class_<ModuleFile>(module, "File")
      .def_static("open", openFile)
      .def_static("view", viewFile, nb::keep_alive<0, 1>())
      .def("describe", describe)
      .def("bytes", lendBytes)
      .def("name_weight_files", &ModuleFile::nameWeightFiles)
      .def("list_attached", &ModuleFile::listAttached)
      .def("attach", attach)
      .def("verify_weights", verifyWeights)
      .def("estimate_memory", estimate)
      .def("load", load);
  nb::class_<Module>(module, "Module")

      .def("program_index", &Module::programIndex)
      .def("resident_bytes", &Module::residentBytes)
      .def("passed_over", listPassedOver);
}

} // namespace pumice::python
