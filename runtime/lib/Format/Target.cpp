#include "pumice/Format/Target.h"

#include "pumice/Format/ElementType.h"
#include "pumice/Format/ForeignFile.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>

using namespace pumice;
using Json = nlohmann::ordered_json;

/// Version 1 takes the feature int64 for granted, and version 2 does not.
static constexpr uint32_t latestVersion = 2;
static constexpr size_t maxDescriptionBytes = size_t{1} << 16;

/// In the order of the enumeration.
static constexpr std::string_view featureNames[] = {"storage8",
                                                    "storage16",
                                                    "float16",
                                                    "float64",
                                                    "bfloat16",
                                                    "float_controls",
                                                    "subgroup_shuffle",
                                                    "cooperative_matrix",
                                                    "int8",
                                                    "integer_dot_product",
                                                    "int64"};

std::string_view pumice::featureName(Feature feature) {
  return featureNames[static_cast<size_t>(feature)];
}

Result<Feature> pumice::parseFeature(std::string_view name) {
  const auto *found = std::ranges::find(featureNames, name);
  if (found == std::end(featureNames))
    return fail(ErrorCode::InvalidArgument, "no feature is named '", name,
                "'; the features are ", listQuoted(featureNames));
  return static_cast<Feature>(found - featureNames);
}

Result<std::set<Feature>>
pumice::parseFeatures(std::span<const std::string> names) {
  std::set<Feature> features;
  for (const std::string &name : names) {
    PUMICE_ASSIGN(Feature feature, parseFeature(name));
    features.insert(feature);
  }
  return features;
}

bool pumice::coversMatrix(std::span<const uint32_t> steps, uint32_t elements) {
  uint32_t reached = 0;
  for (uint32_t step : steps) {
    if (std::popcount(step) > 1 || (reached & step))
      return false;
    reached |= step;
  }
  return std::has_single_bit(elements) && reached == elements - 1;
}

/// Calls `visit(key, field, bounds...)` for each field, so that reading and
/// writing cannot disagree.
template <typename Visitor>
static void visitFields(Target &target, Visitor &&visit) {
  visit("name", target.name);
  visit("features", target.features);
  visit("matrices", target.matrices);
  visit("layouts", target.layouts);
  visit("subgroup_size", target.subgroupSize, 0, 128);
  // The lower bounds are Vulkan's own.
  visit("max_invocations", target.maxInvocations, 128);
  visit("shared_memory_bytes", target.sharedMemoryBytes, 16384);
  visit("push_constant_bytes", target.pushConstantBytes, 128);
  visit("max_workgroups", target.maxWorkgroups);
  visit("max_allocation_bytes", target.maxAllocationBytes);
  visit("compute_units", target.computeUnits, 1, 65536);
  visit("max_accumulators", target.maxAccumulators, 1, 1024);
  visit("registers", target.registers, 0, 1024);
  visit("rates", target.rates);
}

static Failure expected(std::string_view what, const Json &found) {
  return fail(ErrorCode::InvalidArgument, "expected ", what, ", found ",
              found.is_structured()
                  ? concat("an ", found.type_name(), " of ", found.size())
                  : found.dump());
}

template <std::unsigned_integral T>
static Result<> read(const Json &json, T &value, uint64_t min = 1,
                     uint64_t max = std::numeric_limits<T>::max()) {
  if (!json.is_number_unsigned() || json.get<uint64_t>() < min ||
      json.get<uint64_t>() > max)
    return expected(concat("an integer from ", min, " to ", max), json);
  value = json.get<T>();
  return {};
}

static Result<> read(const Json &json, std::string &text) {
  if (!json.is_string())
    return expected("a string", json);
  text = json.get<std::string>();
  return {};
}

static Result<> read(const Json &json, std::array<uint32_t, 3> &axes) {
  if (!json.is_array() || json.size() != axes.size())
    return expected("three integers", json);
  for (size_t i = 0; i < axes.size(); ++i)
    PUMICE_TRY(read(json[i], axes[i]));
  return {};
}

static Result<> read(const Json &json, std::set<Feature> &features) {
  if (!json.is_array())
    return expected("an array", json);
  std::vector<std::string> names;
  for (const Json &item : json)
    PUMICE_TRY(read(item, names.emplace_back()));
  PUMICE_ASSIGN(features, parseFeatures(names));
  return {};
}

static Result<> read(const Json &json, std::map<std::string, double> &rates) {
  if (!json.is_object())
    return expected("an object", json);
  for (const auto &[name, rate] : json.items()) {
    if (!rate.is_number())
      return within(Result<>(expected("a number", rate)), name);
    rates[name] = rate.get<double>();
  }
  return {};
}

static Result<> readElementType(const Json &json, std::string &name) {
  PUMICE_TRY(read(json, name));
  if (!parseElementType(name))
    return expected("an element type such as \"f16\"", json);
  return {};
}

/// `others` is how many more keys the object must have.
static Result<> read(const Json &json, MatrixShape &shape, size_t others = 0) {
  auto keys = {"m", "n", "k", "operand", "accumulator"};
  auto isPresent = [&](const char *key) { return json.contains(key); };
  if (json.size() != keys.size() + others ||
      !std::ranges::all_of(keys, isPresent))
    return expected("the keys m, n, k, operand and accumulator", json);
  PUMICE_TRY(within(read(json["m"], shape.m, 1, 256), "m"));
  PUMICE_TRY(within(read(json["n"], shape.n, 1, 256), "n"));
  PUMICE_TRY(within(read(json["k"], shape.k, 1, 256), "k"));
  PUMICE_TRY(readElementType(json["operand"], shape.operand));
  return readElementType(json["accumulator"], shape.accumulator);
}

