#include "Pipelines.h"

#include "PipelineCache.h"
#include "pumice/Format/Size.h"

#include <algorithm>

using namespace pumice;
using format::Space;

static Result<Owned<VkPipeline>> buildPipeline(const Context &context,
                                               const format::KernelT &kernel,
                                               VkPipelineLayout layout,
                                               VkPipelineCache cache,
                                               VkPipelineCreateFlags flags) {
  VkShaderModuleCreateInfo code{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = kernel.spirv.size() * sizeof(uint32_t),
      .pCode = kernel.spirv.data()};
  PUMICE_ASSIGN(auto shader, PUMICE_VK_CREATE(context, ShaderModule, code));

  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = flags,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader.get(),
                .pName = "main"},
      .layout = layout};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo pin{
      .sType =
          VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = kernel.subgroup_size};
  if (kernel.subgroup_size)
    info.stage.flags =
        VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  if (kernel.subgroup_size && context.physical.info.canPinSubgroups)
    chain(info.stage, pin);
  return context.own("vkCreateComputePipelines",
                     context.vk.vkCreateComputePipelines,
                     context.vk.vkDestroyPipeline, cache, 1U, &info);
}

static Result<KernelStatistics> readStatistics(const Context &context,
                                               VkPipeline pipeline) {
  using Statistic = VkPipelineExecutableStatisticKHR;
  VkPipelineExecutableInfoKHR info{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
      .pipeline = pipeline};
  auto list = [&](uint32_t *count, Statistic *items) {
    return context.vk.vkGetPipelineExecutableStatisticsKHR(context.device,
                                                           &info, count, items);
  };
  Statistic blank{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
  PUMICE_ASSIGN(auto all,
                enumerate("vkGetPipelineExecutableStatisticsKHR", list, blank));
  KernelStatistics counts;
  for (const Statistic &each : all)
    if (each.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR)
      counts.emplace_back(each.name, each.value.u64);
    else if (each.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR)
      counts.emplace_back(each.name, each.value.i64);
  return counts;
}

Result<> Pipelines::build(const Context &context,
                          const format::ProgramT &program,
                          const ModuleOptions &options,
                          const std::function<Result<>()> &runChecks) {
  VkPushConstantRange arguments{
      .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
      .size = context.physical.info.reported.pushConstantBytes};
  VkPipelineLayoutCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .pushConstantRangeCount = 1,
      .pPushConstantRanges = &arguments};
  serial = options.serial;
  PUMICE_ASSIGN(layout, PUMICE_VK_CREATE(context, PipelineLayout, info));

  bool capture = options.statistics && context.physical.hasStatistics;
  VkPipelineCreateFlags flags =
      capture ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0;
  PUMICE_ASSIGN(PipelineCache cache,
                PipelineCache::open(context, program, flags));
  wereCached = cache.wasFound();

  pipelines.resize(program.kernels.size());
  statistics.resize(program.kernels.size());
  auto buildMissing = [&](const std::set<uint32_t> &kernels) -> Result<> {
    std::vector<uint32_t> order(kernels.begin(), kernels.end());
    std::erase_if(order, [&](size_t i) { return pipelines[i] != nullptr; });
    // The longest first, so that the cores finish together.
    std::ranges::sort(order, std::greater(), [&](size_t i) {
      return program.kernels[i]->spirv.size();
    });
    std::vector<Result<Owned<VkPipeline>>> built(order.size());
    context.workers->forEach(order.size(), [&](size_t position) {
      const format::KernelT &kernel = *program.kernels[order[position]];
      built[position] = within(
          buildPipeline(context, kernel, layout.get(), cache.get(), flags),
          "kernel '", kernel.name, "'");
    });
    for (size_t position = 0; position < order.size(); ++position) {
      size_t i = order[position];
      // A driver whose compiler gives up on one program may manage the next.
      if (!built[position] && built[position].error().code == ErrorCode::Vulkan)
        return fail(ErrorCode::Unsupported, built[position].error().message);
      PUMICE_ASSIGN(pipelines[i], std::move(built[position]));
      // A driver that declines to give figures can still run the kernel.
      if (capture)
        statistics[i] = readStatistics(context, pipelines[i].get())
                            .value_or(KernelStatistics());
    }
    return {};
  };

  if (runChecks) {
    std::set<uint32_t> checked;
    for (const auto &check : program.checks)
      for (const auto &dispatch : check->plan->dispatches)
        checked.insert(dispatch->kernel);
    PUMICE_TRY(buildMissing(checked));
    PUMICE_TRY(runChecks());
  }
  PUMICE_TRY(buildMissing(findUsedKernels(program)));
  cache.save();
  return {};
}

