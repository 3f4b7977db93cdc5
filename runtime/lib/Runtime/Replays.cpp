#include "Replays.h"

#include <algorithm>

using namespace pumice;

static constexpr size_t maxReplays = 16;
/// Bounds the commands that are kept of a run with loops.
static constexpr size_t maxRecordedSteps = size_t{1} << 17;
/// What a command buffer takes before it holds any step, in steps.
static constexpr size_t stepsPerSegment = 64;

Replays::Replays(const LoadedProgram &loaded, const Control &control,
                 size_t entry)
    : loaded(loaded), control(control) {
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
                     estimateSeconds(plan, loaded.context->physical.info),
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
  for (const auto &marker : choice.plan->markers) {
    if (marker->flow == format::Flow::For)
      grids.push_back(evaluateSize(marker->trips->terms, dimensions));
    // Grids that are equal at a measured dimension's bound may differ below it.
    if (marker->flow == format::Flow::Measure)
      grids.insert(grids.end(), dimensions.begin(), dimensions.end());
  }
  gridDimensions.assign(dimensions.begin(), dimensions.end());
  return {};
}

static void dropSegments(Replay &replay) {
  replay.segments.clear();
  replay.resumed.clear();
  replay.recordedSteps = 0;
}

Result<size_t> Replays::addSegment(Replay &replay, Cursor cursor,
                                   const Bindings &bindings) const {
  size_t index = replay.segments.size(),
         steps = measureSubmission(cursor, bindings.dimensions,
                                   choose(bindings.dimensions).estimates,
                                   loaded.options.submissionSeconds);
  Cursor::Step step{};
  PUMICE_TRY(replay.recording.resize(Replay::FirstSegment + index + 1));
  PUMICE_TRY(replay.recording.record(
      Replay::FirstSegment + index, [&](Encoder &encoder) {
        for (size_t i = 0; i < steps; ++i) {
          step = cursor.advance(bindings.dimensions);
          loaded.pipelines.encode(encoder, cursor, step, bindings);
        }
        if (step.kind == Cursor::Step::Kind::Decide) {
          const format::Buffer &condition =
              *cursor.getPlan().markers[step.index]->condition;
          control.encodeQuestion(encoder,
                                 bindings.locate(cursor.resolve(condition)));
        }
      }));
  replay.segments.push_back({std::move(cursor), step});
  replay.recordedSteps += steps + stepsPerSegment;
  return index;
}

Result<size_t> Replays::follow(Replay &replay, size_t from, int32_t answer,
                               const Bindings &bindings) const {
  if (std::optional<size_t> known = replay.segments[from].next)
    return *known;
  Cursor cursor = replay.segments[from].end;
  bool isDecided = replay.segments[from].isDecided();
  if (isDecided)
    cursor.decide(answer);

  size_t index = 0;
  if (auto found = replay.resumed.find(cursor); found != replay.resumed.end()) {
    index = found->second;
  } else if (replay.recordedSteps > maxRecordedSteps &&
             !cursor.getPlan().markers.empty()) {
    PUMICE_TRY(replay.recording.wait());
    dropSegments(replay);
    replay.hasLostStart = true;
    return addSegment(replay, cursor, bindings);
  } else {
    PUMICE_ASSIGN(index, addSegment(replay, cursor, bindings));
    if (isDecided)
      replay.resumed[cursor] = index;
  }
  if (!isDecided)
    replay.segments[from].next = index;
  return index;
}

Result<> Replays::record(Replay &replay, const Choice &choice,
                         const Bindings &bindings) const {
  replay.plan = nullptr;
  replay.hasCopies = replay.hasLostStart = false;
  dropSegments(replay);
  PUMICE_ASSIGN(size_t last,
                addSegment(replay, Cursor(*choice.plan), bindings));
  while (choice.plan->markers.empty() && !replay.segments[last].isLast()) {
    PUMICE_ASSIGN(last, follow(replay, last, 0, bindings));
  }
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
  } else if (found->hasLostStart) {
    PUMICE_TRY(record(*found, choice, bindings));
  }
  replays.splice(replays.begin(), replays, found);
  return &*found;
}
