#include "Timing.h"

#include "Stopwatch.h"

#include <algorithm>
#include <cmath>
#include <numeric>

using namespace pumice;

/// Bounds the size of a command buffer, when runs are very short.
static constexpr size_t maxDispatchesPerBatch = 16384;

/// A run is timed in one command buffer.
static constexpr size_t maxTimedSteps = size_t{1} << 20;

/// Takes the steps of the runner's latest run again, with the same decisions,
/// for as long as `visit(cursor, step, bindings)` returns true.
template <typename Visit>
static void retrace(const EntryRunner &runner, const Visit &visit) {
  using enum Cursor::Step::Kind;
  Cursor cursor(runner.plan());
  // A loop may have measured another value on each trip.
  Bindings bindings = runner.bindings;
  std::vector<uint32_t> dimensions(bindings.dimensions.begin(),
                                   bindings.dimensions.end());
  bindings.dimensions = dimensions;
  for (size_t decided = 0;;) {
    Cursor::Step step = cursor.advance(dimensions);
    if (step.kind == Publish) {
      uint32_t dimension = cursor.getPlan().markers[step.index]->dimension;
      dimensions[dimension] = cursor.getMeasured(dimension);
    }
    bool isCutShort = step.kind == Decide && decided == runner.decisions.size();
    if (step.kind == Finish || isCutShort || !visit(cursor, step, bindings))
      return;
    if (step.kind == Decide)
      cursor.decide(runner.decisions[decided++]);
  }
}

static double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

namespace {

enum class Granularity : uint8_t { Batch, Dispatch };

/// Back-to-back runs of a plan, with timestamps.
class Batch {
public:
  Batch(const EntryRunner &runner, Granularity granularity)
      : runner(runner), context(*runner.loaded.context),
        granularity(granularity) {}

  /// Grows the batch to its length, and runs it until the GPU's clock has
  /// risen.
  Result<> warmUp(const TimingOptions &options);
  /// Runs the batch, giving the seconds from each timestamp to the next.
  Result<std::vector<double>> time();
  /// Whether to time another batch, after `done` since the warm-up.
  bool wantsMore(uint32_t done, const TimingOptions &options) const;

  uint32_t runs = 0;
  /// The dispatches of one run, in order. Those in loops come up many times.
  std::vector<size_t> dispatched;

private:
  Result<> record(uint32_t runCount);
  void encode(Encoder &encoder) const;

  const EntryRunner &runner;
  const Context &context;
  Granularity granularity;
  Owned<VkQueryPool> pool;
  uint32_t timestamps = 0;
  Recording recording;
  Stopwatch sinceWarm;
};

} // namespace

void Batch::encode(Encoder &encoder) const {
  const Pipelines &pipelines = runner.loaded.pipelines;
  uint32_t next = 0;
  encoder.resetTimestamps(pool.get(), timestamps);
  encoder.fullBarrier();
  encoder.timestamp(pool.get(), next++);
  for (uint32_t run = 0; run < runs; ++run) {
    retrace(runner, [&](const Cursor &cursor, Cursor::Step step,
                        const Bindings &bindings) {
      step.barrier &= granularity == Granularity::Batch;
      pipelines.encode(encoder, cursor, step, bindings);
      if (granularity == Granularity::Dispatch &&
          step.kind == Cursor::Step::Kind::Dispatch) {
        encoder.computeBarrier();
        encoder.timestamp(pool.get(), next++);
      }
      return true;
    });
    if (granularity == Granularity::Batch)
      encoder.computeBarrier();
  }
  if (granularity == Granularity::Batch)
    encoder.timestamp(pool.get(), next);
  encoder.fullBarrier();
}

Result<> Batch::record(uint32_t runCount) {
  runs = runCount;
  timestamps =
      granularity == Granularity::Batch ? 2 : 1 + runs * dispatched.size();
  VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                             .queryType = VK_QUERY_TYPE_TIMESTAMP,
                             .queryCount = timestamps};
  PUMICE_ASSIGN(pool, PUMICE_VK_CREATE(context, QueryPool, info));
  PUMICE_ASSIGN(recording, Recording::create(context));
  return recording.record(0, [this](Encoder &encoder) { encode(encoder); });
}

