#include "pumice/Format/Verifier.h"

#include "Container.h"
#include "pumice/Format/Size.h"
#include "pumice/Format/Target.h"

#include <algorithm>
#include <map>
#include <set>

using namespace pumice;
using namespace pumice::format;

template <typename... Parts>
static Failure invalid(const Parts &...parts) {
  return fail(ErrorCode::InvalidModule, parts...);
}

/// The most that the compiler declares, and so the most Measures that nest.
static constexpr size_t maxDimensions = 64;

namespace {

/// What one plan may refer to.
struct Scope {
  struct Region {
    std::span<const uint64_t> sizes;
    bool writable = false;
  };
  std::map<Space, Region> regions;
  /// The dimensions that have a value while it runs.
  std::set<size_t> dimensions;
  /// Those that had one before each open loop or branch. What a body measures
  /// ends with it.
  std::vector<std::set<size_t>> outerDimensions;
  std::span<const uint32_t> upperBounds;
  bool mayHaveMarkers = false;
};

struct Signature {
  std::vector<uint64_t> inputs, outputs;
  std::set<size_t> dimensions;
};

class ModuleVerifier {
public:
  explicit ModuleVerifier(const ModuleT &module)
      : module(module), ranges(rangesOf(module.dimensions)) {}

  Result<uint64_t> verify(uint64_t weightSectionBytes);

private:
  using Tensors = std::vector<std::unique_ptr<TensorT>>;

  Result<std::vector<uint64_t>> verifyTensors(const Tensors &tensors);
  Result<> verifyBound(const SizeT &size, const std::set<size_t> &dimensions);
  Result<> verifyBound(const Tensors &tensors,
                       const std::set<size_t> &dimensions);
  Result<Signature> verifyEntryPoint(const EntryPointT &entry);
  Result<> verifyProgram(const ProgramT &program);
  Result<> verifyCheck(const KnownAnswerCheckT &check, const ProgramT &program);
  Result<> verifyVariant(const VariantT &variant, const ProgramT &program,
                         Scope scope);
  Result<> verifyEntryPlan(const PlanT &plan, size_t entry,
                           const ProgramT &program, Scope scope);
  Result<> verifyPlan(const PlanT &plan, const ProgramT &program, Scope scope);
  /// `open` has the loops and branches that have begun; an Else replaces its
  /// If.
  Result<> verifyMarker(const MarkerT &marker, std::vector<Flow> &open,
                        Scope &scope);
  Result<> verifyDispatch(const DispatchT &dispatch, const ProgramT &program,
                          const Scope &scope);

  const ModuleT &module;
  std::vector<Range> ranges;
  uint64_t version = 1;
  std::vector<uint32_t> upperBounds;
  std::vector<uint64_t> parameters, weights, states;
  std::vector<Signature> signatures;
};

} // namespace

static Result<> verifyElementType(ElementType type) {
  if (type > ElementType::MAX)
    return invalid("unknown element type ", static_cast<int>(type));
  return {};
}

static Result<> verifyByteCounts(std::span<const uint64_t> sizes) {
  for (uint64_t bytes : sizes)
    if (bytes > maxBufferBytes)
      return invalid(bytes, " bytes exceed the limit of ", maxBufferBytes);
  return {};
}

static Result<> verifyRange(uint64_t offset, uint64_t bytes, uint64_t size) {
  if (offset > size || bytes > size - offset)
    return invalid(bytes, " bytes at offset ", offset, " do not fit in ", size);
  return {};
}

static Result<> verifyBuffer(const Buffer &buffer, const Scope &scope) {
  if (buffer.space() > Space::MAX)
    return invalid("unknown space ", static_cast<int>(buffer.space()));
  const char *space = EnumNameSpace(buffer.space());
  auto found = scope.regions.find(buffer.space());
  if (found == scope.regions.end())
    return invalid("this kind of plan cannot use ", space, " buffers");
  auto [sizes, writable] = found->second;
  if (buffer.index() >= sizes.size())
    return invalid("there is no ", space, ' ', buffer.index());
  if (buffer.written() && !writable)
    return invalid(space, ' ', buffer.index(), " is read-only here");
  return within(
      verifyRange(buffer.offset(), buffer.bytes(), sizes[buffer.index()]),
      space, ' ', buffer.index());
}

