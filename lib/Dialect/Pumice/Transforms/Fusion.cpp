// Decides which ops share a kernel, in two steps: anchors grow epilogues, going
// forward; then each kernel takes in producers, going backward.

#include "Fusion.h"

#include "FusionRules.h"
#include "pumice/Dialect/Pumice/IR/Remarks.h"
#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::pumice {

/// Bounds the depth of ElementEmitter's recursion.
constexpr size_t kMaxOps = 1024;
constexpr size_t kMaxPositionalOps = 48;
/// The most places at which a kernel may compute one value. Each op that reads
/// its operand at two places doubles that number, so long chains are cut.
constexpr int64_t kMaxCopies = 256;

constexpr const char *kInMemory = "its result must lie in memory";

/// Why a kernel ends at a result of `body` itself.
static const char *explainResult(Block &body) {
  Operation *owner = body.getParentOp();
  if (isa<InitOp>(owner))
    return "its result is made once, when the module loads";
  return isa<func::FuncOp, MeasureOp>(owner)
             ? "its result is returned"
             : "its result leaves the body of a loop or a branch";
}

namespace {

/// How a kernel reaches a value.
struct Access {
  /// Identifies the index at which the value is read, by the last use that
  /// changed it; null for the kernel's own. Reads in one frame share their
  /// code.
  const void *frame = nullptr;
  /// Each element is read many times.
  bool repeated = false;
  /// Computing the value here would compute it twice.
  bool shared = false;
  size_t uses = 0;
  /// At how many places it is read, at most.
  int64_t copies = 1;
};

class Fuser {
public:
  Fuser(Block &body, size_t maxBuffers) : body(body), maxBuffers(maxBuffers) {
    for (auto [position, op] : llvm::enumerate(body))
      positions[&op] = position;
  }

  std::vector<FusionGroup> run() {
    for (auto norm : body.getOps<NormOp>())
      prologues.insert_range(findPrologue(norm));
    for (Operation &op : body.without_terminator()) {
      notePositional(&op);
      growEpilogues(&op);
    }
    for (FusionGroup &group : groups)
      findResults(group);
    for (auto product : body.getOps<MatmulOp>())
      inLoads.insert_range(findArithmeticInLoads(product, [&](Operation *op) {
        return members.contains(op) || prologues.contains(op);
      }));
    for (size_t anchored = groups.size(), i = 0; i < anchored; ++i)
      for (Value result : groups[i].results)
        producers[result] = i;
    llvm::for_each(body.back().getOperands(),
                   [&](Value value) { store(value, explainResult(body)); });
    for (size_t i = 0; i < groups.size(); ++i)
      takeProducers(i);
    return sortGroups();
  }

private:
  void notePositional(Operation *op) {
    size_t ops = 1;
    for (Value operand : op->getOperands())
      ops += isUniform(operand) || isTripNumber(operand)
                 ? 0
                 : positional.lookup_or(operand.getDefiningOp(),
                                        kMaxPositionalOps);
    if (ops <= kMaxPositionalOps &&
        (isa<FreeOpInterface>(op) || isa<ConcatOp>(op) ||
         op->hasTrait<OpTrait::Elementwise>()))
      positional[op] = ops;
  }

  void growEpilogues(Operation *op) {
    if (op->hasTrait<trait::Opaque>()) {
      lastAnchors[op] = groups.size() + 1;
      groups.push_back(
          {{op}, {llvm::from_range, op->getOperands()}, op->getResults(), {}});
      return;
    }
    bool isFollower = !prologues.contains(op);
    if (isFollower && op->hasTrait<trait::Anchor>()) {
      join(op, {groups.size(), op,
                isa<MatmulOp>(op) && hasWholeRuns(op->getResult(0))});
      lastAnchors[op] = groups.size();
      return;
    }
    size_t last = 0;
    for (Value operand : op->getOperands())
      last = std::max(last, lastAnchors.lookup(operand.getDefiningOp()));
    lastAnchors[op] = last;
    // Joining only the last anchor that the op depends on rules out cycles.
    if (isFollower && last > 0)
      if (std::optional<Member> member = fitIntoEpilogue(op, last - 1))
        join(op, *member);
  }

