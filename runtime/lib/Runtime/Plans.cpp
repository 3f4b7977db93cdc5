#include "Plans.h"

#include <algorithm>
#include <numeric>

using namespace pumice;

std::vector<const format::PlanT *>
pumice::listEntryPlans(const format::ProgramT &program) {
  std::vector<const format::PlanT *> plans;
  plans.reserve(program.entry_plans.size() + program.variants.size());
  for (const auto &plan : program.entry_plans)
    plans.push_back(plan.get());
  for (const auto &variant : program.variants)
    plans.push_back(variant->plan.get());
  return plans;
}

std::set<uint32_t> pumice::findUsedKernels(const format::ProgramT &program) {
  std::vector<const format::PlanT *> plans = listEntryPlans(program);
  for (const auto &plan : program.init)
    plans.push_back(plan.get());
  for (const auto &check : program.checks)
    plans.push_back(check->plan.get());
  std::set<uint32_t> kernels;
  for (const format::PlanT *plan : plans)
    for (const auto &dispatch : plan->dispatches)
      kernels.insert(dispatch->kernel);
  return kernels;
}

static std::set<uint32_t> weightsOf(const format::PlanT &plan) {
  std::set<uint32_t> weights;
  for (const auto &dispatch : plan.dispatches)
    for (const format::Buffer &argument : dispatch->arguments)
      if (argument.space() == format::Space::Weight)
        weights.insert(argument.index());
  return weights;
}

std::set<uint32_t>
pumice::findResidentWeights(const format::ProgramT &program) {
  std::set<uint32_t> resident;
  for (const format::PlanT *plan : listEntryPlans(program))
    resident.merge(weightsOf(*plan));
  return resident;
}

std::set<uint32_t> pumice::findUsedWeights(const format::ProgramT &program) {
  std::set<uint32_t> used = findResidentWeights(program);
  for (const auto &plan : program.init)
    used.merge(weightsOf(*plan));
  return used;
}

std::vector<InitBatch> pumice::batchInitPlans(const format::ModuleT &module,
                                              const format::ProgramT &program,
                                              uint64_t budgetBytes) {
  std::set<uint32_t> resident = findResidentWeights(program);
  std::vector<InitBatch> batches;
  uint64_t used = 0;
  for (const auto &plan : program.init) {
    std::set<uint32_t> weights = weightsOf(*plan);
    std::erase_if(weights,
                  [&](uint32_t weight) { return resident.contains(weight); });
    auto costIn = [&](const InitBatch &batch) {
      uint64_t bytes =
          std::reduce(plan->arena_blocks.begin(), plan->arena_blocks.end());
      for (uint32_t weight : weights)
        if (!batch.weights.contains(weight))
          bytes += module.weights[weight]->bytes;
      return bytes;
    };
    if (batches.empty() || used + costIn(batches.back()) > budgetBytes) {
      batches.emplace_back();
      used = 0;
    }
    used += costIn(batches.back());
    batches.back().plans.push_back(plan.get());
    batches.back().weights.merge(weights);
  }
  return batches;
}

std::vector<DispatchRange>
pumice::splitIntoSubmissions(const format::PlanT &plan,
                             const DeviceInfo &device, double seconds) {
  // A compute unit's arithmetic without matrices, and its share of bandwidth.
  double flopsPerSecond = 1e11, bytesPerSecond = 5e9;
  double units = describeTarget(device).computeUnits;
  if (device.kind != DeviceKind::Discrete)
    units /= device.isSoftware() ? 40 : 8;

  std::vector<DispatchRange> ranges = {{0, 0}};
  double total = 0;
  for (size_t i = 0; i < plan.dispatches.size(); ++i) {
    const format::DispatchT &dispatch = *plan.dispatches[i];
    double bytes = 0;
    for (const format::Buffer &argument : dispatch.arguments)
      bytes += argument.bytes();
    double cost =
        std::max(dispatch.flops / flopsPerSecond, bytes / bytesPerSecond) /
        units;
    if (i > 0 && total + cost > seconds) {
      ranges.push_back({i, i});
      total = 0;
    }
    total += cost;
    ++ranges.back().end;
  }
  return ranges;
}
