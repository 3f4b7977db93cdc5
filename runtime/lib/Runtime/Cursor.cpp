#include "Cursor.h"

#include "pumice/Format/Size.h"

#include <ranges>
#include <utility>

using namespace pumice;
using format::Flow;
using enum Cursor::Step::Kind;

Cursor::Step Cursor::advance(std::span<const uint32_t> dimensions) {
  if (std::exchange(mustPublish, false))
    return {Publish, frames.back().marker};
  if (marker < plan->markers.size() &&
      plan->markers[marker]->position == dispatch)
    return passMarker(dimensions);
  if (dispatch == plan->dispatches.size())
    return {Finish};
  bool barrier = std::exchange(followsMarker, false) ||
                 (dispatch > 0 && plan->dispatches[dispatch]->barrier);
  return {Dispatch, dispatch++, barrier};
}

Cursor::Step Cursor::passMarker(std::span<const uint32_t> dimensions) {
  size_t index = marker++;
  followsMarker = true;
  switch (plan->markers[index]->flow) {
  case Flow::For: {
    int64_t trips =
        evaluateSize(plan->markers[index]->trips->terms, dimensions);
    frames.push_back({.marker = index, .trips = trips, .isOver = trips <= 0});
    if (trips <= 0)
      skipBody();
    return {Pass};
  }
  case Flow::While:
  case Flow::If:
  case Flow::Measure:
    frames.push_back({index});
    return {Decide, index};
  case Flow::Else:
    skipBody();
    return {Pass};
  case Flow::End:
    break;
  }
  return passEnd();
}

Cursor::Step Cursor::passEnd() {
  Frame &frame = frames.back();
  const format::MarkerT &start = *plan->markers[frame.marker];
  bool isWhile = start.flow == Flow::While;
  if (!frame.isOver && (isWhile || start.flow == Flow::For)) {
    frame.trip = isWhile ? 1 - frame.trip : frame.trip + 1;
    if (isWhile || frame.trip < frame.trips) {
      moveTo(frame.marker);
      return {isWhile ? Decide : Pass, marker++};
    }
  }
  Step step{frame.trip % 2 != 0 && !start.swaps.empty() ? Settle : Pass,
            frame.marker};
  frames.pop_back();
  return step;
}

void Cursor::decide(int32_t answer) {
  const format::MarkerT &start = *plan->markers[frames.back().marker];
  mustPublish = start.flow == Flow::Measure;
  if (mustPublish)
    measured[start.dimension] = answer;
  if (mustPublish || answer != 0)
    return;
  frames.back().isOver = true;
  skipBody();
  if (plan->markers[marker]->flow == Flow::Else)
    ++marker;
}

void Cursor::skipBody() {
  for (size_t index = marker, depth = 0;; ++index) {
    Flow flow = plan->markers[index]->flow;
    if (depth == 0 && (flow == Flow::Else || flow == Flow::End))
      return moveTo(index);
    if (flow == Flow::End)
      --depth;
    else if (flow != Flow::Else)
      ++depth;
  }
}

void Cursor::moveTo(size_t index) {
  marker = index;
  dispatch = plan->markers[index]->position;
}

format::Buffer Cursor::resolve(format::Buffer buffer) const {
  if (buffer.space() == format::Space::Trip)
    return {buffer.space(), false, 0, frames[buffer.index()].trip * tripBytes,
            buffer.bytes()};
  auto isNamed = [&](const format::Buffer &range) {
    return range.space() == buffer.space() && range.index() == buffer.index() &&
           range.offset() == buffer.offset() && range.bytes() >= buffer.bytes();
  };
  // An inner loop may carry what an outer one swaps too.
  for (const Frame &frame : std::views::reverse(frames)) {
    const std::vector<format::Buffer> &swaps =
        plan->markers[frame.marker]->swaps;
    auto found = std::ranges::find_if(swaps, isNamed);
    if (frame.trip % 2 == 0 || found == swaps.end())
      continue;
    const format::Buffer &other = swaps[(found - swaps.begin()) ^ 1];
    buffer = {other.space(), buffer.written(), other.index(), other.offset(),
              buffer.bytes()};
  }
  return buffer;
}