static Result<> verifyRequirements(const RequirementsT &requirements) {
  for (const std::string &name : requirements.features)
    if (!parseFeature(name))
      return invalid("unknown feature '", name, "'");
  for (const auto &matrix : requirements.matrices) {
    PUMICE_TRY(verifyElementType(matrix->operand));
    PUMICE_TRY(verifyElementType(matrix->accumulator));
  }
  if (requirements.workgroups.size() != 3)
    return invalid("workgroups must have three axes");
  return {};
}

static Result<> verifyKernel(const KernelT &kernel,
                             const RequirementsT &requirements) {
  constexpr uint32_t spirvMagic = 0x07230203;
  constexpr size_t spirvHeaderWords = 5;
  if (kernel.spirv.size() < spirvHeaderWords || kernel.spirv[0] != spirvMagic)
    return invalid("its code is not SPIR-V");
  if (kernel.argument_count > requirements.push_constant_bytes / 8)
    return invalid("its ", kernel.argument_count, " arguments exceed the ",
                   requirements.push_constant_bytes,
                   " bytes of push constants that the program requires");
  if (kernel.subgroup_size &&
      kernel.subgroup_size != requirements.subgroup_size)
    return invalid("it pins subgroups of ", kernel.subgroup_size,
                   ", but the program requires ", requirements.subgroup_size);
  return {};
}

Result<std::vector<uint64_t>>
ModuleVerifier::verifyTensors(const Tensors &tensors) {
  std::vector<uint64_t> sizes;
  for (const auto &tensor : tensors) {
    auto bytes = verifyElementType(tensor->element_type).and_then([&] {
      // Use the loose bounds, as a stored plan's byte ranges may rest on them.
      return boundBytes(*tensor, ranges, verifySize);
    });
    PUMICE_TRY(within(bytes, "tensor '", tensor->name, "'"));
    sizes.push_back(*bytes);
  }
  return sizes;
}

Result<> ModuleVerifier::verifyBound(const SizeT &size,
                                     const std::set<size_t> &dimensions) {
  for (const Term &term : size.terms) {
    if (term.operation() >= Operation::Minimum)
      version = std::max<uint64_t>(version, 2);
    if (term.operation() == Operation::Dimension &&
        !dimensions.contains(term.value()))
      return invalid("no input gives dimension '",
                     module.dimensions[term.value()]->name, "' its value");
  }
  return {};
}

Result<> ModuleVerifier::verifyBound(const Tensors &tensors,
                                     const std::set<size_t> &dimensions) {
  for (const auto &tensor : tensors)
    for (const auto &size : tensor->shape)
      PUMICE_TRY(verifyBound(*size, dimensions));
  return {};
}

Result<Signature> ModuleVerifier::verifyEntryPoint(const EntryPointT &entry) {
  Signature signature;
  PUMICE_ASSIGN(signature.inputs, verifyTensors(entry.inputs));
  PUMICE_ASSIGN(signature.outputs, verifyTensors(entry.outputs));
  for (const auto &input : entry.inputs)
    for (const auto &size : input->shape)
      if (std::optional<size_t> dimension = asDimension(size->terms))
        signature.dimensions.insert(*dimension);
  PUMICE_TRY(verifyBound(entry.inputs, signature.dimensions));
  return signature;
}

