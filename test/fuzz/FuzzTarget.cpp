#include "Fuzz.h"
#include "pumice/Format/Target.h"

using namespace pumice;
using namespace pumice::fuzz;

static void fuzzTarget(Bytes input) {
  if (Result<Target> target = parseTarget(asText(input)))
    require(parseTarget(printTarget(*target)) == *target,
            "a printed target reads back");
}

PUMICE_FUZZ(fuzzTarget)
