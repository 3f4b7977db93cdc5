#include "Fuzz.h"
#include "pumice/Support/Safetensors.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace pumice;
using namespace pumice::fuzz;
using mlir::pumice::Safetensors;

/// Gives the path of a file in memory.
static std::string store(Bytes input) {
  static int file = memfd_create("safetensors", 0);
  require(ftruncate(file, 0) == 0 &&
              pwrite(file, input.data(), input.size(), 0) == std::ssize(input),
          "the input is stored");
  return concat("/proc/self/fd/", file);
}

static void fuzzSafetensors(Bytes input) {
  Result<Safetensors> file = Safetensors::open(store(input));
  if (!file)
    return;
  // Those in the seeds, and one that is not UTF-8.
  for (const char *name : {"a", "b", "c", "__metadata__", "\xff"}) {
    Result<Safetensors::Tensor> tensor = file->lookup(name);
    if (!tensor)
      continue;
    std::string bytes;
    Result<> read = file->read(*tensor, [&](Bytes piece) -> Result<> {
      bytes += asText(piece);
      return {};
    });
    require(read &&
                bytes == asText(input.subspan(tensor->offset, tensor->bytes)),
            "a tensor is the bytes of the file that it names");
  }
}

PUMICE_FUZZ(fuzzSafetensors)