Result<> ModuleVerifier::verifyDispatch(const DispatchT &dispatch,
                                        const ProgramT &program,
                                        const Scope &scope) {
  if (dispatch.kernel >= program.kernels.size())
    return invalid("there is no kernel ", dispatch.kernel);
  for (uint32_t remark : dispatch.remarks)
    if (remark >= program.remarks.size())
      return invalid("there is no remark ", remark);
  const KernelT &kernel = *program.kernels[dispatch.kernel];
  if (dispatch.arguments.size() != kernel.argument_count)
    return invalid("kernel '", kernel.name, "' takes ", kernel.argument_count,
                   " arguments, not ", dispatch.arguments.size());
  for (size_t i = 0; i < dispatch.arguments.size(); ++i)
    PUMICE_TRY(
        within(verifyBuffer(dispatch.arguments[i], scope), "argument ", i));

  if (dispatch.grid.size() != 3)
    return invalid("the grid must have three axes");
  for (size_t axis = 0; axis < 3; ++axis) {
    const SizeT &size = *dispatch.grid[axis];
    PUMICE_ASSIGN(Interval bounds, verifySize(size.terms, ranges));
    if (bounds.max < 0)
      return invalid("a size is negative");
    PUMICE_TRY(verifyBound(size, scope.dimensions));
    int64_t workgroups = evaluateSize(size.terms, scope.upperBounds);
    if (workgroups > program.requirements->workgroups[axis])
      return invalid("axis ", axis, " of the grid has ", workgroups,
                     " workgroups, but the program requires only ",
                     program.requirements->workgroups[axis]);
  }
  return {};
}

static Result<> verifySwaps(std::span<const Buffer> swaps, const Scope &scope) {
  if (swaps.size() % 2 != 0)
    return invalid("its swaps are not pairs");
  for (size_t i = 0; i < swaps.size(); ++i) {
    const Buffer &range = swaps[i];
    if (range.bytes() != swaps[i ^ 1].bytes())
      return invalid("it swaps ranges of different sizes");
    PUMICE_TRY(verifyBuffer(
        {range.space(), true, range.index(), range.offset(), range.bytes()},
        scope));
  }
  return {};
}

Result<> ModuleVerifier::verifyMarker(const MarkerT &marker,
                                      std::vector<Flow> &open, Scope &scope) {
  version = std::max<uint64_t>(version, 2);
  switch (marker.flow) {
  case Flow::For:
    if (!marker.trips)
      return invalid("it has no count of trips");
    PUMICE_TRY(verifySize(marker.trips->terms, ranges));
    PUMICE_TRY(verifyBound(*marker.trips, scope.dimensions));
    if (boundSize(marker.trips->terms, ranges)->max > maxTrips)
      return invalid("it may make more than ", maxTrips, " trips");
    break;
  case Flow::While:
  case Flow::If:
    if (!marker.condition || marker.condition->bytes() != 1)
      return invalid("it needs a condition of one byte");
    PUMICE_TRY(verifyBuffer(*marker.condition, scope));
    break;
  case Flow::Measure:
    if (!marker.condition || marker.condition->bytes() != sizeof(int32_t))
      return invalid("it needs a value of four bytes");
    PUMICE_TRY(verifyBuffer(*marker.condition, scope));
    if (marker.dimension >= module.dimensions.size() ||
        !scope.dimensions.insert(marker.dimension).second)
      return invalid("it needs a dimension that has no value yet");
    if (open.size() >= maxControlDepth + maxDimensions)
      return invalid("it is nested beyond the limit of ",
                     maxControlDepth + maxDimensions);
    open.push_back(marker.flow);
    return verifySwaps(marker.swaps, scope);
  case Flow::Else:
    if (open.empty() || open.back() != Flow::If)
      return invalid("an Else must follow an If");
    open.back() = Flow::Else;
    scope.dimensions = scope.outerDimensions.back();
    return {};
  case Flow::End:
    if (open.empty() || open.back() == Flow::If)
      return invalid("an End must follow a For, a While, an Else or a Measure");
    if (open.back() != Flow::Measure) {
      scope.dimensions = std::move(scope.outerDimensions.back());
      scope.outerDimensions.pop_back();
    }
    open.pop_back();
    return {};
  default:
    return invalid("unknown flow ", static_cast<int>(marker.flow));
  }
  if (scope.outerDimensions.size() == maxControlDepth)
    return invalid("it is nested beyond the limit of ", maxControlDepth);
  scope.outerDimensions.push_back(scope.dimensions);
  open.push_back(marker.flow);
  return verifySwaps(marker.swaps, scope);
}

