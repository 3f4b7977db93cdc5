#include "EntryRunner.h"

using namespace pumice;

EntryRunner::EntryRunner(const LoadedProgram &loaded,
                         const SessionMemory &shared, const Ports &ports,
                         size_t entry)
    : loaded(loaded), shared(shared), ports(ports),
      signature(*loaded.header->entry_points[entry]),
      dimensions(loaded.header->dimensions.size()),
      replays(loaded, control, entry) {
  for (size_t i = 0; i < signature.outputs.size(); ++i) {
    outputShapes.emplace_back(signature.outputs[i]->shape.size());
    stagedOutputs.emplace_back(ports.outputs.host[i].host());
  }
  outputTypes.resize(outputShapes.size());
  results.resize(outputShapes.size());
}

Result<std::unique_ptr<EntryRunner>>
EntryRunner::create(const LoadedProgram &loaded, SessionMemory &shared,
                    size_t entry) {
  PUMICE_ASSIGN(PortSizes sizes, measurePorts(*loaded.header, entry));
  if (!shared.ports.contains(sizes)) {
    PUMICE_ASSIGN(shared.ports[sizes],
                  within(Ports::allocate(loaded, sizes), "inputs and outputs"));
  }
  auto runner =
      std::make_unique<EntryRunner>(loaded, shared, shared.ports[sizes], entry);
  PUMICE_ASSIGN(runner->control, Control::create(loaded));
  runner->bindings = {.weights = loaded.weights,
                      .constants = loaded.constants,
                      .arena = shared.blocks,
                      .inputs = runner->ports.inputs.device,
                      .outputs = runner->ports.outputs.device,
                      .states = shared.states,
                      .parameters = runner->control.parameters(),
                      .trips = loaded.trips,
                      .dimensions = runner->dimensions};
  return runner;
}

Result<std::span<const TensorType>>
EntryRunner::measure(std::span<const Input> inputs) {
  inputTypes.clear();
  for (const Input &input : inputs) {
    const auto *view = std::get_if<TensorView>(&input);
    inputTypes.push_back(view ? view->tensorType()
                              : std::get<DeviceTensor>(input).type());
  }
  PUMICE_TRY(bindDimensions(*loaded.header, signature, inputTypes, dimensions));
  PUMICE_TRY(measureOutputs(findRanges()));
  return outputTypes;
}

void EntryRunner::forgetMeasured() {
  for (const auto &marker : plan().markers)
    if (marker->flow == format::Flow::Measure)
      dimensions[marker->dimension] =
          loaded.header->dimensions[marker->dimension]->max;
}

std::vector<Range> EntryRunner::findRanges() const {
  std::vector<Range> ranges;
  for (const auto &marker : plan().markers) {
    if (marker->flow != format::Flow::Measure)
      continue;
    for (size_t i = ranges.size(); i < dimensions.size(); ++i)
      ranges.push_back({dimensions[i], dimensions[i], 1});
    const format::DimensionT &measured =
        *loaded.header->dimensions[marker->dimension];
    ranges[marker->dimension] = {measured.min, measured.max, measured.step};
  }
  return ranges;
}

Result<> EntryRunner::measureOutputs(Ranges ranges) {
  for (size_t i = 0; i < outputTypes.size(); ++i) {
    const format::TensorT &output = *signature.outputs[i];
    uint64_t bytes = elementBytes(output.element_type);
    for (size_t axis = 0; axis < output.shape.size(); ++axis) {
      int64_t size = evaluateSize(output.shape[axis]->terms, dimensions);
      if (!ranges.empty()) {
        PUMICE_ASSIGN(Interval bounds,
                      boundSize(output.shape[axis]->terms, ranges));
        size = bounds.max;
      }
      if (size < 0)
        return fail(ErrorCode::InvalidArgument,
                    "the inputs are too small: axis ", axis, " of output '",
                    output.name, "' would have size ", size);
      outputShapes[i][axis] = size;
      bytes *= size;
    }
    outputTypes[i] = {output.element_type, outputShapes[i], bytes};
  }
  return {};
}

