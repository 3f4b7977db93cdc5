#include "pumice/Runtime/Session.h"

#include "Timing.h"
#include "pumice/Format/Size.h"

using namespace pumice;

struct Session::Impl {
  /// Made on first use, so that an unused entry point costs no memory.
  Result<EntryRunner *> runnerFor(size_t entry);

  std::shared_ptr<const LoadedProgram> loaded;
  SessionMemory memory;
  std::vector<std::unique_ptr<EntryRunner>> runners;
};

Session::Session(std::unique_ptr<Impl> impl) : impl(std::move(impl)) {}
Session::Session(Session &&) noexcept = default;
Session &Session::operator=(Session &&) noexcept = default;
Session::~Session() = default;

/// Entry points never run at once, so each block is the largest that any needs.
static std::vector<Region> sharedBlocks(const format::ProgramT &program) {
  std::vector<Region> blocks;
  for (const auto &plan : program.entry_plans) {
    blocks.resize(std::max(blocks.size(), plan->arena_blocks.size()));
    for (size_t i = 0; i < plan->arena_blocks.size(); ++i)
      blocks[i].bytes = std::max(blocks[i].bytes, plan->arena_blocks[i]);
  }
  return blocks;
}

Result<Session> Session::create(const Module &module) {
  const format::ModuleT &header = module.header();
  Session session(std::make_unique<Impl>(Impl{module.loaded}));
  session.impl->runners.resize(header.entry_points.size());

  SessionMemory &memory = session.impl->memory;
  memory.blocks = sharedBlocks(module.program());
  for (const auto &state : header.states) {
    PUMICE_ASSIGN(memory.states.emplace_back().bytes,
                  boundBytes(*state, header.dimensions));
  }
  PUMICE_ASSIGN(memory.scratch,
                within(module.loaded->allocate({memory.blocks}), "arena"));
  PUMICE_ASSIGN(memory.state,
                within(module.loaded->allocate({memory.states}), "state"));
  PUMICE_TRY(session.reset());
  return session;
}

Result<EntryRunner *> Session::Impl::runnerFor(size_t entry) {
  if (entry >= runners.size())
    return fail(ErrorCode::InvalidArgument, "there is no entry point ", entry,
                "; the module has 0 to ", runners.size() - 1);
  if (!runners[entry]) {
    PUMICE_ASSIGN(runners[entry],
                  within(EntryRunner::create(*loaded, memory, entry),
                         "inputs and outputs"));
  }
  return runners[entry].get();
}

Result<std::span<const TensorView>>
Session::run(size_t entry, std::span<const TensorView> inputs) {
  PUMICE_ASSIGN(EntryRunner * runner, impl->runnerFor(entry));
  return runner->run(inputs);
}

Result<> Session::reset() {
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