Result<> ModuleVerifier::verifyPlan(const PlanT &plan, const ProgramT &program,
                                    Scope scope) {
  PUMICE_TRY(within(verifyByteCounts(plan.arena_blocks), "arena"));
  scope.regions[Space::Arena] = {plan.arena_blocks, true};
  scope.regions[Space::Parameters] = {parameters, true};
  if (!plan.markers.empty() && !scope.mayHaveMarkers)
    return invalid("this kind of plan cannot have loops or branches");
  std::vector<Flow> open;
  std::vector<uint64_t> trips;
  size_t marker = 0;
  for (size_t i = 0; i <= plan.dispatches.size(); ++i) {
    for (; marker < plan.markers.size() && plan.markers[marker]->position == i;
         ++marker) {
      PUMICE_TRY(within(verifyMarker(*plan.markers[marker], open, scope),
                        "marker ", marker));
      trips.clear();
      for (Flow flow : open)
        trips.push_back(flow == Flow::For ? sizeof(uint32_t) : 0);
      scope.regions[Space::Trip] = {trips};
    }
    if (i < plan.dispatches.size())
      PUMICE_TRY(within(verifyDispatch(*plan.dispatches[i], program, scope),
                        "dispatch ", i));
  }
  if (marker < plan.markers.size() || !open.empty())
    return invalid("its markers are out of order, or lack an End");
  return {};
}

Result<> ModuleVerifier::verifyCheck(const KnownAnswerCheckT &check,
                                     const ProgramT &program) {
  if (!check.plan)
    return invalid("it has no plan");
  std::vector<uint64_t> inputs, outputs;
  for (const auto &input : check.inputs)
    inputs.push_back(input->data.size());
  for (const auto &output : check.outputs)
    outputs.push_back(output->data.size());
  Scope scope;
  scope.regions = {{Space::Input, {inputs}}, {Space::Output, {outputs, true}}};
  return verifyPlan(*check.plan, program, scope);
}

Result<> ModuleVerifier::verifyEntryPlan(const PlanT &plan, size_t entry,
                                         const ProgramT &program, Scope scope) {
  scope.regions[Space::Input] = {signatures[entry].inputs};
  scope.regions[Space::Output] = {signatures[entry].outputs, true};
  scope.dimensions = signatures[entry].dimensions;
  scope.mayHaveMarkers = true;
  std::set<size_t> atEnd = scope.dimensions;
  for (const auto &marker : plan.markers)
    if (marker->flow == Flow::Measure)
      atEnd.insert(marker->dimension);
  const EntryPointT &signature = *module.entry_points[entry];
  PUMICE_TRY(within(verifyBound(signature.outputs, atEnd), "entry point '",
                    signature.name, "'"));
  return within(verifyPlan(plan, program, scope), "entry point '",
                module.entry_points[entry]->name, "'");
}

Result<> ModuleVerifier::verifyVariant(const VariantT &variant,
                                       const ProgramT &program, Scope scope) {
  if (!variant.plan || variant.entry_point >= signatures.size())
    return invalid("it needs a plan and an entry point");
  auto isWithin = [](uint32_t bound, const auto &dimension) {
    return bound >= dimension->min && bound <= dimension->max;
  };
  if (!std::ranges::equal(variant.bounds, module.dimensions, isWithin))
    return invalid("it needs a bound within the range of each dimension");
  scope.upperBounds = variant.bounds;
  return verifyEntryPlan(*variant.plan, variant.entry_point, program, scope);
}

