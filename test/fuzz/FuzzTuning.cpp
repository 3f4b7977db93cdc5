#include "Fuzz.h"
#include "pumice/Target/Tuning.h"

using namespace pumice;
using namespace pumice::fuzz;

static void fuzzTuning(Bytes input) {
  auto tuning = mlir::pumice::parseTuning(asText(input));
  if (!tuning)
    require(!llvm::toString(tuning.takeError()).empty(), "a refusal says why");
}

PUMICE_FUZZ(fuzzTuning)
