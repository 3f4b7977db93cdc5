#ifndef PUMICE_RUNTIME_PORTS_H
#define PUMICE_RUNTIME_PORTS_H

#include "Commands.h"
#include "LoadedProgram.h"
#include "pumice/Runtime/DeviceTensor.h"

namespace pumice {

/// Where an entry point's kernels find their inputs and leave their outputs.
/// These addresses are recorded once, so callers' tensors are copied to and
/// from them: through twins in host memory, or within the device.
struct Ports {
  struct Side {
    std::vector<Region> device, host;
  };

  static Result<Ports> allocate(const LoadedProgram &loaded,
                                const PortSizes &sizes);

  Arena deviceMemory, hostMemory;
  Side inputs, outputs;
};

/// The copies between a run's arguments and the ports. It keeps its capacity
/// from run to run, and so allocates nothing.
class Traffic {
public:
  struct Copy {
    Region from, to;

    bool operator==(const Copy &) const = default;
  };

  /// A copy costs as much as a dispatch, so inputs that lie alike on both
  /// sides, with little but padding between them, travel as one.
  void encodeUploads(Encoder &encoder) const;
  /// Forgets the last run, and lets go of its tensors.
  void clear();
  /// Stages an input that is on the host.
  Result<> addInput(const Context &context, const Ports &ports, size_t index,
                    const Input &input);
  Result<> addOutput(const Context &context, const Ports &ports, size_t index,
                     const TensorType &type, const Output &output);
  /// Copies only as much of each output as these types take.
  void shrinkOutputs(std::span<const TensorType> types);
  /// Copies staged outputs to the caller's memory, once the run has finished.
  void deliver(const Context &context) const;
  bool usesTensors() const { return !tensors.empty(); }

  std::vector<Copy> before, after;

private:
  Result<Region> hold(const Context &context, const DeviceTensor &tensor);

  std::vector<DeviceTensor> tensors;
  /// For each of `after`: its output, and where that goes on the host, if at
  /// all.
  std::vector<std::pair<size_t, std::byte *>> deliveries;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_PORTS_H
