#include "Replays.h"

#include <algorithm>

using namespace pumice;

static constexpr size_t maxReplays = 16;

Replays::Replays(const LoadedProgram &loaded, size_t entry) : loaded(loaded) {
  for (const auto &variant : loaded.program().variants)
    if (variant->entry_point == entry)
      addChoice(*variant->plan, variant->bounds);
  addChoice(*loaded.program().entry_plans[entry], {});
}

void Replays::addChoice(const format::PlanT &plan,
                        std::span<const uint32_t> bounds) {
  std::vector<Axis> dynamicAxes;
  for (uint32_t i = 0; i < plan.dispatches.size(); ++i)
    for (uint32_t axis = 0; axis < 3; ++axis)
      if (!isStatic(plan.dispatches[i]->grid[axis]->terms))
        dynamicAxes.push_back({i, axis});
  choices.push_back({bounds, &plan,
                     splitIntoSubmissions(plan, loaded.context->physical.info,
                                          loaded.options.submissionSeconds),
                     std::move(dynamicAxes)});
}

const Replays::Choice &
Replays::choose(std::span<const uint32_t> dimensions) const {
  return *std::ranges::find_if(choices, [&](const Choice &choice) {
    return std::equal(choice.bounds.begin(), choice.bounds.end(),
                      dimensions.begin(), std::greater_equal());
  });
}

Result<> Replays::evaluateGrids(const Choice &choice,
                                std::span<const uint32_t> dimensions) {
  if (std::ranges::equal(dimensions, gridDimensions))
    return {};
  gridDimensions.clear();
  grids.clear();
  const auto &limits = loaded.context->physical.info.reported.maxWorkgroups;
  for (auto [dispatch, axis] : choice.dynamicAxes) {
    int64_t count = evaluateSize(
        choice.plan->dispatches[dispatch]->grid[axis]->terms, dimensions);
    if (count < 0 || count > limits[axis])
      return fail(ErrorCode::InvalidArgument, "at these sizes, dispatch ",
                  dispatch, " would have ", count, " workgroups on axis ", axis,
                  "; the device allows 0 to ", limits[axis]);
    grids.push_back(count);
  }
  gridDimensions.assign(dimensions.begin(), dimensions.end());
  return {};
}

Result<> Replays::record(Replay &replay, const Choice &choice,
                         const Bindings &bindings) const {
  replay.plan = nullptr;
  replay.hasCopies = false;
  PUMICE_TRY(replay.recording.resize(choice.submissions.size() + 2));
  for (size_t i = 0; i < choice.submissions.size(); ++i)
    PUMICE_TRY(replay.recording.record(1 + i, [&](Encoder &encoder) {
      loaded.pipelines.encode(encoder, *choice.plan, choice.submissions[i],
                              bindings);
    }));
  replay.grids = grids;
  replay.plan = choice.plan;
  return {};
}

Result<Replay *> Replays::find(const Bindings &bindings) {
  const Choice &choice = choose(bindings.dimensions);
  PUMICE_TRY(evaluateGrids(choice, bindings.dimensions));
  auto found = std::ranges::find_if(replays, [&](const Replay &replay) {
    return replay.plan == choice.plan && replay.grids == grids;
  });
  if (found == replays.end()) {
    if (replays.size() < maxReplays) {
      PUMICE_ASSIGN(Recording recording, Recording::create(*loaded.context));
      replays.push_back({.recording = std::move(recording)});
    }
    found = std::prev(replays.end());
    PUMICE_TRY(record(*found, choice, bindings));
  }
  replays.splice(replays.begin(), replays, found);
  return &*found;
}