static Result<> readSteps(const Json &json, std::vector<uint32_t> &steps,
                          uint32_t elements) {
  constexpr size_t maxBits = 14;
  if (!json.is_array() || json.size() > maxBits)
    return expected(concat("an array of at most ", maxBits, " steps"), json);
  for (const Json &item : json)
    PUMICE_TRY(read(item, steps.emplace_back(), 0));
  if (!steps.empty() && !coversMatrix(steps, elements))
    return expected(concat("each power of two below ", elements, " once"),
                    json);
  return {};
}

static Result<> read(const Json &json, MatrixLayout &layout) {
  if (!json.contains("lhs") || !json.contains("rhs") || !json.contains("sum"))
    return expected("a matrix shape with the keys lhs, rhs and sum", json);
  PUMICE_TRY(read(json, layout.shape, /*others=*/3));
  const MatrixShape &shape = layout.shape;
  PUMICE_TRY(
      within(readSteps(json["lhs"], layout.lhs, shape.m * shape.k), "lhs"));
  PUMICE_TRY(
      within(readSteps(json["rhs"], layout.rhs, shape.k * shape.n), "rhs"));
  return within(readSteps(json["sum"], layout.sum, shape.m * shape.n), "sum");
}

template <typename T>
static Result<> read(const Json &json, std::vector<T> &items) {
  if (!json.is_array())
    return expected("an array", json);
  for (const Json &item : json)
    PUMICE_TRY(read(item, items.emplace_back()));
  return {};
}

static Result<> checkConsistency(const Target &target) {
  if (target.subgroupSize && !std::has_single_bit(target.subgroupSize))
    return fail(ErrorCode::InvalidArgument,
                "subgroup_size: expected 0 or a power of two, found ",
                target.subgroupSize);
  for (Feature feature : {Feature::SubgroupShuffle, Feature::CooperativeMatrix})
    if (target.has(feature) && !target.subgroupSize)
      return fail(ErrorCode::InvalidArgument, "the feature ",
                  featureName(feature), " needs a subgroup_size");
  if (!target.matrices.empty() && !target.has(Feature::CooperativeMatrix))
    return fail(ErrorCode::InvalidArgument,
                "matrices need the feature cooperative_matrix");
  return {};
}

static Result<Json> parseJson(std::string_view text) {
  if (text.size() > maxDescriptionBytes)
    return fail(ErrorCode::InvalidArgument, "a target description is at most ",
                maxDescriptionBytes, " bytes; this one has ", text.size());
  // Copying deeply nested values would recurse; no valid one is that deep.
  auto dropDeepValues = [](int depth, Json::parse_event_t, Json &) {
    return depth < 8;
  };
  try {
    return Json::parse(text, dropDeepValues);
  } catch (const Json::exception &error) {
    std::string_view message = error.what();
    return fail(ErrorCode::InvalidArgument,
                message.substr(message.find("] ") + 2),
                explainForeignFile(text));
  }
}

Result<Target> pumice::parseTarget(std::string_view text) {
  PUMICE_ASSIGN(const Json json, parseJson(text));
  if (!json.is_object())
    return expected("an object", json);
  uint32_t version = 1;
  if (json.contains("version"))
    PUMICE_TRY(
        within(read(json["version"], version, 1, latestVersion), "version"));

  Target target;
  for (const auto &item : json.items()) {
    if (item.key() == "version")
      continue;
    Result<> result = fail(ErrorCode::InvalidArgument, "unknown key");
    visitFields(target, [&](const char *key, auto &field, auto... bounds) {
      if (item.key() == key)
        result = read(item.value(), field, bounds...);
    });
    PUMICE_TRY(within(result, item.key()));
  }
  if (version == 1)
    target.features.insert(Feature::Int64);
  PUMICE_TRY(checkConsistency(target));
  return target;
}

// NOLINTBEGIN(readability-identifier-naming): nlohmann looks up this name.
namespace pumice {
static void to_json(Json &json, Feature feature) {
  json = featureName(feature);
}

static void to_json(Json &json, const MatrixShape &shape) {
  json = {{"m", shape.m},
          {"n", shape.n},
          {"k", shape.k},
          {"operand", shape.operand},
          {"accumulator", shape.accumulator}};
}

static void to_json(Json &json, const MatrixLayout &layout) {
  json = layout.shape;
  json.update({{"lhs", layout.lhs}, {"rhs", layout.rhs}, {"sum", layout.sum}});
}
} // namespace pumice
// NOLINTEND(readability-identifier-naming)

std::string pumice::printTarget(const Target &target) {
  Target fields = target;
  Json json = {{"version", fields.features.erase(Feature::Int64) ? 1 : 2}};
  visitFields(fields, [&](const char *key, const auto &field, auto...) {
    json[key] = field;
  });
  // Older readers refuse these keys.
  for (const char *key : {"layouts", "rates"})
    if (json[key].empty())
      json.erase(key);
  if (target.registers == 0)
    json.erase("registers");
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}
