#include "Fuzz.h"
#include "pumice/Tools/Npy.h"

using namespace pumice;
using namespace pumice::fuzz;

static void fuzzNpy(Bytes input) {
  Result<HostTensor> tensor = parseNpy(input);
  if (!tensor)
    return;
  std::string file = npyHeader(tensor->view()).append(asText(tensor->data));
  Result<HostTensor> again = parseNpy(std::as_bytes(std::span(file)));
  require(again && areEqual(again->view(), tensor->view()),
          "a written array reads back");
}

PUMICE_FUZZ(fuzzNpy)
