#include "EntryRunner.h"

#include "pumice/Format/Size.h"
#include "pumice/Format/Verifier.h"

#include <algorithm>
#include <cstring>

using namespace pumice;

static void write(const Region &region, uint64_t offset, Bytes bytes) {
  if (!bytes.empty())
    std::memcpy(region.host().data() + offset, bytes.data(), bytes.size());
}

template <typename T>
static Bytes bytesOf(const T &value) {
  return std::as_bytes(std::span(&value, 1));
}

EntryRunner::EntryRunner(const LoadedProgram &loaded,
                         const SessionMemory &shared, size_t entry)
    : loaded(loaded), plan(*loaded.program().entry_plans[entry]),
      shared(shared), signature(*loaded.header->entry_points[entry]),
      dimensions(loaded.header->dimensions.size()),
      recordedDimensions(dimensions) {
  for (const auto &output : signature.outputs)
    outputShapes.emplace_back(output->shape.size());
  results.resize(outputShapes.size());
}

/// Entry points never run at once, so those of the same sizes share buffers.
static Result<const Ports *> findPorts(const LoadedProgram &loaded,
                                       SessionMemory &shared,
                                       const format::EntryPointT &signature) {
  std::array<std::vector<uint64_t>, 2> sizes;
  auto &[inputBytes, outputBytes] = sizes;
  for (auto [tensors, bytes] : {std::pair(&signature.inputs, &inputBytes),
                                std::pair(&signature.outputs, &outputBytes)}) {
    for (const auto &tensor : *tensors) {
      PUMICE_ASSIGN(bytes->emplace_back(),
                    boundBytes(*tensor, loaded.header->dimensions));
    }
  }
  if (auto found = shared.ports.find(sizes); found != shared.ports.end())
    return &found->second;

  Ports ports;
  ports.inputs.host = ports.inputs.device = regionsOf(inputBytes);
  ports.outputs.host = ports.outputs.device = regionsOf(outputBytes);
  PUMICE_ASSIGN(ports.deviceMemory,
                loaded.allocate({ports.inputs.device, ports.outputs.device}));
  PUMICE_ASSIGN(ports.hostMemory,
                Arena::allocate(*loaded.context, MemoryUse::Staging,
                                {ports.inputs.host, ports.outputs.host}));
  return &shared.ports.emplace(sizes, std::move(ports)).first->second;
}

Result<std::unique_ptr<EntryRunner>>
EntryRunner::create(const LoadedProgram &loaded, SessionMemory &shared,
                    size_t entry) {
  auto runner = std::make_unique<EntryRunner>(loaded, shared, entry);
  PUMICE_ASSIGN(const Ports *ports,
                findPorts(loaded, shared, runner->signature));
  PUMICE_TRY(runner->allocate(*ports));
  PUMICE_ASSIGN(runner->recording,
                Recording::create(*loaded.context, PartCount));
  PUMICE_TRY(runner->recording.record(Compute, [&](Encoder &encoder) {
    encoder.fullBarrier();
    loaded.pipelines.encode(encoder, runner->plan, runner->bindings);
    encoder.fullBarrier();
  }));
  return runner;
}

Result<> EntryRunner::allocate(const Ports &room) {
  const format::ModuleT &module = *loaded.header;
  ports = &room;
  inputs = room.inputs;
  outputs = room.outputs;
  bool allStatic = std::ranges::all_of(
      plan.dispatches, [](const auto &each) { return hasStaticGrid(*each); });
  uint64_t gridBytes =
      allStatic ? 0
                : plan.dispatches.size() * sizeof(VkDispatchIndirectCommand);
  receipt.bytes = parameterBytes(module) + sizeof(runNumber);
  control.bytes = hostControl.bytes = receipt.bytes + gridBytes;

  PUMICE_ASSIGN(deviceMemory, loaded.allocate({{&control, 1}}));
  PUMICE_ASSIGN(hostMemory,
                Arena::allocate(*loaded.context, MemoryUse::Staging,
                                {{&hostControl, 1}, {&receipt, 1}}));
  std::ranges::fill(hostControl.host(), std::byte{0});
  std::ranges::fill(receipt.host(), std::byte{0});
  bindings = {.weights = loaded.weights,
              .constants = loaded.constants,
              .arena = shared.blocks,
              .inputs = inputs.device,
              .outputs = outputs.device,
              .states = shared.states,
              .parameters = control,
              .grids = control.slice(receipt.bytes, gridBytes)};
  return {};
}

