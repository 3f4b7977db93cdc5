#include "pumice/Runtime/Session.h"
#include "Arrays.h"

namespace pumice::python {

namespace {

struct Runner {
  Module module;
  Session session;
};

/// One call's tensors. Arrays take the types that the entry point declares.
struct Call {
  Call(const Runner &runner, size_t entry, const nb::list &given) {
    const auto &declared =
        runner.module.header().entry_points.at(entry)->inputs;
    for (size_t i = 0; i < given.size(); ++i) {
      if (nb::isinstance<DeviceTensor>(given[i]))
        inputs.emplace_back(nb::cast<DeviceTensor>(given[i]));
      else
        inputs.emplace_back(
            arrays.emplace_back(given[i]).view(declared.at(i)->element_type));
    }
  }

  void addOutput(nb::handle output) {
    if (nb::isinstance<DeviceTensor>(output))
      outputs.emplace_back(nb::cast<DeviceTensor>(output));
    else
      outputs.emplace_back(arrays.emplace_back(output, forWriting).memory());
  }

  std::vector<TensorView> hostInputs() const {
    std::vector<TensorView> views;
    views.reserve(inputs.size());
    for (const Input &input : inputs)
      views.push_back(std::get<TensorView>(input));
    return views;
  }

  std::vector<BorrowedArray> arrays;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
};

} // namespace

static Runner create(const Module &module) {
  return {module, withoutGil([&] { return Session::create(module); })};
}

using Shapes = std::vector<std::vector<int64_t>>;

static Shapes listShapes(std::span<const TensorType> types) {
  Shapes shapes;
  for (const TensorType &type : types)
    shapes.emplace_back(type.shape.begin(), type.shape.end());
  return shapes;
}

static Shapes outputShapes(Runner &runner, size_t entry,
                           const nb::list &inputs) {
  Call call(runner, entry, inputs);
  return listShapes(unwrap(runner.session.outputTypes(entry, call.inputs)));
}

static Shapes resultShapes(Runner &runner, size_t entry) {
  return listShapes(unwrap(runner.session.resultTypes(entry)));
}

static std::optional<std::pair<size_t, int32_t>> excess(Runner &runner,
                                                        size_t entry) {
  return unwrap(runner.session.excess(entry));
}

/// Gives whether the run overflowed f16.
static bool run(Runner &runner, size_t entry, const nb::list &inputs,
                const nb::list &outputs) {
  Call call(runner, entry, inputs);
  for (nb::handle output : outputs)
    call.addOutput(output);
  Result<> result;
  {
    ReleasedGil released;
    // Skip the first check, so that a short run never waits for the GIL.
    auto cancelled = [asked = 0]() mutable {
      return asked++ > 0 && shouldStop();
    };
    result = runner.session.run(entry, call.inputs, call.outputs, cancelled);
  }
  if (PyErr_Occurred())
    throw nb::python_error();
  unwrap(result);
  return !runner.session.overflows().empty();
}

/// The caller keeps the outputs alive until `wait`.
static void start(Runner &runner, size_t entry, const nb::list &inputs,
                  const nb::list &outputs) {
  Call call(runner, entry, inputs);
  for (nb::handle output : outputs)
    call.addOutput(output);
  withoutGil(
      [&] { return runner.session.start(entry, call.inputs, call.outputs); });
}

/// Gives whether the run overflowed f16.
static bool wait(Runner &runner) {
  withoutGil([&] { return runner.session.wait(); });
  return !runner.session.overflows().empty();
}

/// The warning, and every node that overflowed.
static std::pair<nb::bytes, std::vector<nb::bytes>> overflows(Runner &runner) {
  auto toBytes = [](const std::string &text) {
    return nb::bytes(text.data(), text.size());
  };
  std::vector<nb::bytes> nodes;
  for (const format::OverflowFlagT *flag : runner.session.overflows())
    std::ranges::transform(flag->nodes, std::back_inserter(nodes), toBytes);
  return {toBytes(runner.session.describeOverflow()), nodes};
}

static void reset(Runner &runner) {
  withoutGil([&] { return runner.session.reset(); });
}

static std::optional<size_t> variantFor(Runner &runner, size_t entry,
                                        const nb::list &inputs) {
  Call call(runner, entry, inputs);
  const format::PlanT *plan =
      unwrap(runner.session.planFor(entry, call.hostInputs()));
  const auto &variants = runner.module.program().variants;
  for (size_t i = 0; i < variants.size(); ++i)
    if (variants[i]->plan.get() == plan)
      return i;
  return std::nullopt;
}

static TimingOptions timingFor(double warmup, std::optional<double> limit) {
  TimingOptions options;
  options.warmupSeconds = warmup;
  options.limitSeconds = limit;
  return options;
}

static nb::tuple benchmark(Runner &runner, size_t entry, const nb::list &inputs,
                           double warmup, std::optional<double> limit) {
  Call call(runner, entry, inputs);
  Benchmark times = withoutGil([&] {
    return runner.session.benchmark(entry, call.hostInputs(),
                                    timingFor(warmup, limit));
  });
  return nb::make_tuple(times.deviceSeconds, times.minDeviceSeconds,
                        times.maxDeviceSeconds, times.hostSeconds);
}

static std::vector<double> profile(Runner &runner, size_t entry,
                                   const nb::list &inputs, double warmup,
                                   std::optional<double> limit) {
  Call call(runner, entry, inputs);
  return withoutGil([&] {
    return runner.session.profile(entry, call.hostInputs(),
                                  timingFor(warmup, limit));
  });
}

void bindSession(nb::module_ &module) {
  nb::class_<Runner>(module, "Session")
      .def_static("create", create)
      .def("result_shapes", resultShapes)
      .def("excess", excess)
      .def("output_shapes", outputShapes)
      .def("run", run)
      .def("start", start)
      .def("wait", wait)
      .def("overflows", overflows)
      .def("reset", reset)
      .def("variant_for", variantFor)
      .def("benchmark", benchmark, nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("profile", profile, nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none());
}

} // namespace pumice::python
