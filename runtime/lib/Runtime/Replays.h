#ifndef PUMICE_RUNTIME_REPLAYS_H
#define PUMICE_RUNTIME_REPLAYS_H

#include "Ports.h"

namespace pumice {

/// A plan, recorded with the grids of some sizes.
struct Replay {
  const format::PlanT *plan = nullptr;
  /// The workgroups along each axis that depends on the sizes.
  std::vector<uint32_t> grids;
  /// What the first and last parts copy, if they can be submitted again.
  std::vector<Traffic::Copy> before, after;
  bool hasCopies = false, uploadsControl = false;
  /// Whether the first part is empty, and need not be submitted.
  bool startsEmpty = false;
  /// The copies in, a part for each submission of the plan, and the copies out.
  Recording recording;
};

/// An entry point's recordings for the sizes that it has seen lately. Grids are
/// recorded, because an indirect dispatch costs the device more in every run
/// than recording a direct one costs the host once.
class Replays {
public:
  Replays(const LoadedProgram &loaded, size_t entry);

  /// The first variant whose bounds hold, or else the entry point's own plan.
  const format::PlanT &planFor(std::span<const uint32_t> dimensions) const {
    return *choose(dimensions).plan;
  }
  /// Records the plan if need be, but not the copies. Once the cache is full,
  /// this allocates nothing.
  Result<Replay *> find(const Bindings &bindings);

private:
  struct Axis {
    uint32_t dispatch, axis;
  };
  struct Choice {
    std::span<const uint32_t> bounds;
    const format::PlanT *plan;
    std::vector<DispatchRange> submissions;
    std::vector<Axis> dynamicAxes;
  };

  void addChoice(const format::PlanT &plan, std::span<const uint32_t> bounds);
  const Choice &choose(std::span<const uint32_t> dimensions) const;
  Result<> evaluateGrids(const Choice &choice,
                         std::span<const uint32_t> dimensions);
  Result<> record(Replay &replay, const Choice &choice,
                  const Bindings &bindings) const;

  const LoadedProgram &loaded;
  std::vector<Choice> choices;
  /// The grids, and the sizes that they are for.
  std::vector<uint32_t> grids, gridDimensions;
  /// The most recently used comes first.
  std::list<Replay> replays;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_REPLAYS_H
