#include "Program.h"

#include "Requirements.h"
#include "Signature.h"
#include "pumice/Dialect/Kernel/Transforms/Plan.h"
#include "pumice/Dialect/Kernel/Transforms/Structure.h"
#include "pumice/Dialect/Pumice/IR/NodeNames.h"
#include "pumice/Dialect/Pumice/IR/Remarks.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Target/SPIRV/Serialization.h"

namespace mlir::pumice {

using format::Space;
using kernel::DispatchOp;

namespace {

/// Kernels, weights and inits are encoded when a dispatch first uses them, so
/// the program holds nothing that does not run.
class ProgramEncoder {
public:
  ProgramEncoder(ModuleOp model, WeightTable &weights)
      : model(model), symbols(model), states(collectStates(model)),
        weights(weights), requirements(getTarget(model)) {}

  std::unique_ptr<format::ProgramT> encode();

private:
  struct Place {
    Space space;
    uint32_t index;
    uint64_t offset = 0;
  };
  /// What the steps of one body need to know of what is around it.
  struct Places {
    /// Where its arguments lie, and the tensors that own its results' memory.
    DenseMap<Value, Place> outside;
    /// The arena blocks before this are those of the bodies around it.
    uint32_t firstBlock = 0;
    /// How many loops and branches it is in.
    uint32_t depth = 0;
  };

  LogicalResult encodeCheck(func::FuncOp function, DictionaryAttr answers);
  LogicalResult encodeVariant(func::FuncOp function, StringRef entryPoint);
  Places placeSignature(func::FuncOp function);
  LogicalResult encodePlan(Block &body, const Places &places,
                           format::PlanT &plan);
  LogicalResult encodePlan(func::FuncOp function, format::PlanT &plan) {
    return encodePlan(function.front(), placeSignature(function), plan);
  }
  /// Both give the most bytes of the arena that are live at one time.
  FailureOr<int64_t> encodeBody(Block &body, const Places &places,
                                format::PlanT &plan);
  /// `inner.firstBlock` is the first arena block that the bodies may use.
  FailureOr<int64_t> encodeControl(ControlOpInterface op, const Places &places,
                                   Places inner, format::PlanT &plan);
  LogicalResult encodeDispatch(DispatchOp dispatch, const Places &places,
                               format::DispatchT &encoded);
  FailureOr<Place> getPlace(Value tensor, const Places &places);
  LogicalResult encodeCode(DispatchOp dispatch, Operation *code,
                           format::KernelT &encoded);
  FailureOr<uint32_t> getConstant(InitOp init);
  FailureOr<uint32_t> getKernel(DispatchOp dispatch, uint32_t numArguments);

