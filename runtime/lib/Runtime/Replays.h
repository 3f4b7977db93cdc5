#ifndef PUMICE_RUNTIME_REPLAYS_H
#define PUMICE_RUNTIME_REPLAYS_H

#include "Control.h"
#include "Ports.h"

#include <map>
#include <optional>

namespace pumice {

/// One submission of a run. It ends no later than the host's next decision.
struct Segment {
  Cursor end;
  Cursor::Step last;
  /// The segment after this one, once it is recorded, unless the host decides.
  std::optional<size_t> next;

  bool isDecided() const { return last.kind == Cursor::Step::Kind::Decide; }
  bool isLast() const { return last.kind == Cursor::Step::Kind::Finish; }
};

/// A plan, recorded with the grids of some sizes.
struct Replay {
  /// The parts of `recording`.
  enum Part : uint8_t { CopiesIn, CopiesOut, FirstSegment };

  const format::PlanT *plan = nullptr;
  /// The workgroups along each axis, and the trips of each loop, that depend
  /// on the sizes.
  std::vector<uint32_t> grids;
  /// What the copies are, if they can be submitted again.
  std::vector<Traffic::Copy> before, after;
  bool hasCopies = false, uploadsControl = false;
  /// Whether CopiesIn is empty, and need not be submitted.
  bool startsEmpty = false;
  /// A run starts with the first. With loops or branches, each is recorded when
  /// a run first reaches it.
  std::vector<Segment> segments;
  /// The segments that follow a decision, by where they start.
  std::map<Cursor, size_t> resumed;
  size_t recordedSteps = 0;
  /// Whether the first segments were dropped, to make room for later ones.
  bool hasLostStart = false;
  Recording recording;
};

/// An entry point's recordings for the sizes that it has seen lately. Grids are
/// recorded, because an indirect dispatch costs the device more in every run
/// than recording a direct one costs the host once.
class Replays {
public:
  Replays(const LoadedProgram &loaded, const Control &control, size_t entry);

  /// The first variant whose bounds hold, or else the entry point's own plan.
  const format::PlanT &planFor(std::span<const uint32_t> dimensions) const {
    return *choose(dimensions).plan;
  }
  /// Records the plan if need be, but not the copies. Once the cache is full,
  /// this allocates nothing.
  Result<Replay *> find(const Bindings &bindings);
  /// The segment after number `from`, which is recorded if need be.
  Result<size_t> follow(Replay &replay, size_t from, int32_t answer,
                        const Bindings &bindings) const;

private:
  struct Axis {
    uint32_t dispatch, axis;
  };
  struct Choice {
    std::span<const uint32_t> bounds;
    const format::PlanT *plan;
    std::vector<double> estimates;
    std::vector<Axis> dynamicAxes;
  };

  void addChoice(const format::PlanT &plan, std::span<const uint32_t> bounds);
  const Choice &choose(std::span<const uint32_t> dimensions) const;
  Result<> evaluateGrids(const Choice &choice,
                         std::span<const uint32_t> dimensions);
  Result<> record(Replay &replay, const Choice &choice,
                  const Bindings &bindings) const;
  Result<size_t> addSegment(Replay &replay, Cursor cursor,
                            const Bindings &bindings) const;

  const LoadedProgram &loaded;
  const Control &control;
  std::vector<Choice> choices;
  /// The grids, and the sizes that they are for.
  std::vector<uint32_t> grids, gridDimensions;
  /// The most recently used comes first.
  std::list<Replay> replays;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_REPLAYS_H
