#include "pumice/Target/Tuning.h"

#include "pumice/Format/ForeignFile.h"
#include "pumice/Support/JsonDepth.h"
#include "llvm/Support/JSON.h"

namespace mlir::pumice {

namespace json = llvm::json;

static constexpr int64_t kTuningVersion = 1;

// NOLINTBEGIN(readability-identifier-naming): found by llvm::json.
static bool fromJSON(const json::Value &value, TunedKernel &kernel,
                     json::Path path) {
  json::ObjectMapper fields(value, path);
  if (!fields || !fields.map("schedule", kernel.schedule))
    return false;
  if (const json::Object *trials = value.getAsObject()->getObject("trials"))
    for (const auto &[schedule, entry] : *trials)
      if (const json::Object *trial = entry.getAsObject();
          trial && !trial->get("error") && trial->getNumber("time_us") > 0)
        kernel.times[schedule.str()] = *trial->getNumber("time_us");
  return true;
}

static bool fromJSON(const json::Value &value, Tuning &tuning,
                     json::Path path) {
  json::ObjectMapper fields(value, path);
  int64_t version = 0;
  if (!fields || !fields.map("version", version))
    return false;
  if (version != kTuningVersion) {
    path.field("version").report(
        "expected version 1, the newest that this release reads,");
    return false;
  }
  return fields.map("target", tuning.target) &&
         fields.map("kernels", tuning.kernels);
}
// NOLINTEND(readability-identifier-naming)

llvm::Expected<Tuning> parseTuning(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  if (std::string kind = ::pumice::explainForeignFile(text); !kind.empty())
    return llvm::createStringError("it is not JSON" + kind);
  if (!isShallowJson(text))
    return llvm::createStringError("it is nested more than %d deep",
                                   kMaxJsonDepth);
  return json::parse<Tuning>(text, "the file");
}

} // namespace mlir::pumice
