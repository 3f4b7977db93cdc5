#include "pumice/Runtime/Session.h"

#include "Timing.h"

#include <utility>

using namespace pumice;

struct Session::Impl {
  /// Made on first use, so that an unused entry point costs no memory.
  Result<EntryRunner *> runnerFor(size_t entry);
  Result<> checkIdle() const;

  std::shared_ptr<const LoadedProgram> loaded;
  SessionMemory memory;
  std::vector<std::unique_ptr<EntryRunner>> runners;
  EntryRunner *started = nullptr, *latest = nullptr;
};

Session::Session(std::unique_ptr<Impl> impl) : impl(std::move(impl)) {}
Session::Session(Session &&) noexcept = default;
Session &Session::operator=(Session &&) noexcept = default;
Session::~Session() = default;

Result<Session> Session::create(const Module &module) {
  const format::ModuleT &header = module.header();
  Session session(std::make_unique<Impl>(Impl{module.loaded}));
  session.impl->runners.resize(header.entry_points.size());

  SessionMemory &memory = session.impl->memory;
  memory.blocks = regionsOf(measureArena(module.program()));
  PUMICE_ASSIGN(memory.states, measureStates(header).map(regionsOf));
  PUMICE_ASSIGN(memory.scratch,
                within(module.loaded->allocate({memory.blocks}), "arena"));
  PUMICE_ASSIGN(memory.state,
                within(module.loaded->allocate({memory.states}), "state"));
  PUMICE_TRY(session.reset());
  return session;
}

Result<> Session::Impl::checkIdle() const {
  if (started)
    return fail(ErrorCode::InvalidArgument,
                "the session has started a run; wait for it first");
  return {};
}

Result<EntryRunner *> Session::Impl::runnerFor(size_t entry) {
  PUMICE_TRY(checkIdle());
  if (entry >= runners.size())
    return fail(ErrorCode::InvalidArgument, "there is no entry point ", entry,
                "; the module has 0 to ", runners.size() - 1);
  if (!runners[entry]) {
    PUMICE_ASSIGN(runners[entry], EntryRunner::create(*loaded, memory, entry));
  }
  return latest = runners[entry].get();
}

Result<std::span<const TensorView>>
Session::run(size_t entry, std::span<const TensorView> inputs) {
  PUMICE_ASSIGN(EntryRunner * runner, impl->runnerFor(entry));
  return runner->run(inputs);
}

Result<std::span<const TensorType>>
Session::outputTypes(size_t entry, std::span<const Input> inputs) {
  PUMICE_ASSIGN(EntryRunner * runner, impl->runnerFor(entry));
  return runner->measure(inputs);
}

Result<const format::PlanT *>
Session::planFor(size_t entry, std::span<const TensorView> inputs) {
  PUMICE_ASSIGN(EntryRunner * runner, impl->runnerFor(entry));
  PUMICE_TRY(runner->measure(std::vector<Input>(inputs.begin(), inputs.end())));
  return &runner->plan();
}

Result<> Session::run(size_t entry, std::span<const Input> inputs,
                      std::span<const Output> outputs,
                      const std::function<bool()> &cancelled) {
  PUMICE_ASSIGN(EntryRunner * runner, impl->runnerFor(entry));
  PUMICE_TRY(runner->start(inputs, outputs, cancelled));
  return runner->finish();
}

Result<> Session::start(size_t entry, std::span<const Input> inputs,
                        std::span<const Output> outputs) {
  PUMICE_ASSIGN(EntryRunner * runner, impl->runnerFor(entry));
  PUMICE_TRY(runner->start(inputs, outputs));
  impl->started = runner;
  return {};
}

bool Session::isDone() const {
  return !impl->started || impl->started->isDone();
}

Result<> Session::wait() {
  if (!impl->started)
    return {};
  return std::exchange(impl->started, nullptr)->finish();
}

std::span<const format::OverflowFlagT *const> Session::overflows() const {
  if (!impl->latest)
    return {};
  return impl->latest->overflows();
}

std::string Session::describeOverflow() const {
  if (overflows().empty())
    return "";
  const std::vector<std::string> &nodes = overflows().front()->nodes;
  std::string place = nodes.empty() ? "a node that has no name" : "";
  for (const std::string &node : nodes)
    place += concat(place.empty() ? "node '" : " or '", node, "'");
  return concat(
      "f16 overflow at ", place,
      ": a finite value became infinite, so the results may be wrong; "
      "compile with --calibration, --keep-f32 or --precision bf16");
}

Result<std::span<const TensorType>> Session::resultTypes(size_t entry) {
  PUMICE_ASSIGN(EntryRunner * runner, impl->runnerFor(entry));
  if (!runner->hasRun())
    return fail(ErrorCode::InvalidArgument, "the entry point has not run yet");
  return runner->resultTypes();
}

Result<std::optional<std::pair<size_t, int32_t>>>
Session::excess(size_t entry) {
  PUMICE_ASSIGN(EntryRunner * runner, impl->runnerFor(entry));
  return runner->excess;
}

Result<> Session::reset() {
  PUMICE_TRY(impl->checkIdle());
  if (impl->memory.states.empty())
    return {};
  return executeOnce(*impl->loaded->context, [&](Encoder &encoder) {
    encoder.fill(impl->memory.state, 0);
  });
}

Result<Benchmark> Session::benchmark(size_t entry,
                                     std::span<const TensorView> inputs,
                                     const TimingOptions &options) {
  PUMICE_ASSIGN(EntryRunner * runner, impl->runnerFor(entry));
  return benchmarkEntry(*runner, inputs, options);
}

Result<std::vector<double>> Session::profile(size_t entry,
                                             std::span<const TensorView> inputs,
                                             const TimingOptions &options) {
  PUMICE_ASSIGN(EntryRunner * runner, impl->runnerFor(entry));
  return profileEntry(*runner, inputs, options);
}
