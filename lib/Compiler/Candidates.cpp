#include "Candidates.h"

#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Dialect/Pumice/IR/NodeNames.h"
#include "pumice/Schedule/Key.h"
#include "pumice/Schedule/Selection.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace mlir::pumice {

namespace json = llvm::json;

/// More than any GPU's cache holds. A large model reads its weights from
/// memory, so a timed kernel cycles through copies of them to do the same.
constexpr int64_t kBeyondCacheBytes = 100 << 20;
constexpr int64_t kMaxCopies = 16;
/// The best-ranked schedules tend to be nearly alike, so half of the candidates
/// are sampled from a ranking this many times as long as their number.
constexpr unsigned kSpread = 12;

template <typename T>
static std::string toText(T &&printable) {
  return llvm::formatv("{0}", printable);
}

static int64_t countWeightBytes(KernelOp kernel, const Dims &dims) {
  int64_t bytes = 0;
  for (Value input : llvm::make_filter_range(kernel.getInputs(), isAtRest))
    bytes += dims.getMaxBytes(input.getType());
  return bytes;
}

static SmallVector<Candidate> pickCandidates(KernelOp kernel,
                                             const Target &target,
                                             StringRef prefer, size_t count) {
  SmallVector<Candidate> ranked =
      rankSchedules(kernel, target, {prefer}, count * kSpread);
  if (ranked.size() <= count)
    return ranked;
  size_t best = (count + 1) / 2, rest = count - best;
  SmallVector<Candidate> picked(ArrayRef(ranked).take_front(best));
  for (size_t i = 0; i < rest; ++i)
    picked.push_back(ranked[best + i * (ranked.size() - best) / rest]);
  return picked;
}

/// A function that runs `kernel` on `copies` sets of weights.
static std::string isolate(KernelOp kernel, Attribute schedule, int64_t copies,
                           json::Array &weights) {
  ImplicitLocOpBuilder b(UnknownLoc::get(kernel.getContext()),
                         kernel.getContext());
  OwningOpRef<func::FuncOp> function =
      func::FuncOp::create(b, "candidate", b.getFunctionType({}, {}));
  Block *body = function->addEntryBlock();
  b.setInsertionPointToEnd(body);
  SmallVector<Value> results;
  IRMapping operands;
  DenseSet<Value> overwritten;
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    if (OpOperand *input = kernel.getOverwritten(result))
      overwritten.insert(input->get());
  // Only a state may be written in place.
  DenseMap<Value, StringAttr> states;
  for (int64_t copy = 0; copy < copies; ++copy) {
    for (Value input : kernel.getInputs()) {
      auto type = cast<RankedTensorType>(input.getType());
      if (isAtRest(input)) {
        std::string name = "w" + std::to_string(weights.size());
        weights.push_back(
            json::Object{{"name", name},
                         {"type", toText(type.getElementType())},
                         {"shape", json::Array(type.getShape())}});
        operands.map(input, WeightOp::create(b, type, name).getResult());
      } else if (overwritten.contains(input)) {
        Value state = body->addArgument(type, b.getLoc());
        states.try_emplace(
            state, b.getStringAttr(Twine(states.size()) + toText(type)));
        operands.map(input, state);
      } else if (copy == 0) {
        operands.map(input, body->addArgument(type, b.getLoc()));
      }
    }
    // A fresh mapping, or the copies would share their block arguments.
    IRMapping own = operands;
    auto clone = cast<KernelOp>(b.clone(*kernel, own));
    clone.setScheduleAttr(schedule);
    for (OpResult result : clone.getResults()) {
      results.push_back(result);
      if (OpOperand *input = clone.getOverwritten(result.getResultNumber()))
        states.try_emplace(result, states.lookup(input->get()));
    }
  }
  // Add an input for each dimension, from whose shape it gets its value.
  Dims dims(kernel);
  for (unsigned i = 0; i < dims.getAll().size(); ++i)
    body->addArgument(getTensorType({b.getAffineSymbolExpr(i)}, b.getF32Type()),
                      b.getLoc());
  func::ReturnOp::create(b, results);
  function->setType(b.getFunctionType(body->getArgumentTypes(),
                                      ValueRange(results).getTypes()));

  for (auto [number, argument] : llvm::enumerate(body->getArguments()))
    if (StringAttr name = states.lookup(argument))
      function->setArgAttr(number, PumiceDialect::kStateAttr, name);
  for (auto [number, result] : llvm::enumerate(results))
    if (StringAttr name = states.lookup(result))
      function->setResultAttr(number, PumiceDialect::kStateAttr, name);

  std::string text;
  llvm::raw_string_ostream stream(text);
  function->print(stream, OpPrintingFlags().assumeVerified().useLocalScope());
  return text;
}

std::string describeCandidates(ModuleOp model, StringRef prefer,
                               unsigned count) {
  model.getContext()->loadDialect<kernel::KernelDialect, scf::SCFDialect>();
  Target target = getTarget(model);
  Dims dims(model);
  llvm::MapVector<std::string, SmallVector<KernelOp>, llvm::StringMap<unsigned>>
      distinct;
  int64_t modelBytes = 0;
  for (Block *body : getRunBodies(model)) {
    for (auto kernel : body->getOps<KernelOp>()) {
      modelBytes += countWeightBytes(kernel, dims);
      if (!kernel.getScheduleAttr())
        distinct[getKernelKey(kernel)].push_back(kernel);
    }
  }

  json::Array kernels;
  for (auto &[key, same] : distinct) {
    json::Array nodes, weights, schedules;
    for (KernelOp kernel : same)
      for (StringRef name : getNodeNames(kernel.getLoc()))
        nodes.push_back(json::isUTF8(name) ? name.str() : json::fixUTF8(name));
    SmallVector<Candidate> candidates =
        pickCandidates(same.front(), target, prefer, count);
    for (auto [schedule, cycles] : candidates)
      schedules.push_back(
          json::Object{{"schedule", toText(schedule)}, {"cycles", cycles}});
    int64_t bytes = countWeightBytes(same.front(), dims);
    int64_t copies = modelBytes >= kBeyondCacheBytes &&
                             bytes * kMaxCopies >= kBeyondCacheBytes
                         ? llvm::divideCeilSigned(kBeyondCacheBytes, bytes)
                         : 1;
    std::string function =
        isolate(same.front(), candidates.front().schedule, copies, weights);
    kernels.push_back(json::Object{{"signature", key},
                                   {"nodes", std::move(nodes)},
                                   {"dispatches", same.size()},
                                   {"function", function},
                                   {"copies", copies},
                                   {"weights", std::move(weights)},
                                   {"candidates", std::move(schedules)}});
  }

  NamedAttrList attributes;
  for (StringRef name :
       {kTargetAttr, PumiceDialect::kDimsAttr, PumiceDialect::kPrecisionAttr,
        PumiceDialect::kOverflowLimitAttr})
    if (Attribute value = model->getAttr(name))
      attributes.set(name, value);
  return llvm::formatv(
      "{0:1}\n",
      json::Value(json::Object{
          {"target", target.name},
          {"attributes", toText(attributes.getDictionary(model.getContext()))},
          {"kernels", std::move(kernels)}}));
}

} // namespace mlir::pumice
