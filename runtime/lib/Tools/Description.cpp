#include "pumice/Tools/Description.h"

#include "Json.h"
#include "pumice/Format/ElementType.h"
#include "pumice/Format/Size.h"

#include <numeric>

using namespace pumice;

namespace {

/// Turns the parts of a module into JSON.
class Describer {
public:
  explicit Describer(const format::ModuleT &module) : module(module) {}

  template <typename T, typename... Context>
  Json each(const std::vector<std::unique_ptr<T>> &items,
            const Context &...context) const {
    Json list = Json::array();
    for (const auto &item : items)
      list.push_back(describe(*item, context...));
    return list;
  }

  Json describe(const format::DimensionT &dimension) const {
    return {{"name", dimension.name},
            {"min", dimension.min},
            {"max", dimension.max},
            {"step", dimension.step}};
  }

  /// A number if it is static, and otherwise an expression.
  Json describe(const format::SizeT &size) const {
    if (isStatic(size.terms))
      return evaluateSize(size.terms, {});
    return printSize(size.terms, module.dimensions);
  }

  Json describe(const format::TensorT &tensor) const {
    return {{"name", tensor.name},
            {"type", elementTypeName(tensor.element_type)},
            {"shape", each(tensor.shape)}};
  }

  Json describe(const format::EntryPointT &entry) const {
    return {{"name", entry.name},
            {"inputs", each(entry.inputs)},
            {"outputs", each(entry.outputs)}};
  }

  Json describe(const format::WeightT &weight) const {
    return {{"name", weight.name}, {"bytes", weight.bytes}};
  }

  Json describe(const format::MatrixShapeT &matrix) const {
    return {{"m", matrix.m},
            {"n", matrix.n},
            {"k", matrix.k},
            {"operand", elementTypeName(matrix.operand)},
            {"accumulator", elementTypeName(matrix.accumulator)}};
  }

  Json describe(const format::RequirementsT &needs) const {
    return {{"features", needs.features},
            {"matrices", each(needs.matrices)},
            {"subgroup_size", needs.subgroup_size},
            {"invocations", needs.invocations},
            {"shared_memory_bytes", needs.shared_memory_bytes},
            {"push_constant_bytes", needs.push_constant_bytes},
            {"workgroups", needs.workgroups}};
  }

  Json describe(const format::KernelT &kernel) const {
    return {{"name", kernel.name},
            {"schedule", kernel.schedule},
            {"argument_count", kernel.argument_count},
            {"subgroup_size", kernel.subgroup_size},
            {"spirv_bytes", kernel.spirv.size() * sizeof(uint32_t)}};
  }

  Json describe(const format::Buffer &buffer) const {
    std::string space = EnumNameSpace(buffer.space());
    space[0] = static_cast<char>(std::tolower(space[0]));
    return {{"space", space},
            {"index", buffer.index()},
            {"offset", buffer.offset()},
            {"bytes", buffer.bytes()},
            {"written", buffer.written()}};
  }

  Json describe(const format::DispatchT &dispatch,
                const format::ProgramT &program) const {
    const format::KernelT &kernel = *program.kernels[dispatch.kernel];
    Json arguments = Json::array();
    for (const format::Buffer &argument : dispatch.arguments)
      arguments.push_back(describe(argument));
    return {{"kernel", kernel.name},
            {"schedule", kernel.schedule},
            {"nodes", dispatch.nodes},
            {"barrier", dispatch.barrier},
            {"grid", each(dispatch.grid)},
            {"flops", dispatch.flops},
            {"bytes", countBytes(dispatch)},
            {"roofline_us", findRoofline(dispatch, kernel) * microseconds},
            {"arguments", arguments},
            {"remarks", dispatch.remarks}};
  }

  Json describe(const format::MarkerT &marker) const {
    std::string flow = EnumNameFlow(marker.flow);
    flow[0] = static_cast<char>(std::tolower(flow[0]));
    Json json = {{"flow", flow}, {"position", marker.position}};
    if (marker.flow == format::Flow::For)
      json["trips"] = describe(*marker.trips);
    if (marker.flow == format::Flow::Measure)
      json["dimension"] = module.dimensions[marker.dimension]->name;
    return json;
  }

  Json describe(const format::PlanT &plan,
                const format::ProgramT &program) const {
    const std::vector<uint64_t> &blocks = plan.arena_blocks;
    return {{"arena_bytes", std::reduce(blocks.begin(), blocks.end())},
            {"arena_blocks", blocks},
            {"peak_live_bytes", plan.peak_live_bytes},
            {"markers", each(plan.markers)},
            {"dispatches", each(plan.dispatches, program)}};
  }

  Json describe(const format::KnownAnswerCheckT &check) const {
    return check.name;
  }

  Json describeEntryPlan(const format::ProgramT &program, size_t entry,
                         const format::PlanT &plan) const {
    Json json = {{"entry", module.entry_points[entry]->name}};
    json.update(describe(plan, program));
    return json;
  }

  Json describe(const format::ProgramT &program) const {
    Json plans = Json::array();
    for (size_t i = 0; i < program.entry_plans.size(); ++i)
      plans.push_back(describeEntryPlan(program, i, *program.entry_plans[i]));
    Json variants = Json::array();
    for (const auto &variant : program.variants) {
      variants.push_back(
          describeEntryPlan(program, variant->entry_point, *variant->plan));
      variants.back()["bounds"] = variant->bounds;
    }
    return {{"name", program.name},
            {"requirements", describe(*program.requirements)},
            {"kernels", each(program.kernels)},
            {"checks", each(program.checks)},
            {"constants", program.constants},
            {"init", each(program.init, program)},
            {"entry_plans", plans},
            {"variants", variants},
            {"remarks", program.remarks}};
  }

private:
  const format::ModuleT &module;
};

} // namespace

Json pumice::describePlan(const format::ModuleT &module,
                          const format::ProgramT &program, size_t entry,
                          const format::PlanT &plan) {
  return Describer(module).describeEntryPlan(program, entry, plan);
}

std::string pumice::describeModule(const format::ModuleT &module) {
  Describer describer(module);
  Json metadata = Json::object();
  for (const auto &property : module.metadata)
    metadata[property->key] = property->value;
  return dump({{"compiler_version", module.compiler_version},
               {"compiler_flags", module.compiler_flags},
               {"metadata", metadata},
               {"dimensions", describer.each(module.dimensions)},
               {"entry_points", describer.each(module.entry_points)},
               {"states", describer.each(module.states)},
               {"weights", describer.each(module.weights)},
               {"programs", describer.each(module.programs)}});
}
