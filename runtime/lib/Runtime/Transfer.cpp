#include "Transfer.h"

#include "Commands.h"
#include "pumice/Format/Size.h"
#include "pumice/Runtime/Parallel.h"

#include <algorithm>
#include <cstring>
#include <utility>

using namespace pumice;

/// About what makes starting a thread worthwhile.
static constexpr uint64_t bytesPerThread = uint64_t{2} << 20;

void pumice::copyBytes(Bytes from, std::byte *to) {
  if (from.empty() || from.data() == to)
    return;
  size_t threads = from.size() / bytesPerThread;
  if (threads < 2) {
    std::memcpy(to, from.data(), from.size());
    return;
  }
  threads = std::min<size_t>(threads, 8);
  parallelFor(threads, [&](size_t i) {
    size_t start = from.size() * i / threads;
    size_t end = from.size() * (i + 1) / threads;
    std::memcpy(to + start, from.data() + start, end - start);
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
  uint64_t size = std::min<uint64_t>(
      {rest.host.size(), staging->bytes - used, bytesPerThread});
  pieces.push_back({{rest.host.first(size), rest.device.slice(0, size)},
                    staging->slice(used, size)});
  used += alignUp(size, 16);
  rest.host = rest.host.subspan(size);
  rest.device = rest.device.slice(size, rest.host.size());
}

template <typename Byte>
void Stage<Byte>::copyOnHost() const {
  size_t threads = 1 + used / bytesPerThread;
  std::atomic<size_t> next = 0;
  parallelFor(threads, [&](size_t) {
    for (size_t i = next++; i < pieces.size(); i = next++) {
      const auto &[transfer, staged] = pieces[i];
      if constexpr (uploads)
        copyBytes(transfer.host, staged.host().data());
      else
        copyBytes(staged.host(), transfer.host.data());
    }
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
  return recording.submit(0, 1);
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
  // Staging memory is slow to allocate, so much of it pays only for a long
  // copy.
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
