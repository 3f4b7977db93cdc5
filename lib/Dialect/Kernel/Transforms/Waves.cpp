// Gathers independent steps, so that one barrier serves them all.

#include "pumice/Dialect/Kernel/Transforms/Arena.h"

#include "llvm/ADT/STLExtras.h"

#include <numeric>

namespace mlir::pumice::kernel {

/// How far ahead a wave looks for steps, which keeps the work linear.
static constexpr size_t kWindow = 256;
/// Growing the arena to this size costs less than another barrier.
static constexpr int64_t kNegligibleBytes = 64 << 10;

static std::vector<int64_t> getLiveBytes(ArrayRef<Use> tensors,
                                         size_t numSteps) {
  std::vector<int64_t> live(numSteps + 1);
  for (const Use &tensor : tensors) {
    live[tensor.writer] += tensor.bytes;
    live[tensor.getLastStep() + 1] -= tensor.bytes;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  return live;
}

int64_t getPeakBytes(ArrayRef<Use> tensors, size_t numSteps) {
  return *llvm::max_element(getLiveBytes(tensors, numSteps));
}

namespace {

/// The earliest step that has no wave leads the next. Later steps move up to
/// join it, which makes their results live for longer.
class WaveBuilder {
public:
  WaveBuilder(ArrayRef<Use> uses, size_t numSteps)
      : tensors(uses.vec()), steps(numSteps),
        live(getLiveBytes(uses, numSteps)) {
    int64_t peak = *llvm::max_element(live);
    budget = std::max(peak + peak / 16, kNegligibleBytes);
    for (Use &tensor : tensors) {
      steps[tensor.writer].writes.push_back(&tensor);
      steps[tensor.writer].writtenBytes += tensor.bytes;
      for (size_t reader : tensor.readers) {
        steps[reader].reads.push_back(&tensor);
        ++steps[reader].missingInputs;
      }
    }
  }

  std::vector<size_t> build() {
    std::vector<size_t> waves(steps.size());
    for (size_t leader = 0, wave = 0; leader < steps.size(); ++leader) {
      if (steps[leader].hasWave)
        continue;
      for (size_t member : gather(leader)) {
        waves[member] = wave;
        for (const Use *tensor : steps[member].writes)
          for (size_t reader : tensor->readers)
            --steps[reader].missingInputs;
      }
      ++wave;
    }
    return waves;
  }

private:
  struct Step {
    SmallVector<Use *, 2> reads, writes;
    int64_t writtenBytes = 0;
    size_t missingInputs = 0;
    bool hasWave = false;
  };

  SmallVector<size_t> gather(size_t leader) {
    SmallVector<size_t> members = {leader};
    steps[leader].hasWave = true;
    // The most that is live from the leader up to the candidate.
    int64_t highest = live[leader];
    size_t end = std::min(steps.size(), leader + kWindow);
    for (size_t index = leader + 1; index < end; ++index) {
      const Step &step = steps[index];
      if (!step.hasWave && step.missingInputs == 0 &&
          highest + step.writtenBytes <= budget) {
        moveUp(index, leader);
        members.push_back(index);
        highest = *std::max_element(&live[leader], &live[index]);
      }
      highest = std::max(highest, live[index]);
    }
    return members;
  }

  void moveUp(size_t index, size_t leader) {
    Step &step = steps[index];
    step.hasWave = true;
    addLive(leader, index, step.writtenBytes);
    // An input that the step was the last to read now dies earlier.
    for (Use *tensor : step.reads) {
      if (tensor->getLastStep() != index)
        continue;
      while (!tensor->readers.empty() && steps[tensor->readers.back()].hasWave)
        tensor->readers.pop_back();
      addLive(std::max(leader, tensor->getLastStep()) + 1, index + 1,
              -tensor->bytes);
    }
  }

  void addLive(size_t begin, size_t end, int64_t bytes) {
    for (size_t index = begin; index < end; ++index)
      live[index] += bytes;
  }

  std::vector<Use> tensors;
  std::vector<Step> steps;
  /// By the steps' original positions; a wave counts at its leader's.
  std::vector<int64_t> live;
  int64_t budget;
};

} // namespace

std::vector<size_t> assignWaves(ArrayRef<Use> tensors, size_t numSteps) {
  return WaveBuilder(tensors, numSteps).build();
}

std::vector<Lifetime> getLifetimes(ArrayRef<Use> tensors,
                                   ArrayRef<size_t> waves) {
  std::vector<Lifetime> lifetimes;
  for (const Use &tensor : tensors) {
    size_t first = waves[tensor.writer], last = first;
    for (size_t reader : tensor.readers)
      last = std::max(last, waves[reader]);
    lifetimes.push_back({tensor.bytes, first, last});
  }
  return lifetimes;
}

} // namespace mlir::pumice::kernel
