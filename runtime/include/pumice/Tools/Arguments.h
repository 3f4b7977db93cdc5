#ifndef PUMICE_TOOLS_ARGUMENTS_H
#define PUMICE_TOOLS_ARGUMENTS_H

// Matches command-line arguments to the tensors of an entry point.

#include "pumice/Tools/HostTensor.h"

namespace pumice {

using DeclaredTensors = std::span<const std::unique_ptr<format::TensorT>>;

/// Gives each tensor the value of its argument, if it has one. An argument is
/// "name=value", or just a value for the next tensor that none names; a value
/// is "@path" or a literal. `kind` is "input" or "output", for errors.
Result<std::vector<std::optional<std::string>>>
matchArguments(DeclaredTensors tensors, std::span<const std::string> arguments,
               std::string_view kind);

/// Reads "@file.npy" or a literal.
Result<HostTensor> readValue(std::string_view value);

/// Reads an entry point's inputs, and checks them against its signature. Those
/// without an argument are an error, unless `inventMissing` is set.
Result<std::vector<HostTensor>>
readInputs(const format::ModuleT &module, const format::EntryPointT &entry,
           std::span<const std::string> arguments, bool inventMissing);

std::vector<TensorView> viewsOf(std::span<const HostTensor> tensors);

/// An empty name stands for the only entry point, or else for "main".
Result<size_t> findEntryPoint(const format::ModuleT &module,
                              std::string_view name);

} // namespace pumice

#endif // PUMICE_TOOLS_ARGUMENTS_H
