#include "pumice/Tools/Arguments.h"

#include "pumice/Format/Size.h"
#include "pumice/Tools/Literal.h"
#include "pumice/Tools/Npy.h"

#include <algorithm>

using namespace pumice;

static bool isValue(std::string_view text) {
  size_t equals = text.find('=');
  return text.starts_with('@') ||
         (equals != text.npos &&
          text.find_first_of("=@", equals + 1) == text.npos);
}

/// Names may hold '=' and '@', so they are looked for rather than split off.
/// The longest wins.
static std::optional<size_t> findNamed(DeclaredTensors tensors,
                                       std::string_view argument) {
  std::optional<size_t> best;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string &name = tensors[i]->name;
    if (argument.starts_with(name + '=') &&
        (isValue(argument.substr(name.size() + 1)) ||
         !parseLiteral(argument).has_value()) &&
        (!best || name.size() > tensors[*best]->name.size()))
      best = i;
  }
  return best;
}

Result<std::vector<std::optional<std::string>>>
pumice::matchArguments(DeclaredTensors tensors,
                       std::span<const std::string> arguments,
                       std::string_view kind) {
  std::vector<std::optional<std::string>> values(tensors.size());
  std::vector<std::string> unnamed;
  for (const std::string &argument : arguments) {
    if (std::optional<size_t> index = findNamed(tensors, argument)) {
      const std::string &name = tensors[*index]->name;
      if (values[*index])
        return fail(ErrorCode::InvalidArgument, kind, " '", name,
                    "' is given twice");
      values[*index] = argument.substr(name.size() + 1);
    } else if (isValue(argument) || argument.find('=') == argument.npos) {
      unnamed.push_back(argument);
    } else {
      return fail(ErrorCode::InvalidArgument, "'", argument, "' names no ",
                  kind, "; the ", kind, "s are ",
                  listQuoted(tensors, &format::TensorT::name));
    }
  }
  for (std::string &value : unnamed) {
    auto next = std::find(values.begin(), values.end(), std::nullopt);
    if (next == values.end())
      return fail(ErrorCode::InvalidArgument, "too many ", kind, "s; the ",
                  kind, "s are ", listQuoted(tensors, &format::TensorT::name));
    *next = std::move(value);
  }
  return values;
}

Result<HostTensor> pumice::readValue(std::string_view value) {
  return value.starts_with('@') ? readNpy(value.substr(1))
                                : parseLiteral(value);
}

std::vector<TensorView> pumice::viewsOf(std::span<const HostTensor> tensors) {
  std::vector<TensorView> views;
  for (const HostTensor &tensor : tensors)
    views.push_back(tensor.view());
  return views;
}

/// Takes the dimensions that a given input has, for invented ones to agree.
static void adoptDimensions(const format::ModuleT &module,
                            const format::TensorT &declared,
                            const HostTensor &given,
                            std::span<uint32_t> values) {
  size_t rank = std::min(declared.shape.size(), given.shape.size());
  for (size_t axis = 0; axis < rank; ++axis) {
    if (std::optional<size_t> index =
            asDimension(declared.shape[axis]->terms)) {
      const format::DimensionT &bounds = *module.dimensions[*index];
      int64_t size = given.shape[axis];
      if (size >= bounds.min && size <= bounds.max &&
          (size - bounds.min) % bounds.step == 0)
        values[*index] = size;
    }
  }
}

Result<std::vector<HostTensor>>
pumice::readInputs(const format::ModuleT &module,
                   const format::EntryPointT &entry,
                   std::span<const std::string> arguments, bool inventMissing) {
  PUMICE_ASSIGN(auto values, matchArguments(entry.inputs, arguments, "input"));
  std::vector<uint32_t> dimensions;
  dimensions.reserve(module.dimensions.size());
  for (const auto &dimension : module.dimensions)
    dimensions.push_back(dimension->max);

  std::vector<HostTensor> inputs(values.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const format::TensorT &declared = *entry.inputs[i];
    if (const auto &value = values[i]) {
      PUMICE_ASSIGN(inputs[i],
                    within(readValue(*value), "input '", declared.name, "'"));
      adoptDimensions(module, declared, inputs[i], dimensions);
    } else if (!inventMissing) {
      return fail(ErrorCode::InvalidArgument, "input '", declared.name,
                  "' is missing; give it with --input, or use --random-inputs");
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (values[i])
      continue;
    const format::TensorT &declared = *entry.inputs[i];
    std::vector<int64_t> shape;
    shape.reserve(declared.shape.size());
    for (const auto &size : declared.shape)
      shape.push_back(evaluateSize(size->terms, dimensions));
    PUMICE_ASSIGN(inputs[i],
                  within(HostTensor::random(declared.element_type, shape, i),
                         "input '", declared.name, "'"));
  }
  PUMICE_TRY(bindDimensions(module, entry, viewsOf(inputs), dimensions));
  return inputs;
}

Result<size_t> pumice::findEntryPoint(const format::ModuleT &module,
                                      std::string_view name) {
  const auto &entries = module.entry_points;
  if (name.empty() && entries.size() == 1)
    return 0;
  std::string_view wanted = name.empty() ? "main" : name;
  for (size_t i = 0; i < entries.size(); ++i)
    if (entries[i]->name == wanted)
      return i;
  return fail(ErrorCode::InvalidArgument, "there is no entry point '", wanted,
              "'; choose from ",
              listQuoted(entries, &format::EntryPointT::name), " with --entry");
}