Result<std::vector<double>> Batch::time() {
  PUMICE_TRY(recording.execute());
  std::vector<uint64_t> ticks(timestamps);
  PUMICE_TRY(PUMICE_VK(
      context, vkGetQueryPoolResults, context.device, pool.get(), 0, timestamps,
      ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
      VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
  std::vector<double> seconds;
  for (size_t i = 1; i < ticks.size(); ++i) {
    uint64_t elapsed =
        elapsedTicks(ticks[i - 1], ticks[i], context.physical.timestampBits);
    seconds.push_back(static_cast<double>(elapsed) *
                      context.physical.secondsPerTick);
  }
  return seconds;
}

Result<> Batch::warmUp(const TimingOptions &options) {
  if (context.physical.timestampBits == 0)
    return fail(ErrorCode::Unsupported, "the device has no timestamps");
  if (options.batches == 0 || !std::isfinite(options.warmupSeconds))
    return fail(ErrorCode::InvalidArgument,
                "timing needs at least one batch and a finite warm-up");
  size_t steps = 0;
  retrace(runner, [&](const Cursor &, Cursor::Step step, const Bindings &) {
    if (step.kind == Cursor::Step::Kind::Dispatch)
      dispatched.push_back(step.index);
    return ++steps <= maxTimedSteps;
  });
  if (steps > maxTimedSteps)
    return fail(ErrorCode::Unsupported,
                "the run is too long to time: its loops take more than ",
                maxTimedSteps, " steps");
  uint32_t maxRuns =
      1 + maxDispatchesPerBatch / std::max<size_t>(dispatched.size(), 1);

  // Overshoot, because runs get shorter as the clock rises.
  constexpr double overshoot = 1.5;
  double batchSeconds = options.batchSeconds;
  if (options.limitSeconds)
    batchSeconds =
        std::min(batchSeconds,
                 *options.limitSeconds / (overshoot * (options.batches + 1)));

  PUMICE_TRY(record(1));
  Stopwatch stopwatch;
  while (true) {
    PUMICE_ASSIGN(std::vector<double> intervals, time());
    double seconds = std::reduce(intervals.begin(), intervals.end());
    if (seconds < batchSeconds && runs < maxRuns) {
      double enough = overshoot * runs * batchSeconds / std::max(seconds, 1e-9);
      PUMICE_TRY(record(std::min<double>(std::ceil(enough), maxRuns)));
    } else if (stopwatch.seconds() >= options.warmupSeconds) {
      sinceWarm = {};
      return {};
    }
  }
}

bool Batch::wantsMore(uint32_t done, const TimingOptions &options) const {
  if (done > 0 && options.limitSeconds &&
      sinceWarm.seconds() >= *options.limitSeconds)
    return false;
  return done < options.batches;
}

static Result<> placeInputs(EntryRunner &runner,
                            std::span<const TensorView> inputs,
                            const TimingOptions &options) {
  if (!options.reuseInputs || !runner.hasRun())
    PUMICE_TRY(runner.run(inputs));
  return {};
}

/// The median time of a few single runs, taken before the GPU's clock falls.
template <typename Run>
static Result<double> timeOnHost(const TimingOptions &options, const Run &run) {
  std::vector<double> times;
  for (Stopwatch total; times.size() < options.batches ||
                        total.seconds() < options.batchSeconds;) {
    Stopwatch one;
    PUMICE_TRY(run());
    times.push_back(one.seconds());
  }
  return median(times);
}

Result<Benchmark> pumice::benchmarkEntry(EntryRunner &runner,
                                         std::span<const TensorView> inputs,
                                         const TimingOptions &options) {
  PUMICE_TRY(placeInputs(runner, inputs, options));
  Batch batch(runner, Granularity::Batch);
  PUMICE_TRY(batch.warmUp(options));
  std::vector<double> device;
  for (uint32_t i = 0; batch.wantsMore(i, options); ++i) {
    PUMICE_ASSIGN(std::vector<double> intervals, batch.time());
    device.push_back(intervals.front() / batch.runs);
  }
  Benchmark result{.deviceSeconds = median(device),
                   .minDeviceSeconds = std::ranges::min(device),
                   .maxDeviceSeconds = std::ranges::max(device),
                   .runsPerBatch = batch.runs};
  if (options.limitSeconds)
    return result;

  PUMICE_ASSIGN(double bare,
                timeOnHost(options, [&] { return runner.repeat(); }));
  result.overheadSeconds = bare - result.deviceSeconds;
  PUMICE_ASSIGN(result.hostSeconds,
                timeOnHost(options, [&] { return runner.run(inputs); }));
  return result;
}

Result<std::vector<double>>
pumice::profileEntry(EntryRunner &runner, std::span<const TensorView> inputs,
                     const TimingOptions &options) {
  PUMICE_TRY(placeInputs(runner, inputs, options));
  Batch batch(runner, Granularity::Dispatch);
  PUMICE_TRY(batch.warmUp(options));
  std::vector<std::vector<double>> samples(runner.plan().dispatches.size());
  for (uint32_t i = 0; batch.wantsMore(i, options); ++i) {
    PUMICE_ASSIGN(std::vector<double> intervals, batch.time());
    auto interval = intervals.begin();
    for (uint32_t run = 0; run < batch.runs; ++run) {
      for (std::vector<double> &seconds : samples)
        seconds.push_back(0);
      for (size_t dispatch : batch.dispatched)
        samples[dispatch].back() += *interval++;
    }
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}
