#ifndef PUMICE_TARGET_RATES_H
#define PUMICE_TARGET_RATES_H

#include "pumice/Target/Targets.h"

namespace mlir::pumice {

struct TileRates {
#define CAPACITY(name, value)
#define RATE(name, value)
#define TILE_RATE(name, onMatrices, onScalars) double name;
#include "pumice/Target/Rates.def"
};

/// The numbers of Rates.def, for one target.
struct Rates {
  explicit Rates(const Target &target);

  struct Entry {
    std::string name;
    double &value;
    /// The default, and whether timings can tell a better value.
    double usual;
    bool isFitted;
  };
  SmallVector<Entry, 0> getEntries();

  TileRates matrix, scalar;
#define CAPACITY(name, value) double name;
#define RATE(name, value) double name;
#define TILE_RATE(name, onMatrices, onScalars)
#include "pumice/Target/Rates.def"
};

/// A rate stays within this factor of its default, so estimates stay finite.
constexpr double kMaxRateFactor = 1024;

/// Refuses a rate that has an unknown name, or is beyond that factor.
::pumice::Result<Target> verifyRates(Target target);

} // namespace mlir::pumice

#endif // PUMICE_TARGET_RATES_H
