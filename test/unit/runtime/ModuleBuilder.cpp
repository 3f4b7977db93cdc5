#include "ModuleBuilder.h"

#include "pumice/Format/ModuleWriter.h"

#include <shaderc/shaderc.hpp>

#include <map>

using namespace pumice;
using namespace pumice::test;
using format::Operation;

template <typename T>
static T &append(std::vector<std::unique_ptr<T>> &items) {
  return *items.emplace_back(std::make_unique<T>());
}

std::unique_ptr<format::SizeT> test::parseSize(const std::string &postfix) {
  static const std::map<std::string, Operation> operations = {
      {"+", Operation::Add},
      {"*", Operation::Multiply},
      {"floordiv", Operation::FloorDivide},
      {"ceildiv", Operation::CeilDivide},
      {"mod", Operation::Modulo},
      {"min", Operation::Minimum},
      {"max", Operation::Maximum}};
  auto size = std::make_unique<format::SizeT>();
  std::istringstream words(postfix);
  for (std::string word; words >> word;) {
    if (operations.contains(word))
      size->terms.emplace_back(operations.at(word), 0);
    else if (word.starts_with('d'))
      size->terms.emplace_back(Operation::Dimension,
                               std::stoll(word.substr(1)));
    else
      size->terms.emplace_back(Operation::Constant, std::stoll(word));
  }
  return size;
}

format::Buffer test::reads(Space space, uint32_t index, uint64_t count) {
  return {space, false, index, 0, count * sizeof(float)};
}

format::Buffer test::writes(Space space, uint32_t index, uint64_t count) {
  return {space, true, index, 0, count * sizeof(float)};
}

static void declare(std::vector<std::unique_ptr<format::TensorT>> &tensors,
                    const Vector &vector) {
  format::TensorT &tensor = append(tensors);
  tensor.name = vector.name;
  tensor.shape.push_back(parseSize(vector.size));
}

void ModuleBuilder::addDimension(const std::string &name, uint32_t min,
                                 uint32_t max, uint32_t step) {
  append(module.dimensions) = {{}, name, min, max, step};
}

void ModuleBuilder::addWeight(const std::string &name,
                              std::vector<float> values) {
  format::WeightT &weight = append(module.weights);
  weight.name = name;
  weight.bytes = values.size() * sizeof(float);
  weights.push_back(std::move(values));
}

void ModuleBuilder::addState(const Vector &state) {
  declare(module.states, state);
}

void ModuleBuilder::addEntryPoint(const std::string &name,
                                  const std::vector<Vector> &inputs,
                                  const std::vector<Vector> &outputs) {
  format::EntryPointT &entry = append(module.entry_points);
  entry.name = name;
  for (const Vector &input : inputs)
    declare(entry.inputs, input);
  for (const Vector &output : outputs)
    declare(entry.outputs, output);
}

format::ProgramT &ModuleBuilder::addProgram(const std::string &name) {
  format::ProgramT &program = append(module.programs);
  program.name = name;
  program.requirements = std::make_unique<format::RequirementsT>();
  program.requirements->invocations = 1;
  program.requirements->push_constant_bytes = 128;
  program.requirements->workgroups = {65535, 1, 1};
  while (program.entry_plans.size() < module.entry_points.size())
    append(program.entry_plans);
  return program;
}

format::PlanT &ModuleBuilder::addInitPlan() {
  return append(module.programs.back()->init);
}

format::PlanT &ModuleBuilder::addCheck(const std::vector<float> &input,
                                       const std::vector<float> &output) {
  auto toBytes = [](const std::vector<float> &values) {
    const auto *first = reinterpret_cast<const uint8_t *>(values.data());
    return std::vector(first, first + values.size() * sizeof(float));
  };
  format::KnownAnswerCheckT &check = append(module.programs.back()->checks);
  check.name = "known";
  append(check.inputs).data = toBytes(input);
  append(check.outputs).data = toBytes(output);
  check.plan = std::make_unique<format::PlanT>();
  return *check.plan;
}

format::PlanT &ModuleBuilder::addVariant(std::vector<uint32_t> bounds) {
  format::VariantT &variant = append(module.programs.back()->variants);
  variant.bounds = std::move(bounds);
  variant.plan = std::make_unique<format::PlanT>();
  return *variant.plan;
}

format::PlanT &ModuleBuilder::entryPlan(size_t entry) {
  return *module.programs.back()->entry_plans[entry];
}