Result<> EntryRunner::takeMeasured(size_t index, int32_t value) {
  const format::DimensionT &dimension = *loaded.header->dimensions[index];
  int64_t min = dimension.min, max = dimension.max;
  if (value < min || value > max || (value - min) % dimension.step != 0) {
    excess = {index, value};
    return fail(ErrorCode::Execution, "the model computed ", value,
                " for the dimension '", dimension.name,
                "', which was compiled for ", min, "..", max, ':',
                dimension.step,
                value < 0 ? "" : "; compile with bounds that hold it");
  }
  dimensions[index] = value;
  return {};
}

Result<> EntryRunner::route(std::span<const Input> inputs,
                            std::span<const Output> outputs) {
  PUMICE_TRY(measure(inputs));
  if (outputs.size() != outputTypes.size())
    return fail(ErrorCode::InvalidArgument, "entry point '", signature.name,
                "' gives ", outputTypes.size(), " outputs, not ",
                outputs.size());
  const Context &context = *loaded.context;
  for (size_t i = 0; i < outputs.size(); ++i)
    PUMICE_TRY(
        within(traffic.addOutput(context, ports, i, outputTypes[i], outputs[i]),
               "output '", signature.outputs[i]->name, "'"));
  for (size_t i = 0; i < inputs.size(); ++i)
    PUMICE_TRY(within(traffic.addInput(context, ports, i, inputs[i]), "input '",
                      signature.inputs[i]->name, "'"));
  return {};
}

Result<> EntryRunner::recordCopies(bool uploadsControl) {
  if (replay->hasCopies && uploadsControl == replay->uploadsControl &&
      traffic.before == replay->before && traffic.after == replay->after)
    return {};
  replay->hasCopies = false;
  Recording &recording = replay->recording;
  PUMICE_TRY(recording.record(Replay::CopiesIn, [&](Encoder &encoder) {
    // With `poison`, memory is filled already, and filling would erase guards.
    bool fills = loaded.options.poisonOutputs && !loaded.options.poison;
    // Filling would erase the inputs that a repeated run leaves in the ports.
    fills &= traffic.before.size() == signature.inputs.size();
    if (fills) {
      encoder.fill(ports.deviceMemory, 0xff);
      encoder.fill(shared.scratch, 0xff);
    }
    // An application's own commands may be using a buffer that it lent.
    bool waits = fills || traffic.usesTensors();
    if (waits)
      encoder.deviceBarrier();
    if (uploadsControl)
      control.encodeUpload(encoder);
    traffic.encodeUploads(encoder);
    bool uploads = uploadsControl || !traffic.before.empty();
    if (uploads)
      encoder.uploadBarrier();
    replay->startsEmpty = !waits && !uploads;
  }));
  PUMICE_TRY(recording.record(Replay::CopiesOut, [this](Encoder &encoder) {
    encoder.downloadBarrier();
    for (const auto &[from, to] : traffic.after)
      encoder.copy(from, to);
    control.encodeDownload(encoder);
    // Other work may use a device tensor without waiting for this run.
    if (traffic.usesTensors())
      encoder.fullBarrier();
    else
      encoder.readbackBarrier();
  }));
  replay->before = traffic.before;
  replay->after = traffic.after;
  replay->uploadsControl = uploadsControl;
  // Never replay copies of device tensors: their buffers may be gone by then.
  replay->hasCopies = !traffic.usesTensors();
  return {};
}

Result<> EntryRunner::writeGuards() {
  guards = {};
  for (size_t i = 0; i < outputTypes.size(); ++i)
    guards.surround(ports.outputs.device[i].slice(0, outputTypes[i].bytes),
                    concat("output '", signature.outputs[i]->name, "'"));
  for (size_t i = 0; i < plan().arena_blocks.size(); ++i)
    guards.surround(shared.blocks[i].slice(0, plan().arena_blocks[i]),
                    concat("arena block ", i));
  guards.surround(shared.states, "state");

  PUMICE_TRY(poison(*loaded.context, ports.deviceMemory));
  PUMICE_TRY(poison(*loaded.context, shared.scratch));
  return guards.write(*loaded.context);
}

