#include "Ports.h"

#include "TensorStorage.h"
#include "Transfer.h"

#include <algorithm>

using namespace pumice;

Result<Ports> Ports::allocate(const LoadedProgram &loaded,
                              const PortSizes &sizes) {
  Ports ports;
  ports.inputs.host = ports.inputs.device = regionsOf(sizes.inputs);
  ports.outputs.host = ports.outputs.device = regionsOf(sizes.outputs);
  PUMICE_ASSIGN(ports.deviceMemory,
                loaded.allocate({ports.inputs.device, ports.outputs.device}));
  PUMICE_ASSIGN(ports.hostMemory,
                Arena::allocate(*loaded.context, MemoryUse::Staging,
                                {ports.inputs.host, ports.outputs.host}));
  return ports;
}

void Traffic::clear() {
  before.clear();
  after.clear();
  tensors.clear();
  deliveries.clear();
}

Result<Region> Traffic::hold(const Context &context,
                             const DeviceTensor &tensor) {
  if (tensor.storage().context.get() != &context)
    return fail(ErrorCode::InvalidArgument,
                "the tensor belongs to another device");
  tensors.push_back(tensor);
  return *tensor.storage().region;
}

Result<> Traffic::addInput(const Context &context, const Ports &ports,
                           size_t index, const Input &input) {
  Region from;
  if (const auto *view = std::get_if<TensorView>(&input)) {
    from = ports.inputs.host[index].slice(0, view->data.size());
    copyBytes(context, view->data, from.host().data());
  } else {
    PUMICE_ASSIGN(from, hold(context, std::get<DeviceTensor>(input)));
  }
  before.push_back({from, ports.inputs.device[index]});
  return {};
}

Result<> Traffic::addOutput(const Context &context, const Ports &ports,
                            size_t index, const TensorType &type,
                            const Output &output) {
  Region from = ports.outputs.device[index].slice(0, type.bytes);
  if (const auto *room = std::get_if<std::span<std::byte>>(&output)) {
    if (room->size() < type.bytes)
      return fail(ErrorCode::InvalidArgument,
                  printType(type.element, type.shape), " takes ", type.bytes,
                  " bytes, and there is room for ", room->size());
    Region staged = ports.outputs.host[index].slice(0, type.bytes);
    after.push_back({from, staged});
    deliveries.emplace_back(index, room->data());
  } else if (const auto *tensor = std::get_if<DeviceTensor>(&output)) {
    TensorType found = tensor->type();
    if (found.element != type.element ||
        !std::ranges::equal(found.shape, type.shape))
      return fail(ErrorCode::InvalidArgument, "expected ",
                  printType(type.element, type.shape), ", found ",
                  printType(found.element, found.shape));
    if (std::ranges::count(after, *tensor->storage().region, &Copy::to) != 0)
      return fail(ErrorCode::InvalidArgument,
                  "the tensor is an earlier output too");
    PUMICE_ASSIGN(Region to, hold(context, *tensor));
    after.push_back({from, to});
    deliveries.emplace_back(index, nullptr);
  }
  return {};
}

/// Whether `next` lies as far after `last` on both sides, and close behind it.
static bool continues(const Traffic::Copy &last, const Traffic::Copy &next) {
  constexpr uint64_t maxGap = 16 << 10;
  uint64_t distance = next.from.offset - last.from.offset;
  return last.from.buffer == next.from.buffer &&
         last.to.buffer == next.to.buffer &&
         next.to.offset - last.to.offset == distance &&
         distance - last.from.bytes <= maxGap;
}

void Traffic::encodeUploads(Encoder &encoder) const {
  for (size_t i = 0; i < before.size();) {
    Copy joined = before[i++];
    for (; i < before.size() && !usesTensors() && continues(joined, before[i]);
         ++i)
      joined.from.bytes =
          before[i].from.offset + before[i].from.bytes - joined.from.offset;
    encoder.copy(joined.from, joined.to);
  }
}

void Traffic::shrinkOutputs(std::span<const TensorType> types) {
  for (size_t i = 0; i < after.size(); ++i)
    after[i].from.bytes = types[deliveries[i].first].bytes;
}

void Traffic::deliver(const Context &context) const {
  for (size_t i = 0; i < after.size(); ++i)
    if (std::byte *to = deliveries[i].second)
      copyBytes(context, after[i].to.host().first(after[i].from.bytes), to);
}
