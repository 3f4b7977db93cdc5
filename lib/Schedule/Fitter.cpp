// Estimates only rank one kernel's schedules. So the fit minimises, above all,
// how much log(estimate / time) varies within each kernel. Estimates jump where
// a count is rounded up, so it searches one rate at a time, without gradients.

#include "pumice/Schedule/Fitter.h"

#include "AttentionCosts.h"
#include "CostModel.h"

#include <cmath>

namespace mlir::pumice {

/// The weights of three lesser terms: the time lost by taking the schedule with
/// the least estimate, the variance between kernels, and a rate's distance from
/// its default, which steadies rates that timings leave open.
constexpr double kLoss = 0.3, kBetweenKernels = 0.02, kFromDefault = 0.01;
constexpr int kSweepsPerFactor = 6;

namespace {

/// One kernel's timings, and their estimates under any rates.
class Sample {
public:
  Sample(const TimedKernel &timed, const Target &target)
      : kernel(timed.kernel), timings(timed.timings), target(target) {
    if (isa_and_present<MatmulOp>(kernel.getAnchor()))
      costs.emplace(kernel, Product(kernel), target);
    // Drop timings without an estimate: those of maps, and of hopeless tilings.
    Rates rates(target);
    llvm::erase_if(timings, [&](auto &timing) {
      return std::isinf(estimate(timing.first, rates));
    });
    llvm::sort(timings, llvm::less_second());
  }

  struct Error {
    /// Of log(estimate / time).
    double mean = 0, variance = 0;
    /// The logarithm of what Fit calls the loss.
    double loss = 0;
  };

  Error measure(const Rates &rates) {
    double total = 0, sum = 0, squares = 0, least = HUGE_VAL, loss = 0;
    for (auto [schedule, time] : timings) {
      double estimated = estimate(schedule, rates);
      // The order of the slow schedules matters less.
      double weight = timings.front().second / time,
             error = std::log(estimated / time);
      total += weight;
      sum += weight * error;
      squares += weight * error * error;
      if (estimated < least)
        std::tie(least, loss) = std::pair(estimated, -std::log(weight));
    }
    return {sum / total, squares / total - std::pow(sum / total, 2), loss};
  }

  size_t size() const { return timings.size(); }

private:
  double estimate(Attribute schedule, const Rates &rates) {
    if (isa_and_present<AttentionOp>(kernel.getAnchor()))
      return TypeSwitch<Attribute, double>(schedule)
          .Case<MatrixAttentionScheduleAttr, TeamAttentionScheduleAttr>(
              [&](auto own) {
                return AttentionCosts(kernel, target, rates).estimate(own);
              })
          .Default(HUGE_VAL);
    if (!costs)
      return HUGE_VAL;
    costs->rates = rates;
    return TypeSwitch<Attribute, double>(schedule)
        .Case<GemvScheduleAttr, SmallBatchScheduleAttr>(
            [&](auto own) { return costs->estimate(own); })
        .Case<MatrixScheduleAttr, RegisterTileScheduleAttr>(
            [&](auto own) { return costs->estimate(Tiling::get(own)); })
        .Default(HUGE_VAL);
  }

  KernelOp kernel;
  SmallVector<std::pair<Attribute, double>> timings;
  const Target &target;
  std::optional<CostModel> costs;
};

using Errors = SmallVector<Sample::Error>;

} // namespace

static double sumErrors(const Errors &errors) {
  double centre = 0, sum = 0;
  for (const Sample::Error &error : errors)
    centre += error.mean / errors.size();
  for (const Sample::Error &error : errors)
    sum += error.variance + kLoss * error.loss +
           kBetweenKernels * std::pow(error.mean - centre, 2);
  return sum;
}

static double getMeanLoss(const Errors &errors) {
  double sum = 0;
  for (const Sample::Error &error : errors)
    sum += error.loss / errors.size();
  return std::exp(sum);
}

/// Multiplies one rate by `factor`, or divides it, if that lessens the error.
static bool improveRate(Rates &rates, const Rates::Entry &entry, double factor,
                        std::deque<Sample> &samples, Errors &errors) {
  auto score = [&](const Errors &found) {
    return sumErrors(found) +
           kFromDefault * std::pow(std::log(entry.value / entry.usual), 2);
  };
  double start = entry.value, best = score(errors);
  for (double value : {start * factor, start / factor}) {
    entry.value = std::clamp(value, entry.usual / kMaxRateFactor,
                             entry.usual * kMaxRateFactor);
    Errors trial = llvm::map_to_vector(
        samples, [&](Sample &sample) { return sample.measure(rates); });
    if (score(trial) < best) {
      errors = trial;
      return true;
    }
  }
  entry.value = start;
  return false;
}

Fit fitRates(ArrayRef<TimedKernel> kernels, Target &target) {
  if (target.subgroupSize != 0 &&
      target.subgroupSize != Rates(Target()).issueWidth)
    target.rates.try_emplace("issue_width", target.subgroupSize);
  Rates rates(target);
  Fit fit;
  std::deque<Sample> samples;
  Errors errors;
  for (const TimedKernel &timed : kernels) {
    if (samples.emplace_back(timed, target).size() < 2) {
      samples.pop_back();
      continue;
    }
    fit.timings += samples.back().size();
    errors.push_back(samples.back().measure(rates));
  }
  fit.lossBefore = getMeanLoss(errors);

  SmallVector<Rates::Entry, 0> entries = rates.getEntries();
  for (double factor : {2., 1.4, 1.15, 1.05}) {
    bool improved = true;
    for (int sweep = 0; improved && sweep < kSweepsPerFactor; ++sweep) {
      improved = false;
      for (const Rates::Entry &entry : entries)
        if (entry.isFitted && entry.usual > 0)
          improved |= improveRate(rates, entry, factor, samples, errors);
    }
  }
  fit.lossAfter = getMeanLoss(errors);
  for (const Rates::Entry &entry : entries)
    if (entry.value != entry.usual || target.rates.contains(entry.name))
      target.rates[entry.name] = entry.value;
  return fit;
}

} // namespace mlir::pumice
