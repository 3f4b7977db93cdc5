#include "Fuzz.h"
#include "pumice/Tools/Difference.h"
#include "pumice/Tools/Literal.h"

using namespace pumice;
using namespace pumice::fuzz;

static void fuzzLiteral(Bytes input) {
  Result<HostTensor> tensor = parseLiteral(asText(input));
  if (!tensor)
    return;
  Result<HostTensor> again =
      parseLiteral(printLiteral(tensor->view(), SIZE_MAX));
  // By value, since a NaN loses its sign.
  require(again && compareTensors(again->view(), tensor->view(), 0),
          "a printed literal reads back");
}

PUMICE_FUZZ(fuzzLiteral)
