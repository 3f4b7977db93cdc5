#include "Footprint.h"

#include "ArenaAllocator.h"
#include "Plans.h"

#include <algorithm>

using namespace pumice;

static Result<std::vector<uint64_t>>
measureTensors(std::span<const std::unique_ptr<format::TensorT>> tensors,
               Dimensions dimensions) {
  std::vector<uint64_t> sizes;
  for (const auto &tensor : tensors) {
    PUMICE_ASSIGN(sizes.emplace_back(),
                  within(boundBytes(*tensor, rangesOf(dimensions)), "tensor '",
                         tensor->name, "'"));
  }
  return sizes;
}

Result<PortSizes> pumice::measurePorts(const format::ModuleT &module,
                                       size_t entry) {
  const format::EntryPointT &signature = *module.entry_points[entry];
  PortSizes sizes;
  PUMICE_ASSIGN(sizes.inputs,
                measureTensors(signature.inputs, module.dimensions));
  PUMICE_ASSIGN(sizes.outputs,
                measureTensors(signature.outputs, module.dimensions));
  return sizes;
}

Result<std::vector<uint64_t>>
pumice::measureStates(const format::ModuleT &module) {
  return measureTensors(module.states, module.dimensions);
}

std::vector<uint64_t> pumice::measureArena(const format::ProgramT &program) {
  std::vector<uint64_t> blocks;
  for (const format::PlanT *plan : listEntryPlans(program)) {
    blocks.resize(std::max(blocks.size(), plan->arena_blocks.size()));
    for (size_t i = 0; i < plan->arena_blocks.size(); ++i)
      blocks[i] = std::max(blocks[i], plan->arena_blocks[i]);
  }
  return blocks;
}

static uint64_t sumPadded(std::span<const uint64_t> sizes) {
  uint64_t total = 0;
  for (uint64_t bytes : sizes)
    total += paddedBytes(bytes);
  return total;
}

static uint64_t sumWeights(const format::ModuleT &module,
                           const std::set<uint32_t> &weights) {
  uint64_t total = 0;
  for (uint32_t weight : weights)
    total += paddedBytes(module.weights[weight]->bytes);
  return total;
}

Result<MemoryCost> pumice::measureProgram(const format::ModuleT &module,
                                          size_t index,
                                          uint64_t initBatchBytes) {
  const format::ProgramT &program = *module.programs[index];
  MemoryCost cost{.program = index,
                  .weights = sumWeights(module, findResidentWeights(program)) +
                             sumPadded(program.constants),
                  .arena = sumPadded(measureArena(program))};
  if (int64_t trips = findMostTrips(module, program))
    cost.weights += paddedBytes(trips * tripBytes);
  for (const InitBatch &batch :
       batchInitPlans(module, program, initBatchBytes)) {
    uint64_t bytes = sumWeights(module, batch.weights);
    for (const format::PlanT *plan : batch.plans)
      bytes += sumPadded(plan->arena_blocks);
    cost.loading = std::max(cost.loading, bytes);
  }
  PUMICE_ASSIGN(cost.state, measureStates(module).map(sumPadded));

  std::set<PortSizes> distinct;
  for (size_t entry = 0; entry < module.entry_points.size(); ++entry) {
    PUMICE_ASSIGN(PortSizes sizes, measurePorts(module, entry));
    if (distinct.insert(sizes).second)
      cost.inputsAndOutputs +=
          sumPadded(sizes.inputs) + sumPadded(sizes.outputs);
  }
  return cost;
}