Result<> EntryRunner::resizeOutputs() {
  for (size_t i = 0; i < results.size(); ++i) {
    const format::TensorT &output = *signature.outputs[i];
    uint64_t bytes = elementBytes(output.element_type);
    for (size_t axis = 0; axis < output.shape.size(); ++axis) {
      int64_t size = evaluateSize(*output.shape[axis], dimensions);
      if (size < 0)
        return fail(ErrorCode::InvalidArgument,
                    "the inputs are too small: axis ", axis, " of output '",
                    output.name, "' would have size ", size);
      outputShapes[i][axis] = size;
      bytes *= size;
    }
    outputs.device[i].bytes = outputs.host[i].bytes = bytes;
    results[i] = {output.element_type, outputShapes[i], outputs.host[i].host()};
  }
  return {};
}

Result<> EntryRunner::writeGrids() {
  const auto &limits = loaded.context->physical.info.reported.maxWorkgroups;
  for (size_t i = 0; i < plan.dispatches.size(); ++i) {
    const format::DispatchT &dispatch = *plan.dispatches[i];
    if (hasStaticGrid(dispatch))
      continue;
    std::array<uint32_t, 3> grid{};
    for (size_t axis = 0; axis < grid.size(); ++axis) {
      int64_t count = evaluateSize(*dispatch.grid[axis], dimensions);
      if (count < 0 || count > limits[axis])
        return fail(ErrorCode::InvalidArgument, "at these sizes, dispatch ", i,
                    " would have ", count, " workgroups on axis ", axis,
                    "; the device allows 0 to ", limits[axis]);
      grid[axis] = count;
    }
    write(hostControl, receipt.bytes + i * sizeof(grid), bytesOf(grid));
  }
  return {};
}

Result<> EntryRunner::resize() {
  copiesRecorded = false;
  PUMICE_TRY(resizeOutputs());
  PUMICE_TRY(writeGrids());
  write(hostControl, sizeof(uint32_t), std::as_bytes(std::span(dimensions)));

  PUMICE_TRY(recording.record(Upload, [this](Encoder &encoder) {
    // Full poisoning has done this already, and then written its guards.
    if (loaded.options.poisonOutputs && !loaded.options.poison) {
      encoder.fill(ports->deviceMemory, 0xff);
      encoder.fill(shared.scratch, 0xff);
      encoder.fullBarrier();
    }
    encoder.copy(hostControl, control);
    for (size_t i = 0; i < inputs.host.size(); ++i)
      encoder.copy(inputs.host[i], inputs.device[i]);
  }));
  PUMICE_TRY(recording.record(Download, [this](Encoder &encoder) {
    for (size_t i = 0; i < outputs.host.size(); ++i)
      encoder.copy(outputs.device[i], outputs.host[i]);
    encoder.copy(control.slice(0, receipt.bytes), receipt);
    encoder.fullBarrier();
  }));
  recordedDimensions = dimensions;
  copiesRecorded = true;
  return {};
}

Result<> EntryRunner::execute() {
  uint64_t numberOffset = receipt.bytes - sizeof(runNumber);
  write(hostControl, numberOffset, bytesOf(++runNumber));
  PUMICE_TRY(recording.execute());
  // After a device is lost, a wait may still report success.
  if (!std::ranges::equal(receipt.host().subspan(numberOffset),
                          bytesOf(runNumber)))
    return fail(ErrorCode::DeviceLost,
                "the device did not finish the run; open the device again");
  return checkStatus(receipt.host());
}

Result<> EntryRunner::executeGuarded() {
  const Context &context = *loaded.context;
  Guards guards;
  for (size_t i = 0; i < outputs.device.size(); ++i)
    guards.surround(outputs.device[i],
                    concat("output '", signature.outputs[i]->name, "'"));
  for (size_t i = 0; i < plan.arena_blocks.size(); ++i)
    guards.surround(shared.blocks[i].slice(0, plan.arena_blocks[i]),
                    concat("arena block ", i));
  guards.surround(shared.states, "state");

  PUMICE_TRY(poison(context, ports->deviceMemory));
  PUMICE_TRY(poison(context, shared.scratch));
  PUMICE_TRY(guards.write(context));
  Result<> result = execute();
  // A stray write explains more than the status that it may have caused.
  PUMICE_TRY(guards.check(context));
  PUMICE_TRY(loaded.constantGuards.check(context));
  return result;
}

Result<std::span<const TensorView>>
EntryRunner::run(std::span<const TensorView> given) {
  PUMICE_TRY(bindDimensions(*loaded.header, signature, given, dimensions));
  for (size_t i = 0; i < given.size(); ++i) {
    inputs.host[i].bytes = given[i].data.size();
    write(inputs.host[i], 0, given[i].data);
  }
  if (!copiesRecorded || dimensions != recordedDimensions)
    PUMICE_TRY(resize());
  PUMICE_TRY(loaded.options.poison ? executeGuarded() : execute());
  return results;
}
