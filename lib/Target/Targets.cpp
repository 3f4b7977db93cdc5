#include "pumice/Target/Targets.h"

#include "pumice/Target/Rates.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace mlir::pumice {

namespace json = llvm::json;
using ::pumice::ErrorCode;
using ::pumice::Result;

//===----------------------------------------------------------------------===//
// In the IR
//===----------------------------------------------------------------------===//

/// An attribute of another kind becomes null, which parseTarget then refuses.
static json::Value toJson(Attribute attr, int depthLeft) {
  auto toText = [](StringRef text) {
    return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
  };
  if (auto text = dyn_cast<StringAttr>(attr))
    return toText(text);
  if (auto integer = dyn_cast<IntegerAttr>(attr))
    return integer.getValue().trySExtValue();
  if (auto number = dyn_cast<FloatAttr>(attr))
    return number.getValueAsDouble();
  if (auto array = dyn_cast<ArrayAttr>(attr); array && depthLeft > 0) {
    json::Array items;
    for (Attribute item : array)
      items.push_back(toJson(item, depthLeft - 1));
    return items;
  }
  if (auto fields = dyn_cast<DictionaryAttr>(attr); fields && depthLeft > 0) {
    json::Object object;
    for (NamedAttribute field : fields)
      object[toText(field.getName())] = toJson(field.getValue(), depthLeft - 1);
    return object;
  }
  return nullptr;
}

static Attribute toAttribute(const json::Value &value, Builder &builder) {
  if (std::optional<StringRef> text = value.getAsString())
    return builder.getStringAttr(*text);
  if (const json::Array *array = value.getAsArray())
    return builder.getArrayAttr(llvm::map_to_vector(
        *array, [&](auto &item) { return toAttribute(item, builder); }));
  if (const json::Object *object = value.getAsObject()) {
    NamedAttrList fields;
    for (const auto &[key, field] : *object)
      fields.append(key, toAttribute(field, builder));
    return builder.getDictionaryAttr(fields);
  }
  if (!value.getAsInteger() && !value.getAsUINT64())
    return builder.getF64FloatAttr(value.getAsNumber().value_or(0));
  return builder.getI64IntegerAttr(value.getAsInteger().value_or(INT64_MAX));
}

Result<Target> readTarget(Attribute description) {
  // A description holds a list, which holds layouts, which hold lists.
  constexpr int depth = 4;
  return ::pumice::parseTarget(
             llvm::formatv("{0}", toJson(description, depth)).str())
      .and_then(verifyRates);
}

Target getTarget(Operation *op) {
  for (; op; op = op->getParentOp())
    if (Attribute description = op->getAttr(kTargetAttr))
      return *readTarget(description);
  return {};
}

void setTarget(ModuleOp module, const Target &target) {
  Builder builder(module);
  json::Value description =
      llvm::cantFail(json::parse(::pumice::printTarget(target)));
  module->setAttr(kTargetAttr, toAttribute(description, builder));
}

//===----------------------------------------------------------------------===//
// By name
//===----------------------------------------------------------------------===//

/// The files of targets/, as names and their text.
static constexpr std::pair<std::string_view, std::string_view> kBundled[] = {
#include "BundledTargets.inc"
};

/// Programs with matrices come first, so that a device takes them if it can.
static constexpr StringLiteral kDesktop[] = {
    "desktop-matrix32",    "desktop-matrix64",   "desktop-matrix64-repeated",
    "desktop-matrix16",    "desktop-matrix8",    "desktop-subgroups",
    "desktop-subgroups64", "desktop-subgroups8", "portable"};
static constexpr StringLiteral kMobile[] = {"mobile-subgroups64",
                                            "mobile-subgroups16", "portable"};

/// Older descriptions of `portable` take int64 for granted.
static bool isPortable(Target target) {
  target.features.erase(Feature::Int64);
  return target == Target();
}

static Result<Target> loadTarget(StringRef nameOrFile) {
  for (auto [name, text] : kBundled)
    if (StringRef(name) == nameOrFile)
      return ::pumice::parseTarget(text);

  auto file = llvm::MemoryBuffer::getFile(nameOrFile);
  if (!file)
    return ::pumice::fail(ErrorCode::File, "expected a JSON file (",
                          file.getError().message(),
                          ") or one of desktop, mobile, ",
                          llvm::join(llvm::make_first_range(kBundled), ", "));
  PUMICE_ASSIGN(
      Target target,
      ::pumice::parseTarget((*file)->getBuffer()).and_then(verifyRates));
  // A description without a name should not pass for `portable`.
  if (target.name == Target().name && !isPortable(target))
    target.name = llvm::sys::path::stem(nameOrFile);
  return target;
}

Result<std::vector<Target>> loadTargets(StringRef nameOrFile) {
  SmallVector<StringRef> members = {nameOrFile};
  if (nameOrFile == "desktop")
    members.assign(std::begin(kDesktop), std::end(kDesktop));
  else if (nameOrFile == "mobile")
    members.assign(std::begin(kMobile), std::end(kMobile));
  std::vector<Target> targets;
  for (StringRef member : members) {
    PUMICE_ASSIGN(
        targets.emplace_back(),
        ::pumice::within(loadTarget(member), "target '", member.str(), "'"));
  }
  return targets;
}

bool isGeneric(const Target &target) {
  return llvm::is_contained(kDesktop, target.name) ||
         llvm::is_contained(kMobile, target.name);
}

bool allows(const Target &target, Feature feature) {
  bool isForElementType = llvm::is_contained(
      {Feature::Storage8, Feature::Storage16, Feature::Float64, Feature::Int64},
      feature);
  return target.has(feature) || (isForElementType && isGeneric(target));
}

} // namespace mlir::pumice
