#include "Pipelines.h"

#include "pumice/Format/Size.h"

#include <algorithm>
#include <atomic>
#include <thread>

using namespace pumice;
using format::Space;

static Result<Owned<VkPipeline>> buildPipeline(const Context &context,
                                               const format::KernelT &kernel,
                                               VkPipelineLayout layout) {
  VkShaderModuleCreateInfo code{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = kernel.spirv.size() * sizeof(uint32_t),
      .pCode = kernel.spirv.data()};
  PUMICE_ASSIGN(auto shader, PUMICE_VK_CREATE(context, ShaderModule, code));

  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader.get(),
                .pName = "main"},
      .layout = layout};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo pin{
      .sType =
          VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = kernel.subgroup_size};
  if (kernel.subgroup_size) {
    chain(info.stage, pin);
    info.stage.flags =
        VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkPipelineCache cache = VK_NULL_HANDLE;
  return context.own("vkCreateComputePipelines",
                     context.vk.vkCreateComputePipelines,
                     context.vk.vkDestroyPipeline, cache, 1U, &info);
}

static void parallelFor(size_t count, const std::function<void(size_t)> &body) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t i = next++; i < count; i = next++)
      body(i);
  };
  size_t threads = std::min<size_t>(std::thread::hardware_concurrency(), count);
  std::vector<std::jthread> helpers;
  for (size_t i = 1; i < threads; ++i)
    helpers.emplace_back(work);
  work();
}

Result<Pipelines> Pipelines::build(const Context &context,
                                   const format::ProgramT &program) {
  VkPushConstantRange arguments{
      .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
      .size = context.physical.info.reported.pushConstantBytes};
  VkPipelineLayoutCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .pushConstantRangeCount = 1,
      .pPushConstantRanges = &arguments};
  Pipelines result;
  PUMICE_ASSIGN(result.layout, PUMICE_VK_CREATE(context, PipelineLayout, info));

  std::vector<Result<Owned<VkPipeline>>> built(program.kernels.size());
  parallelFor(built.size(), [&](size_t i) {
    const format::KernelT &kernel = *program.kernels[i];
    built[i] = within(buildPipeline(context, kernel, result.layout.get()),
                      "kernel '", kernel.name, "'");
  });
  for (auto &pipeline : built) {
    PUMICE_ASSIGN(result.pipelines.emplace_back(), std::move(pipeline));
  }
  return result;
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
  case Space::Parameters:
    break;
  }
  return bindings.parameters;
}

bool pumice::hasStaticGrid(const format::DispatchT &dispatch) {
  return std::ranges::all_of(dispatch.grid,
                             [](const auto &size) { return isStatic(*size); });
}

void Pipelines::encode(Encoder &encoder, const format::PlanT &plan,
                       size_t index, const Bindings &bindings) const {
  const format::DispatchT &dispatch = *plan.dispatches[index];
  std::vector<VkDeviceAddress> addresses;
  for (const format::Buffer &argument : dispatch.arguments)
    addresses.push_back(find(bindings, argument).address() + argument.offset());
  encoder.bind(pipelines[dispatch.kernel].get());
  encoder.pushArguments(layout.get(), addresses);

  if (!hasStaticGrid(dispatch)) {
    constexpr uint64_t stride = sizeof(VkDispatchIndirectCommand);
    encoder.dispatchIndirect(bindings.grids.slice(index * stride, stride));
    return;
  }
  auto along = [&](size_t axis) {
    return static_cast<uint32_t>(evaluateSize(*dispatch.grid[axis], {}));
  };
  encoder.dispatch({along(0), along(1), along(2)});
}

void Pipelines::encode(Encoder &encoder, const format::PlanT &plan,
                       const Bindings &bindings) const {
  for (size_t i = 0; i < plan.dispatches.size(); ++i) {
    if (i > 0 && plan.dispatches[i]->barrier)
      encoder.computeBarrier();
    encode(encoder, plan, i, bindings);
  }
}
