#include "Transfer.h"

#include "Commands.h"
#include "pumice/Format/Size.h"

#include <algorithm>
#include <cstring>
#include <utility>

using namespace pumice;

/// Calls `copy` with each index below `count`, to copy `bytes` in all.
template <typename Copy>
static void shareCopies(const Context &context, size_t count, uint64_t bytes,
                        const Copy &copy) {
  // A short copy ends before other threads would wake.
  constexpr uint64_t minSharedBytes = uint64_t{1} << 20;
  constexpr size_t maxThreads = 12;
  context.workers->forEach(count, copy,
                           bytes < minSharedBytes ? 1 : maxThreads);
}

void pumice::copyBytes(const Context &context, Bytes from, std::byte *to) {
  if (from.data() == to)
    return;
  // Small, so that a thread that wakes late takes less.
  constexpr size_t pieceBytes = size_t{128} << 10;
  size_t pieces = alignUp(from.size(), pieceBytes) / pieceBytes;
  shareCopies(context, pieces, from.size(), [&](size_t i) {
    size_t start = i * pieceBytes;
    std::memcpy(to + start, from.data() + start,
                std::min(pieceBytes, from.size() - start));
  });
}

namespace {

/// A staging buffer, and the pieces of transfers that are in it.
template <typename Byte>
class Stage {
public:
  Result<> allocate(const Context &context, uint64_t capacity);
  /// Takes as much of the transfer as fits.
  void add(Transfer<Byte> &rest);
  bool isFull() const { return used == staging->bytes; }
  Result<> start();
  /// Waits for what was started, and empties the stage.
  Result<> finish();

private:
  static constexpr bool uploads = std::is_const_v<Byte>;
  struct Piece {
    Transfer<Byte> transfer;
    Region staged;
  };
  void copyOnHost() const;

  const Context *context = nullptr;
  Lease staging, receipt;
  std::vector<Piece> pieces;
  uint64_t used = 0;
  Recording recording;
};

} // namespace

template <typename Byte>
Result<> Stage<Byte>::allocate(const Context &owner, uint64_t capacity) {
  if (std::exchange(context, &owner))
    return {};
  PUMICE_ASSIGN(staging, owner.memory->borrow(MemoryUse::Staging, capacity));
  PUMICE_ASSIGN(receipt, owner.memory->borrow(MemoryUse::Staging, 4));
  PUMICE_ASSIGN(recording, Recording::create(owner));
  return {};
}

template <typename Byte>
void Stage<Byte>::add(Transfer<Byte> &rest) {
  // Each piece is a command for the device, and one thread's work on the host.
  constexpr uint64_t maxPieceBytes = uint64_t{1} << 20;
  uint64_t size = std::min<uint64_t>(
      {rest.host.size(), staging->bytes - used, maxPieceBytes});
  pieces.push_back({{rest.host.first(size), rest.device.slice(0, size)},
                    staging->slice(used, size)});
  used += alignUp(size, 16);
  rest.host = rest.host.subspan(size);
  rest.device = rest.device.slice(size, rest.host.size());
}

template <typename Byte>
void Stage<Byte>::copyOnHost() const {
  shareCopies(*context, pieces.size(), used, [&](size_t i) {
    const auto &[transfer, staged] = pieces[i];
    if constexpr (uploads)
      std::memcpy(staged.host().data(), transfer.host.data(), staged.bytes);
    else
      std::memcpy(transfer.host.data(), staged.host().data(), staged.bytes);
  });
}

template <typename Byte>
Result<> Stage<Byte>::start() {
  if (uploads)
    copyOnHost();
  receipt->host().front() = std::byte{0};
  PUMICE_TRY(recording.record(0, [&](Encoder &encoder) {
    encoder.deviceBarrier();
    for (const auto &[transfer, staged] : pieces)
      encoder.copy(uploads ? staged : transfer.device,
                   uploads ? transfer.device : staged);
    encoder.fill(*receipt, 1);
    encoder.fullBarrier();
  }));
  return recording.submit();
}

template <typename Byte>
Result<> Stage<Byte>::finish() {
  if (pieces.empty())
    return {};
  PUMICE_TRY(recording.wait());
  // After a device is lost, a wait may still report success.
  if (receipt->host().front() != std::byte{1})
    return context->queue->reportLost();
  if (!uploads)
    copyOnHost();
  pieces.clear();
  used = 0;
  return {};
}

template <typename Byte>
static Result<> transfer(const Context &context,
                         std::span<const Transfer<Byte>> transfers) {
  uint64_t total = 0;
  for (const Transfer<Byte> &each : transfers)
    total += alignUp(each.host.size(), 16);
  if (total == 0)
    return {};
  // Staging memory is slow to allocate, so large buffers pay off only for long
  // copies.
  uint64_t capacity =
      total > (uint64_t{256} << 20) ? uint64_t{32} << 20 : uint64_t{8} << 20;
  capacity = std::min(capacity, total);

  std::array<Stage<Byte>, 2> stages;
  Stage<Byte> *filling = &stages[0], *other = &stages[1];
  for (Transfer<Byte> rest : transfers) {
    while (!rest.host.empty()) {
      PUMICE_TRY(filling->allocate(context, capacity));
      if (filling->isFull()) {
        PUMICE_TRY(filling->start());
        std::swap(filling, other);
        PUMICE_TRY(filling->finish());
        continue;
      }
      filling->add(rest);
    }
  }
  PUMICE_TRY(filling->start());
  PUMICE_TRY(other->finish());
  return filling->finish();
}

Result<> pumice::upload(const Context &context,
                        std::span<const Upload> uploads) {
  return transfer(context, uploads);
}

Result<> pumice::download(const Context &context,
                          std::span<const Download> downloads) {
  return transfer(context, downloads);
}

Result<std::vector<std::vector<std::byte>>>
pumice::readRegions(const Context &context, std::span<const Region> regions) {
  std::vector<std::vector<std::byte>> contents(regions.size());
  std::vector<Download> downloads;
  for (size_t i = 0; i < regions.size(); ++i) {
    contents[i].resize(regions[i].bytes);
    downloads.push_back({contents[i], regions[i]});
  }
  PUMICE_TRY(download(context, downloads));
  return contents;
}