Result<> EntryRunner::shrinkOutputs() {
  PUMICE_TRY(measureOutputs({}));
  traffic.shrinkOutputs(outputTypes);
  return recordCopies(replay->uploadsControl);
}

Result<> EntryRunner::checkCancelled(const std::function<bool()> &cancelled,
                                     size_t submitted) {
  if (!cancelled)
    return {};
  // Leave one submission running, so that the device is never idle.
  PUMICE_TRY(replay->recording.waitForAllButLast());
  if (!cancelled())
    return {};
  std::string total = replay->plan->markers.empty()
                          ? concat(" of its ", replay->segments.size())
                          : "";
  return fail(ErrorCode::Cancelled, "the run was cancelled after ", submitted,
              total, " submissions");
}

Result<> EntryRunner::submitParts(const std::function<bool()> &cancelled) {
  decisions.clear();
  excess.reset();
  bool hasMeasured = false;
  for (size_t index = 0, submitted = 0;; ++submitted) {
    PUMICE_TRY(checkCancelled(cancelled, submitted));
    // The copies travel with the run's first and last submissions.
    const Segment &segment = replay->segments[index];
    if (segment.isLast() && hasMeasured)
      PUMICE_TRY(shrinkOutputs());
    size_t parts[] = {Replay::CopiesIn, Replay::FirstSegment + index,
                      Replay::CopiesOut};
    PUMICE_TRY(replay->recording.submit(
        std::span(parts)
            .first(segment.isLast() ? 3 : 2)
            .subspan(submitted == 0 && !replay->startsEmpty ? 0 : 1)));
    if (segment.isLast())
      return {};
    int32_t decision = 0;
    if (segment.isDecided()) {
      PUMICE_TRY(replay->recording.wait());
      PUMICE_ASSIGN(decision, control.readAnswer(replay->plan));
      decisions.push_back(decision);
      const format::MarkerT &marker =
          *replay->plan->markers[segment.last.index];
      if (marker.flow == format::Flow::Measure) {
        PUMICE_TRY(takeMeasured(marker.dimension, decision));
        hasMeasured = true;
      }
    }
    PUMICE_ASSIGN(index, replays.follow(*replay, index, decision, bindings));
  }
}

Result<> EntryRunner::submit(const std::function<bool()> &cancelled) {
  forgetMeasured();
  PUMICE_ASSIGN(replay, replays.find(bindings));
  PUMICE_TRY(recordCopies(control.write(dimensions)));
  Result<> submitted = submitParts(cancelled);
  if (!submitted)
    std::ignore = replay->recording.wait();
  return submitted;
}

Result<> EntryRunner::start(std::span<const Input> inputs,
                            std::span<const Output> outputs,
                            const std::function<bool()> &cancelled) {
  traffic.clear();
  Result<> started = route(inputs, outputs);
  if (started && loaded.options.poison)
    started = writeGuards();
  if (started)
    started = submit(cancelled);
  if (!started)
    traffic.clear();
  return started;
}

Result<> EntryRunner::collect() {
  PUMICE_TRY(replay->recording.wait());
  // Check guards first: a stray write may be the cause of a bad status.
  if (loaded.options.poison) {
    PUMICE_TRY(guards.check(*loaded.context));
    PUMICE_TRY(loaded.constantGuards.check(*loaded.context));
  }
  PUMICE_TRY(control.check(replay->plan));
  traffic.deliver(*loaded.context);
  finishedOnce = true;
  return {};
}

Result<> EntryRunner::finish() {
  Result<> result = collect();
  traffic.clear();
  return result;
}

Result<std::span<const TensorView>>
EntryRunner::run(std::span<const TensorView> inputs) {
  hostInputs.assign(inputs.begin(), inputs.end());
  PUMICE_TRY(start(hostInputs, stagedOutputs));
  PUMICE_TRY(finish());
  for (size_t i = 0; i < results.size(); ++i) {
    const auto &[element, shape, bytes] = outputTypes[i];
    results[i] = {element, shape, ports.outputs.host[i].host().first(bytes)};
  }
  return results;
}

Result<> EntryRunner::repeat() {
  PUMICE_TRY(submit({}));
  return finish();
}
