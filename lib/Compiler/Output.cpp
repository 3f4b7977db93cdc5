#include "Output.h"

#include "pumice/Format/File.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::pumice {

namespace fs = std::filesystem;
using ::pumice::Bytes;
using ::pumice::Result;

/// Programs and kernels are named by users, who may write anything.
static std::string toFileName(const Twine &name) {
  constexpr size_t maxLength = 100;
  std::string text = name.str().substr(0, maxLength);
  std::ranges::replace_if(
      text, [](char c) { return !llvm::isAlnum(c) && c != '-'; }, '_');
  return text;
}

static Result<> writeFile(const fs::path &path, Bytes bytes) {
  PUMICE_ASSIGN(auto file, ::pumice::OutputFile::create(path));
  PUMICE_TRY(file.write(bytes));
  return file.commit();
}

static Result<> writeDump(StringRef folder, StringRef program,
                          const std::string &file, Bytes bytes) {
  fs::path parent = fs::path(folder.str()) / toFileName(program);
  std::error_code error;
  fs::create_directories(parent, error);
  if (error)
    return ::pumice::fail(::pumice::ErrorCode::File, "cannot create ",
                          parent.string(), ": ", error.message());
  return writeFile(parent / file, bytes);
}

static LogicalResult report(const Result<> &result, MLIRContext *context) {
  if (!result)
    return emitError(UnknownLoc::get(context), result.error().message);
  return success();
}

static std::string print(ModuleOp model) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  model.print(stream, OpPrintingFlags().enableDebugInfo().assumeVerified());
  return text;
}

LogicalResult writeText(StringRef text, StringRef path, MLIRContext *context) {
  if (path == "-") {
    llvm::outs() << text;
    return success();
  }
  return report(writeFile(path.str(), std::as_bytes(std::span(text))), context);
}

LogicalResult writeIR(ModuleOp model, StringRef path) {
  return writeText(print(model), path, model.getContext());
}

LogicalResult dumpIR(ModuleOp model, StringRef folder, StringRef program,
                     const Twine &name) {
  std::string text = print(model);
  return report(writeDump(folder, program, toFileName(name) + ".mlir",
                          std::as_bytes(std::span(text))),
                model.getContext());
}

LogicalResult dumpSPIRV(const ::pumice::format::ProgramT &program,
                        StringRef folder, MLIRContext *context) {
  for (auto [index, kernel] : llvm::enumerate(program.kernels)) {
    std::string file = toFileName(Twine(index) + "-" + kernel->name) + ".spv";
    if (failed(report(writeDump(folder, program.name, file,
                                std::as_bytes(std::span(kernel->spirv))),
                      context)))
      return failure();
  }
  return success();
}

} // namespace mlir::pumice