  std::optional<Member> fitIntoEpilogue(Operation *op, size_t group) {
    auto refuse = [&](const char *reason) {
      refusals[op] = reason;
      return std::nullopt;
    };
    std::optional<Member> fitted;
    for (OpOperand &use : op->getOpOperands()) {
      Operation *producer = use.get().getDefiningOp();
      if (lastAnchors.lookup(producer) <= group)
        continue;
      auto member = members.find(producer);
      if (member == members.end())
        return refuse("also needs a value that the epilogue cannot compute");
      std::optional<Member> next = follow(use, member->second);
      if (!next || (fitted && fitted->frame != next->frame))
        return refuse("reads other elements than the epilogue has at hand");
      fitted = next;
    }
    if (groups[group].ops.size() >= kMaxOps / 2)
      return refuse("would give it too many ops");
    if (countBuffers(groups[group], op) > maxBuffers)
      return refuse("would give it more buffers than the target can address");
    return fitted;
  }

  /// The inputs and results that `group` would have if it ended with `last`.
  size_t countBuffers(const FusionGroup &group, Operation *last) {
    llvm::SmallPtrSet<Operation *, 16> ops(llvm::from_range, group.ops);
    ops.insert(last);
    llvm::SmallPtrSet<Value, 16> buffers;
    for (Operation *op : ops) {
      for (Value operand : op->getOperands())
        if (!ops.contains(operand.getDefiningOp()) && !isUniform(operand))
          buffers.insert(operand);
      if (!llvm::all_of(op->getUsers(),
                        [&](Operation *user) { return ops.contains(user); }))
        buffers.insert(op->getResult(0));
    }
    return buffers.size() + kReservedBuffers;
  }

  void join(Operation *op, Member member) {
    groups.resize(std::max(groups.size(), member.group + 1));
    groups[member.group].ops.push_back(op);
    members[op] = member;
  }

  void findResults(FusionGroup &group) {
    if (group.ops.front()->hasTrait<trait::Opaque>())
      return;
    auto isInside = [&](Operation *op) {
      return llvm::is_contained(group.ops, op);
    };
    // Leave to the kernels that read it: a trailing view, what widens floats or
    // bytes, a cast of a value that is stored anyway, or a reduction's terms.
    SmallVector<Operation *> epilogue(llvm::drop_begin(group.ops));
    for (Operation *op : llvm::reverse(epilogue)) {
      bool isLast = llvm::none_of(op->getUsers(), [&](Operation *user) {
        return isInside(user) || user == &body.back() ||
               user->hasTrait<trait::Opaque>();
      });
      bool isFree = isa<FreeOpInterface>(op) &&
                    (isa<ViewOpInterface, RescaleOp, arith::ExtFOp>(op) ||
                     members[op].isOnlyCut || !op->getOperand(0).hasOneUse());
      if (isLast && (isFree || isTermOfReduction(op))) {
        llvm::erase(group.ops, op);
        members.erase(op);
      }
    }
    for (Operation *op : group.ops) {
      auto reader = llvm::find_if_not(op->getUsers(), isInside);
      if (!op->use_empty() && reader == op->user_end())
        continue;
      llvm::append_range(group.results, op->getResults());
      group.reasons.resize(group.results.size(),
                           op->use_empty() ? "nothing reads its result"
                                           : explainEnd(op, *reader));
    }
  }

