#include "pumice/Export/ModuleBuilder.h"

#include "Program.h"
#include "Signature.h"

namespace mlir::pumice {

ModuleBuilder::ModuleBuilder(MLIRContext *context, std::string weightsPath)
    : context(context),
      weights(std::make_unique<WeightTable>(std::move(weightsPath))) {}

ModuleBuilder::~ModuleBuilder() = default;

LogicalResult ModuleBuilder::addProgram(ModuleOp model, StringRef name) {
  if (header.programs.empty() && failed(encodeSignature(model, header)))
    return failure();
  std::unique_ptr<format::ProgramT> program = encodeProgram(model, *weights);
  if (!program)
    return failure();
  program->name = name;
  header.programs.push_back(std::move(program));
  return success();
}

LogicalResult ModuleBuilder::write(StringRef path) {
  header.weights = weights->describe();
  Location culprit = UnknownLoc::get(context);
  ::pumice::Result<> written = ::pumice::writeModule(
      path.str(), header, [&](size_t index, const ::pumice::WeightSink &sink) {
        ::pumice::Result<> produced = weights->produce(index, sink);
        if (!produced && produced.error().code != ::pumice::ErrorCode::File)
          culprit = weights->getLoc(index);
        return produced;
      });
  if (!written)
    return emitError(culprit, written.error().message);
  return success();
}

} // namespace mlir::pumice
