#include "Control.h"

#include "pumice/Format/Verifier.h"

#include <algorithm>
#include <cstring>

using namespace pumice;

/// No kernel leaves this status, so it shows that a run did not finish.
static constexpr uint32_t noStatus = ~uint32_t{0};

Result<Control> Control::create(const LoadedProgram &loaded) {
  Control control;
  control.loaded = &loaded;
  control.device.bytes = control.host.bytes = control.receipt.bytes =
      parameterBytes(*loaded.header, loaded.program());
  control.answer.bytes = sizeof(int32_t);
  PUMICE_ASSIGN(control.deviceMemory, loaded.allocate({{&control.device, 1}}));
  PUMICE_ASSIGN(
      control.hostMemory,
      Arena::allocate(
          *loaded.context, MemoryUse::Staging,
          {{&control.host, 1}, {&control.receipt, 1}, {&control.answer, 1}}));
  std::ranges::fill(control.host.host(), std::byte{0});
  std::ranges::fill(control.receipt.host(), std::byte{0});
  return control;
}

bool Control::write(std::span<const uint32_t> dimensions) {
  std::span<std::byte> sizes =
      host.host().subspan(sizeof(uint32_t), dimensions.size_bytes());
  bool needsUpload =
      !isCurrent || !std::ranges::equal(std::as_bytes(dimensions), sizes);
  isCurrent = false;
  overflows.clear();
  std::ranges::copy(std::as_bytes(dimensions), sizes.begin());
  std::ranges::copy(bytesOfValue(noStatus), receipt.host().begin());
  std::ranges::fill(answer.host(), std::byte{0});
  return needsUpload;
}

Result<> Control::check(const format::PlanT *plan) {
  // After a device is lost, a wait may still report success.
  if (std::ranges::equal(receipt.host().first(sizeof(noStatus)),
                         bytesOfValue(noStatus)))
    return loaded->context->queue->reportLost();
  PUMICE_TRY(checkStatus(receipt.host(), {&plan, 1}));
  overflows = loaded->overflowsInInit;
  isCurrent = !loaded->findOverflows(receipt.host(), overflows);
  return {};
}

void Control::encodeQuestion(Encoder &encoder, const Region &condition) const {
  encoder.downloadBarrier();
  encoder.copy(condition, answer);
  encodeDownload(encoder);
  encoder.readbackBarrier();
}

Result<int32_t> Control::readAnswer(const format::PlanT *plan) {
  PUMICE_TRY(check(plan));
  // The rest of the run may still set the status, or never finish.
  isCurrent = false;
  std::ranges::copy(bytesOfValue(noStatus), receipt.host().begin());
  int32_t value = 0;
  std::memcpy(&value, answer.host().data(), sizeof(value));
  std::ranges::fill(answer.host(), std::byte{0});
  return value;
}
