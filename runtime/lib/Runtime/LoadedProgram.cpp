#include "LoadedProgram.h"

#include "Transfer.h"
#include "pumice/Format/Verifier.h"

#include <algorithm>
#include <cstring>

using namespace pumice;

Result<> pumice::checkStatus(Bytes parameters) {
  uint32_t status = 0;
  std::memcpy(&status, parameters.data(), sizeof(status));
  if (status != 0)
    return fail(ErrorCode::Execution,
                "a kernel found an index out of range in its data (status ",
                status, ")");
  return {};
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
static Result<> runOnce(const LoadedProgram &loaded,
                        std::span<const format::PlanT *const> plans,
                        Bindings bindings) {
  const Context &context = *loaded.context;
  bindings.parameters = {parameterBytes(*loaded.header)};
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
    encoder.fullBarrier();
    for (size_t i = 0; i < plans.size(); ++i) {
      bindings.arena = arenas[i];
      loaded.pipelines.encode(encoder, *plans[i], bindings);
    }
  }));
  if (loaded.options.poison)
    PUMICE_TRY(guards.check(context));
  PUMICE_ASSIGN(auto contents, download(context, {&bindings.parameters, 1}));
  return checkStatus(contents.front());
}

static Result<> runCheck(const LoadedProgram &loaded,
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
  PUMICE_ASSIGN(Uploader uploader, Uploader::create(context, memory.bytes()));
  for (size_t i = 0; i < inputs.size(); ++i)
    PUMICE_TRY(uploader.write(bytesOf(check.inputs[i]), inputs[i]));
  PUMICE_TRY(uploader.flush());

  const format::PlanT *plan = check.plan.get();
  PUMICE_TRY(
      runOnce(loaded, {&plan, 1}, {.inputs = inputs, .outputs = outputs}));
  PUMICE_ASSIGN(auto answers, download(context, outputs));
  for (size_t i = 0; i < answers.size(); ++i) {
    if (loaded.options.failChecks && !answers[i].empty())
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
  uint64_t total = 0;
  for (uint32_t index : chosen) {
    weights[index].bytes = file.header().weights[index]->bytes;
    total += weights[index].bytes;
    groups.push_back(weights.subspan(index, 1));
  }
  PUMICE_ASSIGN(Arena arena, loaded.allocate(groups));
  PUMICE_ASSIGN(Uploader uploader, Uploader::create(*loaded.context, total));
  for (uint32_t index : chosen) {
    Region rest = weights[index];
    PUMICE_TRY(file.readWeight(index, [&](Bytes piece) {
      Region to = rest;
      rest = rest.slice(piece.size(), rest.bytes - piece.size());
      return uploader.write(piece, to);
    }));
  }
  PUMICE_TRY(uploader.flush());
  return arena;
}

static Result<> runInit(const LoadedProgram &loaded, const ModuleFile &file) {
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
  return {};
}

Result<std::shared_ptr<const LoadedProgram>>
LoadedProgram::load(std::shared_ptr<const Context> sharedContext,
                    const ModuleFile &file, size_t index,
                    const ModuleOptions &options) {
  const Context &context = *sharedContext;
  auto loaded = std::make_shared<LoadedProgram>(LoadedProgram{
      std::move(sharedContext), file.shareHeader(), index, options});
  const format::ProgramT &program = loaded->program();
  PUMICE_ASSIGN(loaded->pipelines, Pipelines::build(context, program, options));
  for (const auto &check : program.checks)
    PUMICE_TRY(within(runCheck(*loaded, *check), "check '", check->name, "'"));

  loaded->weights.resize(file.header().weights.size());
  loaded->constants = regionsOf(program.constants);
  PUMICE_ASSIGN(loaded->memory,
                uploadWeights(*loaded, file, findResidentWeights(program),
                              loaded->weights, loaded->constants));
  if (options.poison) {
    loaded->constantGuards.surround(loaded->constants, "constant");
    PUMICE_TRY(loaded->constantGuards.write(context));
  }
  PUMICE_TRY(runInit(*loaded, file));
  if (options.poison)
    PUMICE_TRY(within(loaded->constantGuards.check(context), "init"));
  return loaded;
}