void Pipelines::bind(Encoder &encoder, size_t kernel,
                     std::span<const VkDeviceAddress> arguments) const {
  encoder.bind(pipelines[kernel].get());
  encoder.pushArguments(layout.get(), arguments);
}

static const Region &find(const Bindings &bindings,
                          const format::Buffer &buffer) {
  switch (buffer.space()) {
  case Space::Weight:
    return bindings.weights[buffer.index()];
  case Space::Constant:
    return bindings.constants[buffer.index()];
  case Space::Arena:
    return bindings.arena[buffer.index()];
  case Space::Input:
    return bindings.inputs[buffer.index()];
  case Space::Output:
    return bindings.outputs[buffer.index()];
  case Space::State:
    return bindings.states[buffer.index()];
  case Space::Trip:
    return bindings.trips;
  case Space::Parameters:
    break;
  }
  return bindings.parameters;
}

Region Bindings::locate(const format::Buffer &buffer) const {
  return find(*this, buffer).slice(buffer.offset(), buffer.bytes());
}

void Pipelines::encodeDispatch(Encoder &encoder, const Cursor &cursor,
                               const format::DispatchT &dispatch,
                               const Bindings &bindings) const {
  VkDeviceAddress addresses[maxPushConstantBytes / sizeof(VkDeviceAddress)];
  size_t count = 0;
  for (const format::Buffer &argument : dispatch.arguments)
    addresses[count++] = bindings.locate(cursor.resolve(argument)).address();
  bind(encoder, dispatch.kernel, {addresses, count});

  auto along = [&](size_t axis) {
    return static_cast<uint32_t>(
        evaluateSize(dispatch.grid[axis]->terms, bindings.dimensions));
  };
  encoder.dispatch({along(0), along(1), along(2)});
}

void Pipelines::encode(Encoder &encoder, const format::PlanT &plan,
                       const Bindings &bindings) const {
  Cursor cursor(plan);
  for (size_t i = 0; i < plan.dispatches.size(); ++i)
    encode(encoder, cursor, cursor.advance(bindings.dimensions), bindings);
}

void Pipelines::encode(Encoder &encoder, const Cursor &cursor,
                       Cursor::Step step, const Bindings &bindings) const {
  const format::PlanT &plan = cursor.getPlan();
  if (step.kind == Cursor::Step::Kind::Dispatch) {
    if (step.barrier || (serial && step.index > 0))
      encoder.computeBarrier();
    encodeDispatch(encoder, cursor, *plan.dispatches[step.index], bindings);
  } else if (step.kind == Cursor::Step::Kind::Publish) {
    uint32_t dimension = plan.markers[step.index]->dimension;
    size_t word = 1 + dimension;
    encoder.deviceBarrier();
    encoder.fillWords(
        bindings.parameters.slice(word * sizeof(uint32_t), sizeof(uint32_t)),
        cursor.getMeasured(dimension));
    encoder.deviceBarrier();
  } else if (step.kind == Cursor::Step::Kind::Settle) {
    const std::vector<format::Buffer> &swaps = plan.markers[step.index]->swaps;
    encoder.deviceBarrier();
    for (size_t i = 0; i < swaps.size(); i += 2)
      encoder.copy(bindings.locate(cursor.resolve(swaps[i + 1])),
                   bindings.locate(cursor.resolve(swaps[i])));
    encoder.deviceBarrier();
  }
}
