#include "LoadedProgram.h"

#include "Stopwatch.h"
#include "Transfer.h"
#include "pumice/Format/Verifier.h"

#include <algorithm>
#include <cstring>
#include <future>

using namespace pumice;

/// The nodes of the dispatches that can write the status, unless they are many.
static std::string listSuspects(std::span<const format::PlanT *const> plans) {
  std::set<std::string> nodes;
  for (const format::PlanT *plan : plans)
    for (const auto &dispatch : plan->dispatches)
      for (const format::Buffer &argument : dispatch->arguments)
        if (argument.space() == format::Space::Parameters &&
            argument.written() && argument.offset() == 0)
          nodes.insert(dispatch->nodes.begin(), dispatch->nodes.end());
  std::string list;
  for (const std::string &node : nodes)
    list += concat(list.empty() ? ", at or near '" : " or '", node, "'");
  return nodes.size() <= 8 ? list : "";
}

Result<> pumice::checkStatus(Bytes parameters,
                             std::span<const format::PlanT *const> plans) {
  uint32_t status = 0;
  std::memcpy(&status, parameters.data(), sizeof(status));
  if (status != 0)
    return fail(ErrorCode::Execution,
                "a gather or scatter met an index out of range (status ",
                status, ")", listSuspects(plans),
                "; check the indices in the inputs, such as token ids and "
                "positions");
  return {};
}

bool LoadedProgram::findOverflows(Bytes parameters, Overflows &found) const {
  const auto &flags = program().overflow_flags;
  Bytes words = parameters.last(flags.size() * sizeof(uint32_t));
  size_t before = found.size();
  for (size_t i = 0; i < flags.size(); ++i) {
    uint32_t word = 0;
    std::memcpy(&word, &words[i * sizeof(word)], sizeof(word));
    if (word != 0)
      found.push_back(flags[i].get());
  }
  return found.size() > before;
}

Result<Arena> LoadedProgram::allocate(const Arena::Groups &groups) const {
  PUMICE_ASSIGN(Arena arena,
                Arena::allocate(*context, MemoryUse::Kernels, groups,
                                options.poison ? guardBytes : 0));
  if (options.poison)
    PUMICE_TRY(poison(*context, arena));
  return arena;
}

/// Runs independent plans once, giving each an arena, and all of them a
/// parameter block.
static Result<> runOnce(LoadedProgram &loaded,
                        std::span<const format::PlanT *const> plans,
                        Bindings bindings) {
  const Context &context = *loaded.context;
  bindings.parameters = {parameterBytes(*loaded.header, loaded.program())};
  PUMICE_ASSIGN(Arena parameters, loaded.allocate({{&bindings.parameters, 1}}));
  std::vector<std::vector<Region>> arenas;
  for (const format::PlanT *plan : plans)
    arenas.push_back(regionsOf(plan->arena_blocks));
  PUMICE_ASSIGN(Arena scratch,
                loaded.allocate(Arena::Groups(arenas.begin(), arenas.end())));

  Guards guards;
  if (loaded.options.poison) {
    for (const std::vector<Region> &blocks : arenas)
      guards.surround(blocks, "arena block");
    guards.surround(bindings.outputs, "output");
    PUMICE_TRY(guards.write(context));
  }
  PUMICE_TRY(executeOnce(context, [&](Encoder &encoder) {
    encoder.fill(parameters, 0);
    encoder.deviceBarrier();
    for (size_t i = 0; i < plans.size(); ++i) {
      bindings.arena = arenas[i];
      loaded.pipelines.encode(encoder, *plans[i], bindings);
    }
  }));
  if (loaded.options.poison)
    PUMICE_TRY(guards.check(context));
  PUMICE_ASSIGN(auto contents, readRegions(context, {&bindings.parameters, 1}));
  loaded.findOverflows(contents.front(), loaded.overflowsInInit);
  return checkStatus(contents.front(), plans);
}

