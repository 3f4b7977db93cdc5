#ifndef PUMICE_RUNTIME_TIMING_H
#define PUMICE_RUNTIME_TIMING_H

#include "EntryRunner.h"
#include "pumice/Runtime/Benchmark.h"

namespace pumice {

Result<Benchmark> benchmarkEntry(EntryRunner &runner,
                                 std::span<const TensorView> inputs,
                                 const TimingOptions &options);

Result<std::vector<double>> profileEntry(EntryRunner &runner,
                                         std::span<const TensorView> inputs,
                                         const TimingOptions &options);

} // namespace pumice

#endif // PUMICE_RUNTIME_TIMING_H
