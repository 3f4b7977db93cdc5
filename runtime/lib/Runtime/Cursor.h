#ifndef PUMICE_RUNTIME_CURSOR_H
#define PUMICE_RUNTIME_CURSOR_H

#include "pumice/Format/Module_generated.h"

#include <map>
#include <span>

namespace pumice {

/// What each trip number takes in the table that kernels read it from.
inline constexpr uint64_t tripBytes = 16;

/// A place in a run of a plan. Moving it unrolls the plan's loops.
class Cursor {
public:
  struct Step {
    enum class Kind : uint8_t {
      Dispatch,
      /// A marker that needs no work.
      Pass,
      /// A loop has ended with its results in the second range of each swap.
      Settle,
      /// The host must read the marker's condition, and call `decide`.
      Decide,
      /// The value that was just measured must reach the parameter block.
      Publish,
      Finish
    };
    Kind kind;
    /// The index of the dispatch, or of the marker that starts a loop or
    /// branch.
    size_t index = 0;
    /// Whether a dispatch must wait for those before it.
    bool barrier = false;
  };

  explicit Cursor(const format::PlanT &plan) : plan(&plan) {}

  const format::PlanT &getPlan() const { return *plan; }
  Step advance(std::span<const uint32_t> dimensions);
  /// `answer` is the condition, or the value that was measured.
  void decide(int32_t answer);
  /// The value that the latest Measure of `dimension` gave it.
  int32_t getMeasured(uint32_t dimension) const {
    return measured.at(dimension);
  }
  /// The range that `buffer` stands for on this trip. For a trip number, the
  /// offset is that in the table.
  format::Buffer resolve(format::Buffer buffer) const;

  auto operator<=>(const Cursor &) const = default;

private:
  /// A loop or a branch that has begun.
  struct Frame {
    size_t marker;
    /// A While only counts modulo 2, so that its trips can share recordings.
    int64_t trip = 0, trips = 0;
    bool isOver = false;

    auto operator<=>(const Frame &) const = default;
  };

  Step passMarker(std::span<const uint32_t> dimensions);
  Step passEnd();
  /// Goes to the Else or End that closes the body that the cursor is in.
  void skipBody();
  void moveTo(size_t index);

  const format::PlanT *plan;
  /// The indices of the next dispatch and of the next marker.
  size_t dispatch = 0, marker = 0;
  bool followsMarker = false, mustPublish = false;
  /// Later grids depend on these, so they tell one place from another too.
  std::map<uint32_t, int32_t> measured;
  std::vector<Frame> frames;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_CURSOR_H