  /// Why `reader` is not in the epilogue that `op` is in.
  std::string explainEnd(Operation *op, Operation *reader) {
    if (reader == &body.back())
      return explainResult(body);
    if (op->hasTrait<trait::Stored>())
      return kInMemory;
    const char *reason = refusals.lookup_or(
        reader, "costs nothing in the loads of the kernels that need it");
    if (prologues.contains(reader))
      reason = "runs in the prologue of the next product";
    else if (reader->hasTrait<trait::Anchor>() || isa<CustomOp>(reader))
      reason = "needs a kernel of its own";
    else if (lastAnchors[reader] > lastAnchors[op])
      reason = "also needs the result of a later kernel";
    return describeOp(reader) + " " + reason;
  }

  /// Makes `value` the result of a kernel, unless it is in memory already.
  void store(Value value, const char *reason) {
    if (!value.getDefiningOp() || isAtRest(value) ||
        !producers.try_emplace(value, groups.size()).second)
      return;
    groups.push_back({{value.getDefiningOp()}, {}, {value}, {reason}});
  }

  /// Whether `op` only redirects its reader to slices that lie in memory
  /// anyway: experts, pages of a cache, or the rows of a product.
  bool isIndirection(Operation *op, const Access &access) {
    auto gather = dyn_cast<GatherOp>(op);
    if (!gather || !gather.takesSlices() || gather.getType().getRank() < 2)
      return false;
    Value data = skipViewsAndCasts(gather.getData());
    Operation *source = data.getDefiningOp();
    bool isStored = !source || isAtRest(data) || members.contains(source) ||
                    source->hasTrait<trait::Stored>();
    return isChoiceOfMatrices(gather) || isa_and_present<MatmulOp>(source) ||
           (access.repeated && isStored);
  }

  /// Why a kernel that reads `value` cannot compute it; null if it can.
  const char *findObstacle(Value value, const Access &access) {
    Operation *op = value.getDefiningOp();
    if (!op || isAtRest(value) || members.contains(op) ||
        op->hasTrait<trait::Stored>())
      return kInMemory;
    if (isa<FreeOpInterface>(op))
      return nullptr;
    if (access.copies > kMaxCopies)
      return "its reader would compute it at too many places";
    if (prologues.contains(op) || inLoads.contains(op) ||
        isIndirection(op, access))
      return nullptr;
    if (access.repeated)
      return "a product or a window reads each of its elements many times";
    // Recompute index arithmetic and nested gathers, as resampling has them.
    bool isCheap = positional.contains(op) ||
                   (isa<GatherOp>(op) &&
                    llvm::all_of(op->getUsers(), llvm::IsaPred<GatherOp>));
    if (isCheap || (!access.shared && !producers.contains(value) &&
                    value.hasNUses(access.uses)))
      return nullptr;
    return "its readers would compute it more than once";
  }

