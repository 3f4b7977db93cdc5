#include "Plans.h"

#include "pumice/Format/Size.h"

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

int64_t pumice::findMostTrips(const format::ModuleT &module,
                              const format::ProgramT &program) {
  int64_t most = 0;
  std::vector<Range> ranges = rangesOf(module.dimensions);
  for (const format::PlanT *plan : listEntryPlans(program))
    for (const auto &marker : plan->markers)
      if (marker->flow == format::Flow::For)
        most = std::max(most, boundSize(marker->trips->terms, ranges)
                                  .value_or(Interval{0, maxTrips})
                                  .max);
  return std::min(most, maxTrips);
}

std::vector<double> pumice::estimateSeconds(const format::PlanT &plan,
                                            const DeviceInfo &device) {
  // A compute unit's arithmetic without matrices, and its share of bandwidth.
  double flopsPerSecond = 1e11, bytesPerSecond = 5e9;
  double units = describeTarget(device).computeUnits;
  if (device.kind != DeviceKind::Discrete)
    units /= device.isSoftware() ? 40 : 8;

  std::vector<double> estimates;
  for (const auto &dispatch : plan.dispatches) {
    double bytes = 0;
    for (const format::Buffer &argument : dispatch->arguments)
      bytes += argument.bytes();
    estimates.push_back(
        std::max(dispatch->flops / flopsPerSecond, bytes / bytesPerSecond) /
        units);
  }
  return estimates;
}

size_t pumice::measureSubmission(Cursor cursor,
                                 std::span<const uint32_t> dimensions,
                                 std::span<const double> estimates,
                                 double seconds) {
  using enum Cursor::Step::Kind;
  // Bounds a command buffer, however little each trip of a loop does.
  constexpr size_t maxSteps = size_t{1} << 16;
  double total = 0;
  for (size_t steps = 0; steps < maxSteps; ++steps) {
    Cursor::Step step = cursor.advance(dimensions);
    if (step.kind == Decide || step.kind == Finish)
      return steps + 1;
    if (step.kind != Dispatch)
      continue;
    total += estimates[step.index];
    if (steps > 0 && total > seconds)
      return steps;
  }
  return maxSteps;
}
