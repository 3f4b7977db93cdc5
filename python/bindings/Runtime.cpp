// A thin layer: python/pumice checks arguments, locks sessions and keeps owners
// alive. _pumice.pyi declares what is here.

#include "Arrays.h"
#include "pumice/Runtime/Session.h"
#include "pumice/Tools/Report.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

using namespace pumice;
using namespace pumice::python;

namespace {

/// A module file whose bytes can be saved again.
struct File {
  MappedFile mapping;
  Bytes bytes;
  ModuleFile module;
};

struct Runner {
  Module module;
  Session session;
};

/// One call's arrays, under the types that the entry point declares.
struct Inputs {
  Inputs(const Runner &runner, size_t entry, const nb::list &given) {
    const auto &declared =
        runner.module.header().entry_points.at(entry)->inputs;
    for (size_t i = 0; i < given.size(); ++i)
      views.push_back(
          arrays.emplace_back(given[i]).view(declared.at(i)->element_type));
  }

  std::vector<BorrowedArray> arrays;
  std::vector<TensorView> views;
};

} // namespace

static Result<File> openFile(const std::filesystem::path &path) {
  PUMICE_ASSIGN(MappedFile mapping, MappedFile::open(path));
  Bytes bytes = mapping.bytes();
  PUMICE_ASSIGN(ModuleFile module,
                within(ModuleFile::view(bytes), path.string()));
  return File{std::move(mapping), bytes, std::move(module)};
}

static File viewFile(const nb::bytes &data) {
  Bytes bytes(static_cast<const std::byte *>(data.data()), data.size());
  return {{}, bytes, withoutGil([&] { return ModuleFile::view(bytes); })};
}

static void bindFile(nb::module_ &module) {
  nb::class_<File>(module, "File")
      .def_static("open",
                  [](const std::filesystem::path &path) {
                    return withoutGil([&] { return openFile(path); });
                  })
      .def_static("view", viewFile, nb::keep_alive<0, 1>())
      .def("bytes", [](const File &file) { return lendBytes(file.bytes); })
      .def("describe", [](const File &file) {
        return describeModule(file.module.header());
      });
}

static nb::tuple describeDevice(const DeviceInfo &info) {
  return nb::make_tuple(info.name, info.driver, deviceKindName(info.kind),
                        info.lacks);
}

static void bindDevice(nb::module_ &module) {
  module.def("list_devices", [] {
    nb::list devices;
    for (const DeviceInfo &info : withoutGil([] { return listDevices(); }))
      devices.append(describeDevice(info));
    return devices;
  });
  nb::class_<Device>(module, "Device")
      .def_static("open",
                  [](const std::string &selector, bool validate) {
                    DeviceOptions options;
                    options.selector = selector;
                    options.validate = validate;
                    return withoutGil([&] { return Device::open(options); });
                  })
      .def("info",
           [](const Device &device) { return describeDevice(device.info()); })
      .def("target", [](const Device &device) {
        return printTarget(describeTarget(device.info()));
      });
}

static Module loadModule(const Device &device, const File &file,
                         std::optional<size_t> program, bool poison) {
  ModuleOptions options;
  options.program = program;
  options.poison = poison;
  return withoutGil([&] { return Module::load(device, file.module, options); });
}

static void bindModule(nb::module_ &module) {
  nb::class_<Module>(module, "Module")
      .def_static("load", loadModule, nb::arg(), nb::arg(), nb::arg().none(),
                  nb::arg())
      .def("program_index", &Module::programIndex)
      .def("resident_bytes", &Module::residentBytes)
      .def("passed_over", [](const Module &module) {
        nb::list reasons;
        for (const auto &[index, reason] : module.passedOver())
          reasons.append(nb::make_tuple(index, reason));
        return reasons;
      });
}

static nb::list run(Runner &runner, size_t entry, const nb::list &given) {
  Inputs inputs(runner, entry, given);
  nb::list outputs;
  for (const TensorView &output :
       withoutGil([&] { return runner.session.run(entry, inputs.views); })) {
    std::vector<int64_t> shape(output.shape.begin(), output.shape.end());
    outputs.append(nb::make_tuple(shape, lendBytes(output.data)));
  }
  return outputs;
}

static TimingOptions timingFor(double warmup, std::optional<double> limit) {
  TimingOptions options;
  options.warmupSeconds = warmup;
  options.limitSeconds = limit;
  return options;
}

static nb::tuple benchmark(Runner &runner, size_t entry, const nb::list &given,
                           double warmup, std::optional<double> limit) {
  Inputs inputs(runner, entry, given);
  Benchmark times = withoutGil([&] {
    return runner.session.benchmark(entry, inputs.views,
                                    timingFor(warmup, limit));
  });
  return nb::make_tuple(times.deviceSeconds, times.minDeviceSeconds,
                        times.maxDeviceSeconds, times.hostSeconds);
}

static std::vector<double> profile(Runner &runner, size_t entry,
                                   const nb::list &given, double warmup,
                                   std::optional<double> limit) {
  Inputs inputs(runner, entry, given);
  return withoutGil([&] {
    return runner.session.profile(entry, inputs.views,
                                  timingFor(warmup, limit));
  });
}

static void bindSession(nb::module_ &module) {
  nb::class_<Runner>(module, "Session")
      .def_static("create",
                  [](const Module &module) {
                    return Runner{module, withoutGil([&] {
                                    return Session::create(module);
                                  })};
                  })
      .def("run", run)
      .def("reset",
           [](Runner &runner) {
             withoutGil([&] { return runner.session.reset(); });
           })
      .def("benchmark", benchmark, nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("profile", profile, nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none());
}

NB_MODULE(_pumice, module) {
  // Modules in global variables rightly outlive the interpreter's last sweep.
  nb::set_leak_warnings(false);
  bindDLPack(module);
  bindFile(module);
  bindDevice(module);
  bindModule(module);
  bindSession(module);
}
