#include "pumice/Target/Rates.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::pumice {

SmallVector<Rates::Entry, 0> Rates::getEntries() {
  auto spell = llvm::convertToSnakeFromCamelCase;
  return {
#define CAPACITY(name, value) {spell(#name), name, value, false},
#define RATE(name, value) {spell(#name), name, value, true},
#define TILE_RATE(name, onMatrices, onScalars)                                 \
  {"matrix_" + spell(#name), matrix.name, onMatrices, true},                   \
      {"scalar_" + spell(#name), scalar.name, onScalars, true},
#include "pumice/Target/Rates.def"
  };
}

Rates::Rates(const Target &target) {
  for (Entry &entry : getEntries()) {
    auto given = target.rates.find(entry.name);
    entry.value = given == target.rates.end() ? entry.usual : given->second;
  }
}

::pumice::Result<Target> verifyRates(Target target) {
  using ::pumice::ErrorCode;
  Rates rates(target);
  std::map<std::string, double> unknown = target.rates;
  for (const Rates::Entry &entry : rates.getEntries()) {
    double least = entry.usual / kMaxRateFactor,
           most = std::max(entry.usual, 1.) * kMaxRateFactor;
    if (entry.value < least || entry.value > most)
      return ::pumice::fail(ErrorCode::InvalidArgument, "rates: ", entry.name,
                            ": expected a number from ", least, " to ", most,
                            ", found ", entry.value);
    unknown.erase(entry.name);
  }
  if (!unknown.empty())
    return ::pumice::fail(ErrorCode::InvalidArgument,
                          "rates: ", unknown.begin()->first, ": unknown key");
  return target;
}

} // namespace mlir::pumice