static Result<> runCheck(LoadedProgram &loaded,
                         const format::KnownAnswerCheckT &check) {
  const Context &context = *loaded.context;
  auto bytesOf = [](const auto &vector) {
    return std::as_bytes(std::span(vector->data));
  };
  std::vector<Region> inputs, outputs;
  for (const auto &input : check.inputs)
    inputs.push_back({input->data.size()});
  for (const auto &output : check.outputs)
    outputs.push_back({output->data.size()});
  PUMICE_ASSIGN(Arena memory, loaded.allocate({inputs, outputs}));
  // Memory left by an earlier check could hold the right answer.
  PUMICE_TRY(poison(context, memory));
  std::vector<Upload> uploads(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    uploads[i] = {bytesOf(check.inputs[i]), inputs[i]};
  PUMICE_TRY(upload(context, uploads));

  const format::PlanT *plan = check.plan.get();
  PUMICE_TRY(
      runOnce(loaded, {&plan, 1}, {.inputs = inputs, .outputs = outputs}));
  PUMICE_ASSIGN(auto answers, readRegions(context, outputs));
  for (size_t i = 0; i < answers.size(); ++i) {
    if (loaded.options.failChecks && !answers[i].empty() &&
        !check.name.starts_with(plainMatrixCheck))
      answers[i].front() ^= std::byte{1};
    if (!std::ranges::equal(answers[i], bytesOf(check.outputs[i])))
      return fail(ErrorCode::Unsupported, "the device gave the wrong answer");
  }
  return {};
}

/// Places `others` and the chosen weights in one arena, and uploads the
/// weights.
static Result<Arena> uploadWeights(const LoadedProgram &loaded,
                                   const ModuleFile &file,
                                   const std::set<uint32_t> &chosen,
                                   std::span<Region> weights,
                                   std::span<Region> others = {}) {
  Arena::Groups groups = {others};
  for (uint32_t index : chosen) {
    weights[index].bytes = file.header().weights[index]->bytes;
    groups.push_back(weights.subspan(index, 1));
  }
  PUMICE_ASSIGN(Arena arena, loaded.allocate(groups));
  std::vector<Upload> uploads;
  uploads.reserve(chosen.size());
  for (uint32_t index : chosen)
    uploads.push_back({file.weight(index), weights[index]});
  PUMICE_TRY(upload(*loaded.context, uploads));
  return arena;
}

static Result<> placeWeights(LoadedProgram &loaded, const ModuleFile &file) {
  const Context &context = *loaded.context;
  loaded.weights.resize(file.header().weights.size());
  loaded.constants = regionsOf(loaded.program().constants);
  PUMICE_ASSIGN(loaded.memory,
                uploadWeights(loaded, file,
                              findResidentWeights(loaded.program()),
                              loaded.weights, loaded.constants));
  if (loaded.options.poison) {
    loaded.constantGuards.surround(loaded.constants, "constant");
    PUMICE_TRY(loaded.constantGuards.write(context));
  }
  for (const InitBatch &batch : batchInitPlans(file.header(), loaded.program(),
                                               loaded.options.initBatchBytes)) {
    std::vector<Region> weights = loaded.weights;
    PUMICE_ASSIGN(Arena temporary,
                  uploadWeights(loaded, file, batch.weights, weights));
    PUMICE_TRY(
        within(runOnce(loaded, batch.plans,
                       {.weights = weights, .constants = loaded.constants}),
               "init"));
  }
  return within(loaded.constantGuards.check(context), "init");
}

static Result<> placeTripNumbers(LoadedProgram &loaded) {
  constexpr size_t stride = tripBytes / sizeof(uint32_t);
  size_t count = findMostTrips(*loaded.header, loaded.program());
  if (count == 0)
    return {};
  std::vector<uint32_t> table(count * stride);
  for (size_t trip = 0; trip < count; ++trip)
    table[trip * stride] = trip;
  loaded.trips.bytes = count * tripBytes;
  PUMICE_ASSIGN(loaded.tripMemory, loaded.allocate({{&loaded.trips, 1}}));
  Upload numbers{std::as_bytes(std::span(table)), loaded.trips};
  return upload(*loaded.context, {&numbers, 1});
}

static Result<> verifyWeights(Workers &workers, const ModuleFile &file,
                              const format::ProgramT &program) {
  std::set<uint32_t> used = findUsedWeights(program);
  std::vector<uint32_t> order(used.begin(), used.end());
  std::vector<Result<>> results(order.size());
  workers.forEach(order.size(),
                  [&](size_t i) { results[i] = file.verifyWeight(order[i]); });
  for (const Result<> &result : results)
    PUMICE_TRY(Result<>(result));
  return {};
}

Result<std::shared_ptr<const LoadedProgram>>
LoadedProgram::load(LoadedProgram unloaded, const ModuleFile &file) {
  auto loaded = std::make_shared<LoadedProgram>(std::move(unloaded));
  const format::ProgramT &program = loaded->program();
  PUMICE_TRY(checkCapabilities(program));
  // This also brings the file into memory while the driver is busy.
  std::future<Result<>> verified = std::async(std::launch::async, [&] {
    return verifyWeights(*loaded->context->workers, file, program);
  });

  Stopwatch stopwatch;
  auto runChecks = [&]() -> Result<> {
    Stopwatch own;
    for (const auto &check : program.checks)
      PUMICE_TRY(
          within(runCheck(*loaded, *check), "check '", check->name, "'"));
    loaded->times.checkSeconds = own.seconds();
    return {};
  };
  PUMICE_TRY(loaded->pipelines.build(*loaded->context, program, loaded->options,
                                     runChecks));
  loaded->times.pipelinesWereCached = loaded->pipelines.wereCached;
  loaded->times.pipelineSeconds = stopwatch.lap() - loaded->times.checkSeconds;

  // Check again, since the file may have changed while pipelines were built.
  PUMICE_TRY(file.verifyUnchanged());
  PUMICE_TRY(file.verifyAttached());
  Result<> placed = placeWeights(*loaded, file);
  // Report a corrupt weight first: it may be why init failed.
  PUMICE_TRY(verified.get());
  PUMICE_TRY(placed);
  PUMICE_TRY(placeTripNumbers(*loaded));
  loaded->times.weightSeconds = stopwatch.lap();
  return loaded;
}