  void takeProducers(size_t number) {
    if (Operation *op = groups[number].ops.front();
        op->hasTrait<trait::Opaque>()) {
      for (Value input : op->getOperands())
        store(input, isa<CustomOp>(op) ? "a custom shader reads it"
                                       : "a loop or a branch reads it");
      return;
    }
    // Latest first, so that all of a value's users are decided before it is.
    auto isLater = [&](Value a, Value b) { return getRank(a) > getRank(b); };
    std::map<Value, Access, decltype(isLater)> frontier(isLater);
    SmallVector<Operation *> ops = groups[number].ops;
    llvm::SmallPtrSet<Operation *, 16> own(llvm::from_range, ops);
    auto reachOperands = [&](Operation *op, Access from) {
      for (OpOperand &use : op->getOpOperands()) {
        if (own.contains(use.get().getDefiningOp()))
          continue;
        if (isSplat(use.get())) {
          ops.push_back(use.get().getDefiningOp());
          continue;
        }
        const void *frame = keepsIndex(use) ? from.frame : &use;
        Access &access =
            frontier.try_emplace(use.get(), Access{frame}).first->second;
        access.shared |= from.shared || access.frame != frame;
        access.repeated |=
            from.repeated || getReading(use) == Reading::Repeated;
        auto reader = dyn_cast<ReadingOpInterface>(op);
        int64_t copies = from.copies * (reader ? reader.countReads(use) : 1);
        access.copies = access.frame == frame ? std::max(access.copies, copies)
                                              : access.copies + copies;
        ++access.uses;
      }
    };
    for (Operation *op : llvm::to_vector(ops))
      reachOperands(op, {members.contains(op) ? members[op].frame : nullptr});

    SetVector<Value> inputs;
    size_t reserved = 0;
    while (!frontier.empty()) {
      auto [value, access] = *frontier.begin();
      frontier.erase(frontier.begin());
      Operation *op = value.getDefiningOp();
      auto isNew = [&](Value operand) {
        return !frontier.contains(operand) && !isSplat(operand);
      };
      size_t added = op ? llvm::count_if(op->getOperands(), isNew) : 0;
      reserved += isa_and_present<DecodeOp>(op) ? kReservedBuffers : 0;
      size_t buffers = groups[number].results.size() + inputs.size() +
                       frontier.size() + added + reserved;
      const char *obstacle = findObstacle(value, access);
      if (!obstacle && ops.size() >= kMaxOps)
        obstacle = "its reader has as many ops as a kernel may";
      if (!obstacle && added > 1 && buffers > maxBuffers)
        obstacle = "its reader has as many buffers as the target can address";
      if (obstacle) {
        inputs.insert(value);
        store(value, obstacle);
        continue;
      }
      ops.push_back(op);
      access.shared |=
          !value.hasNUses(access.uses) || producers.contains(value);
      reachOperands(op, access);
    }

    llvm::sort(ops, [&](Operation *a, Operation *b) {
      return positions[a] < positions[b];
    });
    ops.erase(llvm::unique(ops), ops.end());
    groups[number].ops = ops;
    groups[number].inputs.insert(inputs.rbegin(), inputs.rend());
  }

  /// A value's place in the block, arguments first.
  std::pair<size_t, unsigned> getRank(Value value) {
    if (auto argument = dyn_cast<BlockArgument>(value))
      return {0, argument.getArgNumber()};
    return {1 + positions[value.getDefiningOp()],
            cast<OpResult>(value).getResultNumber()};
  }

  /// Keeps the model's order where dependences allow.
  std::vector<FusionGroup> sortGroups() {
    auto stack = llvm::to_vector(llvm::seq(groups.size()));
    llvm::sort(stack, [&](size_t a, size_t b) {
      return getRank(groups[a].results.front()) >
             getRank(groups[b].results.front());
    });
    std::vector<FusionGroup> sorted;
    std::vector<bool> done(groups.size());
    while (!stack.empty()) {
      size_t next = stack.back(), depth = stack.size();
      if (!done[next])
        for (Value input : groups[next].inputs)
          if (auto producer = producers.find(input);
              producer != producers.end() && !done[producer->second])
            stack.push_back(producer->second);
      if (stack.size() > depth)
        continue;
      stack.pop_back();
      if (!done[next])
        sorted.push_back(groups[next]);
      done[next] = true;
    }
    return sorted;
  }

  /// Room for the scales and the like behind an encoded operand.
  static constexpr size_t kReservedBuffers = 2;

  Block &body;
  size_t maxBuffers;
  std::vector<FusionGroup> groups;
  DenseMap<Operation *, size_t> positions;
  /// One more than the last anchored group that an op depends on; 0 if none.
  DenseMap<Operation *, size_t> lastAnchors;
  DenseMap<Operation *, Member> members;
  /// Why an op could not join an epilogue.
  DenseMap<Operation *, const char *> refusals;
  /// Ops that a product repeats: before its loop, and in its loads.
  DenseSet<Operation *> prologues, inLoads;
  /// Ops that depend on their index alone, and how many ops each takes.
  DenseMap<Operation *, size_t> positional;
  /// The group that stores a value.
  DenseMap<Value, size_t> producers;
};

} // namespace

std::vector<FusionGroup> findFusionGroups(Block &body, size_t maxBuffers) {
  return Fuser(body, maxBuffers).run();
}

} // namespace mlir::pumice
