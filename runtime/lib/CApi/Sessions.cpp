#include "Boundary.h"

using namespace pumice;
using namespace pumice::capi;

struct PumiceSession {
  Session session;
  /// A call's arguments. They keep their capacity, so that runs allocate none.
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::string overflow;
};

static Result<Input> readInput(const PumiceInput &input) {
  if (input.tensor && input.data)
    return fail(ErrorCode::InvalidArgument, "it has both data and a tensor");
  if (input.tensor)
    return input.tensor->tensor;
  PUMICE_REQUIRE(input.data, input.bytes);
  PUMICE_ASSIGN(TensorType type, readType(input.type));
  return TensorView{type.element,
                    type.shape,
                    {static_cast<const std::byte *>(input.data), input.bytes}};
}

static Result<Output> readOutput(const PumiceOutput &output) {
  if (output.tensor && output.data)
    return fail(ErrorCode::InvalidArgument, "it has both data and a tensor");
  if (output.tensor)
    return output.tensor->tensor;
  PUMICE_REQUIRE(output.data, output.capacity);
  if (!output.data)
    return std::monostate();
  return std::span(static_cast<std::byte *>(output.data), output.capacity);
}

static Result<PumiceRun> readRun(PumiceSession *session,
                                 const PumiceRun *given) {
  PUMICE_REQUIRE(session);
  PUMICE_TRY(require(given, "run"));
  PUMICE_ASSIGN(PumiceRun run, readSized(given));
  PUMICE_REQUIRE(run.inputs, run.input_count);
  PUMICE_REQUIRE(run.outputs, run.output_count);
  for (size_t i = 0; i < run.input_count; ++i) {
    PUMICE_ASSIGN(session->inputs.emplace_back(),
                  within(readInput(run.inputs[i]), "input ", i));
  }
  for (size_t i = 0; i < run.output_count; ++i) {
    PUMICE_ASSIGN(session->outputs.emplace_back(),
                  within(readOutput(run.outputs[i]), "output ", i));
  }
  return run;
}

/// Calls `use` with the run, while the session holds its arguments.
template <typename Use>
static PumiceStatus withRun(PumiceSession *session, const PumiceRun *run,
                            const Use &use) {
  PumiceStatus status =
      guard([&] { return readRun(session, run).and_then(use); });
  if (session) {
    session->inputs.clear();
    session->outputs.clear();
  }
  return status;
}

PumiceStatus pumice_session_create(const PumiceModule *module,
                                   PumiceSession **session) {
  return create(session, [&]() -> Result<Session> {
    PUMICE_REQUIRE(module);
    return Session::create(module->module);
  });
}

PumiceStatus pumice_session_output_type(PumiceSession *session,
                                        const PumiceRun *given, size_t index,
                                        PumiceType *type) {
  return withRun(session, given, [&](const PumiceRun &run) -> Result<> {
    PUMICE_REQUIRE(type);
    PUMICE_ASSIGN(std::span types,
                  session->session.outputTypes(run.entry, session->inputs));
    PUMICE_TRY(checkIndex("output", index, types.size()));
    *type = writeType(types[index].element, types[index].shape);
    return {};
  });
}

PumiceStatus pumice_session_run(PumiceSession *session,
                                const PumiceRun *given) {
  return withRun(session, given, [&](const PumiceRun &run) {
    std::function<bool()> cancelled;
    if (run.cancelled)
      cancelled = [&run] { return run.cancelled(run.user) != 0; };
    return session->session.run(run.entry, session->inputs, session->outputs,
                                cancelled);
  });
}

PumiceStatus pumice_session_result_type(PumiceSession *session, size_t entry,
                                        size_t index, PumiceType *type) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(session);
    PUMICE_REQUIRE(type);
    PUMICE_ASSIGN(std::span types, session->session.resultTypes(entry));
    PUMICE_TRY(checkIndex("output", index, types.size()));
    *type = writeType(types[index].element, types[index].shape);
    return {};
  });
}

PumiceStatus pumice_session_start(PumiceSession *session,
                                  const PumiceRun *given) {
  return withRun(session, given, [&](const PumiceRun &run) -> Result<> {
    if (run.cancelled)
      return fail(ErrorCode::InvalidArgument,
                  "a started run cannot be cancelled; call pumice_session_run "
                  "on another thread");
    return session->session.start(run.entry, session->inputs, session->outputs);
  });
}

int32_t pumice_session_is_done(const PumiceSession *session) {
  return !session || session->session.isDone();
}

PumiceStatus pumice_session_wait(PumiceSession *session) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(session);
    return session->session.wait();
  });
}

const char *pumice_session_overflow(PumiceSession *session) {
  if (!session || session->session.overflows().empty())
    return nullptr;
  PumiceStatus status = guard([&]() -> Result<> {
    session->overflow = session->session.describeOverflow();
    return {};
  });
  return status == PUMICE_OK ? session->overflow.c_str() : "f16 overflow";
}

PumiceStatus pumice_session_reset(PumiceSession *session) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(session);
    return session->session.reset();
  });
}

void pumice_session_release(PumiceSession *session) { delete session; }