Result<> ModuleVerifier::verifyProgram(const ProgramT &program) {
  if (!program.requirements)
    return invalid("it has no requirements");
  PUMICE_TRY(verifyRequirements(*program.requirements));
  parameters = {parameterBytes(module, program)};
  if (!program.overflow_flags.empty())
    version = std::max<uint64_t>(version, 2);
  PUMICE_TRY(within(verifyByteCounts(program.constants), "constants"));
  for (const auto &kernel : program.kernels)
    PUMICE_TRY(within(verifyKernel(*kernel, *program.requirements), "kernel '",
                      kernel->name, "'"));
  for (const auto &check : program.checks)
    PUMICE_TRY(
        within(verifyCheck(*check, program), "check '", check->name, "'"));

  Scope scope;
  scope.regions = {{Space::Weight, {weights}},
                   {Space::Constant, {program.constants, true}}};
  for (size_t i = 0; i < program.init.size(); ++i)
    PUMICE_TRY(
        within(verifyPlan(*program.init[i], program, scope), "init plan ", i));

  if (program.entry_plans.size() != signatures.size())
    return invalid("it has ", program.entry_plans.size(), " plans for ",
                   signatures.size(), " entry points");
  scope.regions[Space::Constant].writable = false;
  scope.regions[Space::State] = {states, true};
  scope.upperBounds = upperBounds;
  for (size_t i = 0; i < signatures.size(); ++i)
    PUMICE_TRY(verifyEntryPlan(*program.entry_plans[i], i, program, scope));
  for (size_t i = 0; i < program.variants.size(); ++i)
    PUMICE_TRY(within(verifyVariant(*program.variants[i], program, scope),
                      "variant ", i));
  return {};
}

Result<uint64_t> ModuleVerifier::verify(uint64_t weightSectionBytes) {
  constexpr uint64_t maxMappedBytes = uint64_t{1} << 44;
  for (const auto &dimension : module.dimensions) {
    auto [min, max, step] =
        std::tuple(dimension->min, dimension->max, dimension->step);
    if (min > max || step == 0 || (max - min) % step != 0)
      return invalid("dimension '", dimension->name, "': steps of ", step,
                     " do not lead from ", min, " to ", max);
    upperBounds.push_back(max);
  }

  for (const auto &weight : module.weights) {
    bool isMapped = !weight->file.empty();
    if (isMapped)
      version = std::max<uint64_t>(version, 2);
    if (isMapped && !isPlainFileName(weight->file))
      return invalid("weight '", weight->name,
                     "' names a file in another folder");
    if (!isMapped && weight->offset % container::weightAlignment != 0)
      return invalid("weight '", weight->name, "' is not aligned");
    PUMICE_TRY(
        within(verifyRange(weight->offset, weight->bytes,
                           isMapped ? maxMappedBytes : weightSectionBytes),
               "weight '", weight->name, "'"));
    weights.push_back(weight->bytes);
  }
  PUMICE_ASSIGN(states, within(verifyTensors(module.states), "state"));

  if (module.entry_points.empty() || module.programs.empty())
    return invalid("a module needs an entry point and a program");
  std::set<std::string_view> names;
  for (const auto &entry : module.entry_points) {
    if (!names.insert(entry->name).second)
      return invalid("two entry points are named '", entry->name, "'");
    PUMICE_ASSIGN(
        signatures.emplace_back(),
        within(verifyEntryPoint(*entry), "entry point '", entry->name, "'"));
  }
  for (const auto &program : module.programs)
    PUMICE_TRY(
        within(verifyProgram(*program), "program '", program->name, "'"));
  return version;
}

Result<uint64_t> pumice::verifyModule(const ModuleT &module,
                                      uint64_t weightSectionBytes) {
  return ModuleVerifier(module).verify(weightSectionBytes);
}
