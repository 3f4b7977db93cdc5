#include "pumice/Runtime/Tensor.h"

#include <algorithm>

using namespace pumice;

std::string pumice::printType(ElementType type,
                              std::span<const int64_t> shape) {
  std::string text;
  for (int64_t size : shape)
    text += std::to_string(size) + 'x';
  return text.append(elementTypeName(type));
}

Result<TensorType> pumice::makeTensorType(ElementType element,
                                          std::span<const int64_t> shape,
                                          uint64_t maxBytes) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    return fail(ErrorCode::InvalidArgument, printType(element, shape),
                " has a negative size");
  if (std::ranges::count(shape, 0) != 0)
    return TensorType{element, shape, 0};
  uint64_t bytes = elementBytes(element);
  for (uint64_t size : shape) {
    if (size > maxBytes / bytes)
      return fail(ErrorCode::InvalidArgument, printType(element, shape),
                  " is larger than the limit of ", maxBytes, " bytes");
    bytes *= size;
  }
  return TensorType{element, shape, bytes};
}

template <typename... Parts>
static Failure mismatch(const format::ModuleT &module,
                        const format::TensorT &declared,
                        const TensorType &given, const Parts &...detail) {
  std::string expected;
  for (const auto &size : declared.shape) {
    std::string text = printSize(size->terms, module.dimensions);
    expected += isStatic(size->terms) ? text + 'x' : '{' + text + "}x";
  }
  return fail(ErrorCode::InvalidArgument, "input '", declared.name,
              "': expected ", expected, elementTypeName(declared.element_type),
              ", found ", printType(given.element, given.shape), detail...);
}

static Result<> readDimensions(const format::ModuleT &module,
                               const format::TensorT &declared,
                               const TensorType &given,
                               std::span<uint32_t> values) {
  if (given.element != declared.element_type ||
      given.shape.size() != declared.shape.size())
    return mismatch(module, declared, given);
  for (size_t axis = 0; axis < given.shape.size(); ++axis) {
    std::optional<size_t> index = asDimension(declared.shape[axis]->terms);
    if (!index)
      continue;
    const format::DimensionT &dimension = *module.dimensions[*index];
    int64_t size = given.shape[axis];
    if (size < dimension.min || size > dimension.max)
      return mismatch(module, declared, given, ": '", dimension.name,
                      "' must be from ", dimension.min, " to ", dimension.max);
    if ((size - dimension.min) % dimension.step != 0)
      return mismatch(module, declared, given, ": '", dimension.name,
                      "' goes from ", dimension.min, " to ", dimension.max,
                      " in steps of ", dimension.step);
    values[*index] = size;
  }
  return {};
}

static Result<> checkShape(const format::ModuleT &module,
                           const format::TensorT &declared,
                           const TensorType &given,
                           std::span<const uint32_t> values) {
  uint64_t bytes = elementBytes(given.element);
  for (size_t axis = 0; axis < given.shape.size(); ++axis) {
    const format::SizeT &size = *declared.shape[axis];
    int64_t expected = evaluateSize(size.terms, values);
    if (given.shape[axis] != expected || expected < 0) {
      if (isStatic(size.terms))
        return mismatch(module, declared, given);
      return mismatch(
          module, declared, given, ": other axes of the inputs make ",
          printSize(size.terms, module.dimensions), " = ", expected);
    }
    bytes *= expected;
  }
  if (given.bytes != bytes)
    return fail(ErrorCode::InvalidArgument, "input '", declared.name,
                "': expected ", bytes, " bytes, found ", given.bytes);
  return {};
}

Result<> pumice::bindDimensions(const format::ModuleT &module,
                                const format::EntryPointT &entry,
                                std::span<const TensorType> inputs,
                                std::span<uint32_t> values) {
  if (inputs.size() != entry.inputs.size())
    return fail(ErrorCode::InvalidArgument, "entry point '", entry.name,
                "' takes ", entry.inputs.size(), " inputs, not ",
                inputs.size());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = module.dimensions[i]->min;
  // Backwards, so that the first input decides and a later one is blamed.
  for (size_t i = inputs.size(); i-- > 0;)
    PUMICE_TRY(readDimensions(module, *entry.inputs[i], inputs[i], values));
  for (size_t i = 0; i < inputs.size(); ++i)
    PUMICE_TRY(checkShape(module, *entry.inputs[i], inputs[i], values));
  return {};
}

Result<> pumice::bindDimensions(const format::ModuleT &module,
                                const format::EntryPointT &entry,
                                std::span<const TensorView> inputs,
                                std::span<uint32_t> values) {
  std::vector<TensorType> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), &TensorView::tensorType);
  return bindDimensions(module, entry, types, values);
}
