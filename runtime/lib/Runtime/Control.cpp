#include "Control.h"

#include "Transfer.h"
#include "pumice/Format/Verifier.h"

#include <algorithm>

using namespace pumice;

Result<Control> Control::create(const LoadedProgram &loaded) {
  Control control;
  control.context = loaded.context.get();
  control.device.bytes = control.host.bytes = control.receipt.bytes =
      parameterBytes(*loaded.header) + sizeof(runNumber);
  PUMICE_ASSIGN(control.deviceMemory, loaded.allocate({{&control.device, 1}}));
  PUMICE_ASSIGN(control.hostMemory,
                Arena::allocate(*loaded.context, MemoryUse::Staging,
                                {{&control.host, 1}, {&control.receipt, 1}}));
  std::ranges::fill(control.host.host(), std::byte{0});
  std::ranges::fill(control.receipt.host(), std::byte{0});
  return control;
}

void Control::write(std::span<const uint32_t> dimensions) {
  copyBytes(std::as_bytes(dimensions), &host.host()[sizeof(uint32_t)]);
  copyBytes(bytesOfValue(++runNumber),
            host.host().last(sizeof(runNumber)).data());
}

Result<> Control::check(const format::PlanT *plan) const {
  // After a device is lost, a wait may still report success.
  if (!std::ranges::equal(receipt.host().last(sizeof(runNumber)),
                          bytesOfValue(runNumber)))
    return context->queue->reportLost();
  return checkStatus(receipt.host(), {&plan, 1});
}
