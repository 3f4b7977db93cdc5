#ifndef PUMICE_RUNTIME_PIPELINES_H
#define PUMICE_RUNTIME_PIPELINES_H

#include "Commands.h"
#include "Plans.h"
#include "pumice/Runtime/Loading.h"

namespace pumice {

/// Where the buffers of one plan are.
struct Bindings {
  std::span<const Region> weights, constants, arena, inputs, outputs, states;
  Region parameters, trips;
  /// The values at which grids are evaluated.
  std::span<const uint32_t> dimensions;

  Region locate(const format::Buffer &buffer) const;
};

/// Owns a pipeline for each kernel that a program uses.
class Pipelines {
public:
  /// Builds them in parallel, since a driver takes long over each. Those of the
  /// program's checks come first, and the rest only if `runChecks` succeeds.
  Result<> build(const Context &context, const format::ProgramT &program,
                 const ModuleOptions &options,
                 const std::function<Result<>()> &runChecks = {});

  void bind(Encoder &encoder, size_t kernel,
            std::span<const VkDeviceAddress> arguments) const;

  /// Records a plan that has no markers.
  void encode(Encoder &encoder, const format::PlanT &plan,
              const Bindings &bindings) const;
  /// Records the step that `cursor` has just taken, with its barrier.
  void encode(Encoder &encoder, const Cursor &cursor, Cursor::Step step,
              const Bindings &bindings) const;

  /// For each kernel.
  std::vector<KernelStatistics> statistics;
  bool wereCached = false;

private:
  void encodeDispatch(Encoder &encoder, const Cursor &cursor,
                      const format::DispatchT &dispatch,
                      const Bindings &bindings) const;

  bool serial = false;
  Owned<VkPipelineLayout> layout;
  std::vector<Owned<VkPipeline>> pipelines;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_PIPELINES_H
