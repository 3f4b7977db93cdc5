// Largest tensor first, each at the lowest address that is free for the whole
// of its lifetime. Blocks are consecutive slices of one address space.

#include "pumice/Dialect/Kernel/Transforms/Arena.h"
#include "pumice/Dialect/Kernel/Transforms/RangeSet.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::pumice::kernel {

/// A search that passes this many occupied ranges goes above them all instead,
/// which keeps the work near linear however fragmented the arena is.
static constexpr int kMaxSkips = 256;

namespace {

/// Which bytes are taken when: a segment tree over time. Node 1 spans all time,
/// and the halves of node n are nodes 2n and 2n + 1.
class Occupancy {
public:
  explicit Occupancy(size_t duration)
      : duration(llvm::PowerOf2Ceil(duration)), nodes(2 * this->duration) {}

  void take(const Lifetime &lifetime, int64_t begin, int64_t end) {
    visit(lifetime, 1, 0, duration, [&](Node &node, bool isCovered) {
      node.sometimes.insert(begin, end);
      if (isCovered)
        node.always.insert(begin, end);
    });
  }

  /// Sets whose union is every byte that is taken during `lifetime`.
  SmallVector<const RangeSet *, 64> getTaken(const Lifetime &lifetime) {
    SmallVector<const RangeSet *, 64> sets;
    visit(lifetime, 1, 0, duration, [&](Node &node, bool isCovered) {
      const RangeSet &set = isCovered ? node.sometimes : node.always;
      if (set.getEnd() > 0)
        sets.push_back(&set);
    });
    return sets;
  }

private:
  struct Node {
    RangeSet always, sometimes;
  };

  /// Visits the largest nodes that `lifetime` covers, and their ancestors.
  void visit(const Lifetime &lifetime, size_t node, size_t start, size_t span,
             function_ref<void(Node &, bool isCovered)> callback) {
    if (lifetime.last < start || lifetime.first >= start + span)
      return;
    bool isCovered =
        lifetime.first <= start && lifetime.last + 1 >= start + span;
    callback(nodes[node], isCovered);
    if (isCovered)
      return;
    visit(lifetime, 2 * node, start, span / 2, callback);
    visit(lifetime, 2 * node + 1, start + span / 2, span / 2, callback);
  }

  size_t duration;
  std::vector<Node> nodes;
};

} // namespace

/// The lowest address from `address` on that is aligned within its block, and
/// where `bytes` end within that block.
static int64_t fitBlock(int64_t address, int64_t bytes, int64_t blockBytes) {
  int64_t block = address - address % blockBytes;
  auto offset =
      static_cast<int64_t>(llvm::alignTo(address - block, kArenaAlignment));
  return block + (offset + bytes <= blockBytes ? offset : blockBytes);
}

static int64_t findRoom(ArrayRef<const RangeSet *> taken, int64_t bytes,
                        int64_t blockBytes) {
  int64_t address = 0;
  for (int skips = 0; skips < kMaxSkips; ++skips) {
    int64_t next = address;
    for (const RangeSet *set : taken)
      next = std::max(next,
                      set->findOverlap(address, address + bytes).value_or(0));
    if (next == address)
      return address;
    address = fitBlock(next, bytes, blockBytes);
  }
  for (const RangeSet *set : taken)
    address = std::max(address, set->getEnd());
  return fitBlock(address, bytes, blockBytes);
}

std::vector<Placement> placeLifetimes(ArrayRef<Lifetime> lifetimes,
                                      int64_t blockBytes) {
  size_t duration = 1;
  for (const Lifetime &lifetime : lifetimes)
    duration = std::max(duration, lifetime.last + 1);
  auto order = llvm::to_vector(llvm::seq(lifetimes.size()));
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(-lifetimes[a].bytes, a) <
           std::pair(-lifetimes[b].bytes, b);
  });

  Occupancy occupancy(duration);
  std::vector<Placement> placements(lifetimes.size());
  for (size_t index : order) {
    const Lifetime &lifetime = lifetimes[index];
    assert(lifetime.bytes <= blockBytes && "a tensor must fit one block");
    int64_t address =
        findRoom(occupancy.getTaken(lifetime), lifetime.bytes, blockBytes);
    // Taking the padding too lets neighbours merge into one range.
    if (lifetime.bytes > 0)
      occupancy.take(lifetime, address,
                     fitBlock(address + lifetime.bytes, 1, blockBytes));
    placements[index] = {address / blockBytes, address % blockBytes};
  }
  return placements;
}

} // namespace mlir::pumice::kernel
