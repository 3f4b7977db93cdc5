#ifndef PUMICE_RUNTIME_PIPELINES_H
#define PUMICE_RUNTIME_PIPELINES_H

#include "Commands.h"
#include "Plans.h"
#include "pumice/Runtime/Loading.h"

namespace pumice {

/// Where the buffers of one plan are.
struct Bindings {
  std::span<const Region> weights, constants, arena, inputs, outputs, states;
  Region parameters;
  /// The values at which grids are evaluated.
  std::span<const uint32_t> dimensions;
};

/// Owns a pipeline for each kernel that a program uses.
class Pipelines {
public:
  /// Builds them in parallel, since a driver takes long over each.
  static Result<Pipelines> build(const Context &context,
                                 const format::ProgramT &program,
                                 const ModuleOptions &options);

  /// Records a plan's dispatches and the barriers between them.
  void encode(Encoder &encoder, const format::PlanT &plan,
              const Bindings &bindings) const;
  void encode(Encoder &encoder, const format::PlanT &plan, DispatchRange range,
              const Bindings &bindings) const;
  /// Records one dispatch, without its barrier.
  void encode(Encoder &encoder, const format::PlanT &plan, size_t index,
              const Bindings &bindings) const;

  /// For each kernel.
  std::vector<KernelStatistics> statistics;
  bool wereCached = false;

private:
  bool serial = false;
  Owned<VkPipelineLayout> layout;
  std::vector<Owned<VkPipeline>> pipelines;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_PIPELINES_H
