#ifndef PUMICE_FORMAT_MODULEWRITER_H
#define PUMICE_FORMAT_MODULEWRITER_H

#include "pumice/Format/File.h"
#include "pumice/Format/Module_generated.h"

#include <functional>

namespace pumice {

/// Takes the next piece of a weight.
using WeightSink = std::function<Result<>(Bytes)>;
/// Gives all the bytes of one weight to the sink, in any number of pieces.
using WeightProducer =
    std::function<Result<>(size_t weightIndex, const WeightSink &)>;

/// Verifies a module and writes it, streaming its weights. Each weight must
/// have its name and size; this fills in offsets and checksums. On failure,
/// whatever was at `path` is left as it was.
Result<> writeModule(const std::filesystem::path &path, format::ModuleT &module,
                     const WeightProducer &produce);

} // namespace pumice

#endif // PUMICE_FORMAT_MODULEWRITER_H