static std::vector<uint32_t> compile(std::span<const format::Buffer> arguments,
                                     const std::string &body,
                                     uint32_t invocations) {
  std::string members, names;
  for (char name = 'a'; const format::Buffer &argument : arguments) {
    bool words = argument.space() == Space::Parameters;
    members += concat(words ? "Words" : "Floats", " buffer_", name, "; ");
    names += concat("#define ", name, " buffer_", name, ".items\n");
    ++name;
  }
  std::string source = concat(
      R"(#version 460
    #pragma use_vulkan_memory_model
    #extension GL_EXT_buffer_reference : require
    #extension GL_EXT_buffer_reference_uvec2 : require
    #extension GL_KHR_shader_subgroup_basic : require
    layout(buffer_reference, buffer_reference_align = 4) buffer Floats {
      float items[];
    };
    layout(buffer_reference, buffer_reference_align = 4) buffer Words {
      uint items[];
    };
    layout(push_constant) uniform Arguments { )",
      members, "};\n", names, "layout(local_size_x = ", invocations, ") in;\n",
      "void main() { uint i = gl_GlobalInvocationID.x; ", body, " }");

  static const shaderc::Compiler compiler;
  shaderc::CompileOptions options;
  options.SetTargetEnvironment(shaderc_target_env_vulkan,
                               shaderc_env_version_vulkan_1_2);
  auto result = compiler.CompileGlslToSpv(source, shaderc_compute_shader,
                                          "kernel", options);
  if (result.GetCompilationStatus() != shaderc_compilation_status_success)
    throw std::runtime_error(result.GetErrorMessage());
  return {result.begin(), result.end()};
}

format::DispatchT &
ModuleBuilder::dispatch(format::PlanT &plan, const std::string &workgroups,
                        std::vector<format::Buffer> arguments,
                        const std::string &body) {
  format::ProgramT &program = *module.programs.back();
  format::DispatchT &dispatch = append(plan.dispatches);
  dispatch.kernel = program.kernels.size();
  dispatch.barrier = true;
  dispatch.nodes = {concat("node", dispatch.kernel)};
  for (const std::string &axis : {workgroups, {"1"}, {"1"}})
    dispatch.grid.push_back(parseSize(axis));

  format::KernelT &kernel = append(program.kernels);
  kernel.name = concat("kernel", dispatch.kernel);
  kernel.schedule = "glsl";
  kernel.spirv = compile(arguments, body, program.requirements->invocations);
  kernel.argument_count = arguments.size();
  kernel.subgroup_size = program.requirements->subgroup_size;
  dispatch.arguments = std::move(arguments);
  return dispatch;
}

format::MarkerT &ModuleBuilder::mark(format::Flow flow,
                                     std::optional<format::Buffer> condition) {
  auto &marker =
      entryPlan().markers.emplace_back(std::make_unique<format::MarkerT>());
  marker->flow = flow;
  marker->position = entryPlan().dispatches.size();
  if (condition)
    marker->condition = std::make_unique<format::Buffer>(*condition);
  return *marker;
}

Result<> ModuleBuilder::write(const std::filesystem::path &path) {
  return writeModule(path, module, [&](size_t index, const WeightSink &sink) {
    return sink(std::as_bytes(std::span(weights[index])));
  });
}

std::string ModuleBuilder::serialize() {
  TemporaryFolder folder;
  must(write(folder / "test.pumice"));
  return readFile(folder / "test.pumice");
}

ModuleFile ModuleBuilder::build() {
  TemporaryFolder folder;
  must(write(folder / "test.pumice"));
  return must(ModuleFile::open(folder / "test.pumice"));
}

ModuleBuilder test::addOne() {
  ModuleBuilder builder;
  builder.addEntryPoint("main", {{"x", "4"}}, {{"y", "4"}});
  builder.addProgram("portable");
  builder.dispatch(builder.entryPlan(), "4",
                   {reads(Space::Input, 0, 4), writes(Space::Output, 0, 4)},
                   "b[i] = a[i] + 1;");
  return builder;
}

ModuleBuilder test::concatenate() {
  ModuleBuilder builder;
  builder.addDimension("n", 0, 6, 2);
  builder.addEntryPoint("main", {{"x", "d0"}, {"z", "d0"}}, {{"y", "d0 2 *"}});
  builder.addProgram("portable");
  builder.dispatch(builder.entryPlan(), "d0",
                   {reads(Space::Input, 0, 6), reads(Space::Input, 1, 6),
                    writes(Space::Output, 0, 12),
                    reads(Space::Parameters, 0, 2)},
                   "uint n = d[1]; c[i] = a[i] + n; c[n + i] = b[i] + n;");
  return builder;
}

ModuleBuilder test::accumulator() {
  ModuleBuilder builder;
  builder.addState({"total", "2"});
  builder.addEntryPoint("add", {{"x", "2"}}, {{"y", "2"}});
  builder.addEntryPoint("negated", {}, {{"y", "2"}});
  builder.addProgram("portable");
  builder.dispatch(builder.entryPlan(0), "2",
                   {reads(Space::Input, 0, 2), writes(Space::State, 0, 2),
                    writes(Space::Output, 0, 2)},
                   "b[i] += a[i]; c[i] = b[i];");
  builder.dispatch(builder.entryPlan(1), "2",
                   {reads(Space::State, 0, 2), writes(Space::Output, 0, 2)},
                   "b[i] = -a[i];");
  return builder;
}