  ModuleOp model;
  SymbolTable symbols;
  States states;
  WeightTable &weights;
  Requirements requirements;
  format::ProgramT program;
  kernel::StructureSet distinctInits;
  /// The index of each init among the constants, and of each kernel.
  DenseMap<Operation *, uint32_t> indices;
  DenseMap<StringRef, uint32_t> remarks;
  DenseMap<ArrayAttr, uint32_t> overflowFlags;
};

} // namespace

template <typename T>
static T &append(std::vector<std::unique_ptr<T>> &list) {
  return *list.emplace_back(std::make_unique<T>());
}

LogicalResult ProgramEncoder::encodeCode(DispatchOp dispatch, Operation *code,
                                         format::KernelT &encoded) {
  if (auto binary = dyn_cast_if_present<kernel::BinaryOp>(code)) {
    encoded.spirv.assign(binary.getWords().begin(), binary.getWords().end());
    encoded.schedule = "#pumice.custom";
    return requirements.addKernel(dispatch.getLoc(), binary,
                                  encoded.argument_count);
  }
  auto kernel = dyn_cast_if_present<spirv::ModuleOp>(code);
  auto launch =
      kernel
          ? kernel->getAttrOfType<kernel::LaunchAttr>(kernel::LaunchAttr::kName)
          : nullptr;
  if (!launch || !kernel.getVceTriple())
    return dispatch.emitOpError("needs ")
           << dispatch.getKernelAttr()
           << " to be a spirv.module with `requires` and `kernel.launch`";
  SmallVector<uint32_t> binary;
  if (failed(requirements.addKernel(dispatch.getLoc(), kernel, launch,
                                    encoded.argument_count)) ||
      failed(spirv::serialize(kernel, binary)))
    return failure();
  encoded.spirv.assign(binary.begin(), binary.end());
  encoded.subgroup_size = launch.getSubgroupSize();
  encodePeaks(kernel, encoded);
  return success();
}

FailureOr<uint32_t> ProgramEncoder::getKernel(DispatchOp dispatch,
                                              uint32_t numArguments) {
  Operation *kernel = symbols.lookup(dispatch.getKernel());
  if (auto known = indices.find(kernel); known != indices.end())
    return known->second;
  format::KernelT &encoded = append(program.kernels);
  encoded.name = dispatch.getKernel();
  encoded.argument_count = numArguments;
  if (failed(encodeCode(dispatch, kernel, encoded)))
    return failure();
  if (Attribute schedule = dispatch.getScheduleAttr())
    llvm::raw_string_ostream(encoded.schedule) << schedule;
  return indices[kernel] = program.kernels.size() - 1;
}

FailureOr<uint32_t> ProgramEncoder::getConstant(InitOp init) {
  if (auto known = indices.find(init); known != indices.end())
    return known->second;
  auto [first, isNew] =
      indices.try_emplace(distinctInits.insert(init), program.constants.size());
  uint32_t index = first->second;
  indices[init] = index;
  if (isNew) {
    program.constants.push_back(Dims(init).getMaxBytes(init.getType()));
    Value result = kernel::getOwner(init.getBody()->back().getOperand(0));
    if (failed(encodePlan(*init.getBody(),
                          {{{result, {Space::Constant, index}}}},
                          append(program.init))))
      return failure();
  }
  return index;
}

FailureOr<ProgramEncoder::Place>
ProgramEncoder::getPlace(Value tensor, const Places &places) {
  if (auto found = places.outside.find(kernel::getOwner(tensor));
      found != places.outside.end())
    return found->second;
  if (std::optional<kernel::Placement> place = kernel::getPlacement(tensor))
    return Place{Space::Arena,
                 places.firstBlock + static_cast<uint32_t>(place->block),
                 static_cast<uint64_t>(place->offset)};

  Operation *op = tensor.getDefiningOp();
  FailureOr<uint32_t> index;
  if (auto init = dyn_cast<InitOp>(op))
    index = getConstant(init);
  else if (auto weight = dyn_cast<WeightOp>(op))
    index = weights.add(weight);
  else
    index = weights.add(cast<arith::ConstantOp>(op));
  if (failed(index))
    return failure();
  return Place{isa<InitOp>(op) ? Space::Constant : Space::Weight, *index};
}

LogicalResult ProgramEncoder::encodeDispatch(DispatchOp dispatch,
                                             const Places &places,
                                             format::DispatchT &encoded) {
  Location loc = dispatch.getLoc();
  Dims dims(dispatch);
  for (Value tensor :
       llvm::concat<Value>(dispatch.getInputs(), dispatch.getResults())) {
    int64_t bytes = dims.getMaxBytes(tensor.getType());
    FailureOr<Place> place = getPlace(tensor, places);
    if (failed(place) || failed(requirements.addBuffer(loc, bytes)))
      return failure();
    encoded.arguments.emplace_back(place->space,
                                   tensor.getDefiningOp() == dispatch,
                                   place->index, place->offset, bytes);
  }
  if (dispatch.getParameters())
    encoded.arguments.emplace_back(
        Space::Parameters, dispatch.getSetsStatus(), 0, 0,
        sizeof(uint32_t) * (1 + dims.getAll().size()));

  if (auto nodes = dispatch->getAttrOfType<ArrayAttr>(
          PumiceDialect::kOverflowNodesAttr)) {
    auto [flag, isNew] = overflowFlags.try_emplace(nodes, overflowFlags.size());
    if (isNew)
      llvm::append_range(append(program.overflow_flags).nodes,
                         llvm::map_range(nodes.getAsRange<StringAttr>(),
                                         std::mem_fn(&StringAttr::str)));
    encoded.arguments.emplace_back(
        Space::Parameters, /*written=*/true, 0,
        sizeof(uint32_t) * (1 + dims.getAll().size() + flag->second),
        sizeof(uint32_t));
  }
  for (auto [axis, size] : llvm::enumerate(dispatch.getGrid().getSizes())) {
    if (failed(requirements.addWorkgroups(loc, axis, dims.getMax(size))))
      return failure();
    encoded.grid.push_back(encodeSize(size));
  }

  FailureOr<uint32_t> kernel = getKernel(dispatch, encoded.arguments.size());
  if (failed(kernel))
    return failure();
  encoded.kernel = *kernel;
  encoded.barrier = dispatch.getBarrier();
  encoded.flops = dispatch.getFlops();
  encoded.untouched_bytes = dispatch.getUntouchedBytes();
  for (StringRef name : getNodeNames(loc))
    encoded.nodes.emplace_back(name);
  // Those of the kernels that run once at load would only take room.
  if (dispatch->getParentOfType<InitOp>())
    return success();
  for (StringRef text : getRemarks(loc)) {
    auto [entry, isNew] = remarks.try_emplace(text, remarks.size());
    if (isNew)
      program.remarks.emplace_back(text);
    encoded.remarks.push_back(entry->second);
  }
  return success();
}

ProgramEncoder::Places ProgramEncoder::placeSignature(func::FuncOp function) {
  Places places;
  uint32_t inputs = 0, outputs = 0;
  for (Value argument : function.getArguments()) {
    StringAttr state = getStateName(argument);
    places.outside[argument] =
        state
            ? Place{Space::State,
                    static_cast<uint32_t>(states.find(state) - states.begin())}
            : Place{Space::Input, inputs++};
  }
  for (auto [number, result] :
       llvm::enumerate(function.front().back().getOperands()))
    if (!function.getResultAttr(number, PumiceDialect::kStateAttr))
      places.outside[kernel::getOwner(result)] = {Space::Output, outputs++};
  return places;
}

static format::MarkerT &mark(format::PlanT &plan, format::Flow flow) {
  format::MarkerT &marker = append(plan.markers);
  marker.flow = flow;
  marker.position = plan.dispatches.size();
  return marker;
}

FailureOr<int64_t> ProgramEncoder::encodeControl(ControlOpInterface op,
                                                 const Places &places,
                                                 Places inner,
                                                 format::PlanT &plan) {
  using format::Flow;
  Dims dims(op);
  auto rangeOf = [&](Value tensor) {
    auto [space, index, offset] = inner.outside.lookup(tensor);
    return format::Buffer(space, false, index, offset,
                          dims.getMaxBytes(tensor.getType()));
  };
  for (Region &body : op->getRegions()) {
    for (auto [argument, operand] :
         llvm::zip(body.getArguments(), op->getOperands())) {
      FailureOr<Place> place = getPlace(operand, places);
      if (failed(place))
        return failure();
      inner.outside[argument] = *place;
    }
  }

  auto counted = dyn_cast<ForOp>(*op);
  Block &first = op->getRegion(0).front();
  auto measure = dyn_cast<MeasureOp>(*op);
  format::MarkerT &start = mark(plan, counted         ? Flow::For
                                      : measure       ? Flow::Measure
                                      : isa<IfOp>(op) ? Flow::If
                                                      : Flow::While);
  start.dimension = measure ? measure.getDimension() : 0;
  if (counted) {
    start.trips = encodeSize(counted.getTrips());
    inner.outside[counted.getTrip()] = {Space::Trip, places.depth};
  } else {
    start.condition =
        std::make_unique<format::Buffer>(rangeOf(first.getArgument(0)));
  }

  // A branch writes straight into the op's results. A loop's body needs a
  // second buffer for each carried tensor that it does not update in place.
  int64_t swapped = 0, peak = 0;
  for (Region &body : op->getRegions()) {
    for (auto [i, yielded] :
         llvm::enumerate(body.front().back().getOperands())) {
      Value owner = kernel::getOwner(yielded);
      if (i >= op.getNumCarried()) {
        inner.outside[owner] = *getPlace(op->getResult(i), places);
      } else if (owner != body.getArgument(i)) {
        inner.outside[owner] = {Space::Arena, inner.firstBlock++};
        start.swaps.insert(start.swaps.end(),
                           {rangeOf(body.getArgument(i)), rangeOf(owner)});
        swapped += dims.getMaxBytes(owner.getType());
      }
    }
    if (body.getRegionNumber() > 0)
      mark(plan, Flow::Else);
    FailureOr<int64_t> bytes = encodeBody(body.front(), inner, plan);
    if (failed(bytes))
      return failure();
    peak = std::max(peak, *bytes);
  }
  mark(plan, Flow::End);
  return swapped + peak;
}

FailureOr<int64_t> ProgramEncoder::encodeBody(Block &body, const Places &places,
                                              format::PlanT &plan) {
  SmallVector<Operation *> steps = kernel::getSteps(body);
  int64_t blocks = 0, nestedPeak = 0;
  for (Operation *step : steps)
    for (Value result : step->getResults())
      if (std::optional<kernel::Placement> place = kernel::getPlacement(result))
        blocks = std::max(blocks, place->block + 1);
  Places inner;
  inner.firstBlock = places.firstBlock + blocks;
  inner.depth = places.depth + 1;
  for (Operation *step : steps) {
    if (auto dispatch = dyn_cast<DispatchOp>(step)) {
      if (failed(encodeDispatch(dispatch, places, append(plan.dispatches))))
        return failure();
      continue;
    }
    FailureOr<int64_t> bytes =
        encodeControl(cast<ControlOpInterface>(step), places, inner, plan);
    if (failed(bytes))
      return failure();
    nestedPeak = std::max(nestedPeak, *bytes);
  }
  return kernel::getPeakBytes(kernel::getUses(body), steps.size()) + nestedPeak;
}

LogicalResult ProgramEncoder::encodePlan(Block &body, const Places &places,
                                         format::PlanT &plan) {
  FailureOr<int64_t> peak = encodeBody(body, places, plan);
  if (failed(peak))
    return failure();
  plan.peak_live_bytes = *peak;
  for (const auto &dispatch : plan.dispatches) {
    for (const format::Buffer &buffer : dispatch->arguments) {
      if (buffer.space() != Space::Arena)
        continue;
      if (buffer.index() >= plan.arena_blocks.size())
        plan.arena_blocks.resize(buffer.index() + 1);
      uint64_t &blockBytes = plan.arena_blocks[buffer.index()];
      blockBytes = std::max(blockBytes, buffer.offset() + buffer.bytes());
    }
  }
  return success();
}

/// Fails unless `values` is an array of dense elements with these types.
static LogicalResult
encodeValues(Attribute values, TypeRange types,
             std::vector<std::unique_ptr<format::BytesT>> &encoded) {
  auto array = dyn_cast_if_present<ArrayAttr>(values);
  if (!array || array.size() != types.size())
    return failure();
  for (auto [value, type] : llvm::zip_equal(array, types)) {
    std::vector<uint8_t> &data = append(encoded).data;
    auto collect = [&](::pumice::Bytes piece) {
      llvm::transform(piece, std::back_inserter(data),
                      std::to_integer<uint8_t>);
      return ::pumice::Result<>();
    };
    auto elements = dyn_cast<DenseElementsAttr>(value);
    if (!elements || elements.getType() != type ||
        !encodeElements(elements, collect))
      return failure();
  }
  return success();
}

LogicalResult ProgramEncoder::encodeCheck(func::FuncOp function,
                                          DictionaryAttr answers) {
  format::KnownAnswerCheckT &check = append(program.checks);
  check.name = function.getName();
  if (failed(encodeValues(answers.get("inputs"), function.getArgumentTypes(),
                          check.inputs)) ||
      failed(encodeValues(answers.get("outputs"), function.getResultTypes(),
                          check.outputs)))
    return function.emitError("expected pumice.check to have dense `inputs` "
                              "and `outputs` of the function's types");
  check.plan = std::make_unique<format::PlanT>();
  return encodePlan(function, *check.plan);
}

LogicalResult ProgramEncoder::encodeVariant(func::FuncOp function,
                                            StringRef entryPoint) {
  auto entryPoints = llvm::filter_to_vector(
      model.getOps<func::FuncOp>(),
      [](func::FuncOp other) { return other.isPublic(); });
  auto *entry =
      llvm::find(entryPoints, symbols.lookup<func::FuncOp>(entryPoint));
  if (entry == entryPoints.end())
    return function.emitError("expected to be a variant of an entry point");
  format::VariantT &variant = append(program.variants);
  variant.entry_point = entry - entryPoints.begin();
  Dims dims(function);
  for (DimAttr dim : dims.getAll())
    variant.bounds.push_back(dim.getMax());
  variant.plan = std::make_unique<format::PlanT>();
  return encodePlan(function, *variant.plan);
}

std::unique_ptr<format::ProgramT> ProgramEncoder::encode() {
  for (auto function : model.getOps<func::FuncOp>()) {
    if (function.isPublic() &&
        failed(encodePlan(function, append(program.entry_plans))))
      return nullptr;
    auto entryPoint =
        function->getAttrOfType<FlatSymbolRefAttr>(PumiceDialect::kVariantAttr);
    if (entryPoint && failed(encodeVariant(function, entryPoint.getValue())))
      return nullptr;
    auto answers =
        function->getAttrOfType<DictionaryAttr>(PumiceDialect::kCheckAttr);
    if (answers && failed(encodeCheck(function, answers)))
      return nullptr;
  }
  program.requirements = requirements.encode();
  if (Target target = getTarget(model); isGeneric(target)) {
    program.made_for_subgroup_size = target.subgroupSize;
    program.made_for_registers = target.registers;
  }
  return std::make_unique<format::ProgramT>(std::move(program));
}

std::unique_ptr<format::ProgramT> encodeProgram(ModuleOp model,
                                                WeightTable &weights) {
  return ProgramEncoder(model, weights).encode();
}

} // namespace mlir::pumice
