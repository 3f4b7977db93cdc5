#include "pumice/Compiler/Driver.h"
#include "pumice/Format/Interruption.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <csignal>

namespace cl = llvm::cl;
using namespace mlir::pumice;

int main(int argc, char **argv) {
  ::pumice::endCleanlyWhenInterrupted();
  llvm::InitLLVM init(argc, argv);
  llvm::setBugReportMsg("This is a bug in Pumice. Please report it, with the "
                        "input and the lines below.\n");

  // A write past the limit on file sizes then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);

  cl::OptionCategory category("Options");
  using Text = cl::opt<std::string>;
  using Texts = cl::list<std::string>;
  Text input(cl::Positional, cl::Required, cl::desc("<model.mlir>"),
             cl::cat(category));
  Text output("o", cl::init("-"), cl::value_desc("file"), cl::cat(category),
              cl::desc("The module to write"));
  Text weights("weights", cl::value_desc("file"), cl::cat(category),
               cl::desc("The safetensors file (default: the model's "
                        "pumice.weights, or the one beside it)"));
  Texts targets("target", cl::value_desc("name|file"), cl::cat(category),
                cl::desc("What to compile for: desktop (the default), "
                         "portable, another bundled name or a JSON file. "
                         "Repeat it, in order of preference"));
  Text precision("precision", cl::value_desc("f32|f16|bf16"), cl::cat(category),
                 cl::desc("The type that f32 tensors are stored in"));
  Texts keepF32("keep-f32", cl::value_desc("glob"), cl::cat(category),
                cl::desc("Names of nodes that --precision leaves alone"));
  cl::opt<bool> calibrating(
      "calibrating", cl::cat(category),
      cl::desc("With f16, make a module that stores bf16 instead, and warns of "
               "every node that comes near f16's limit"));
  Text schedule("schedule", cl::value_desc("kind"), cl::cat(category),
                cl::desc("Use this kind of schedule wherever it applies"));
  Text tuning("tuning", cl::value_desc("file"), cl::cat(category),
              cl::desc("Use the schedules that `pumice tune` found"));
  cl::opt<unsigned> candidates(
      "candidates", cl::value_desc("count"), cl::cat(category),
      cl::desc("Write schedules to try for each kernel, as JSON, instead of a "
               "module"));
  Text fitRates("fit-rates", cl::value_desc("file"), cl::cat(category),
                cl::desc("Write the target with rates fitted to this tuning "
                         "file, instead of a module"));
  cl::opt<bool> remarks(
      "remarks", cl::cat(category),
      cl::desc("Say why each kernel ends where it does, and has its schedule"));
  cl::opt<bool> noArenaReuse("no-arena-reuse", cl::cat(category),
                             cl::desc("Give every tensor its own memory"));
  cl::opt<bool> noFusion(
      "no-fusion", cl::cat(category),
      cl::desc("Give every op that computes its own kernel"));
  Text startFrom("start-from", cl::value_desc("stage"), cl::cat(category),
                 cl::desc("Take IR that earlier stages have been run on"));
  Text stopAfter("stop-after", cl::value_desc("stage"), cl::cat(category),
                 cl::desc("Write the first target's IR instead of a module"));
  Text dumpIR("dump-ir", cl::value_desc("folder"), cl::cat(category),
              cl::desc("Keep each program's IR after each stage"));
  Text dumpSPIRV("dump-spirv", cl::value_desc("folder"), cl::cat(category),
                 cl::desc("Keep each program's kernels"));

  std::string overview = "Compiles a model for Vulkan, in these stages:\n";
  for (const Stage &stage : getStages())
    overview += llvm::formatv("  {0,-10}{1}\n", stage.name, stage.summary);
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter([](llvm::raw_ostream &os) {
    os << "pumice-compile " << getVersion() << '\n';
  });
  cl::ParseCommandLineOptions(argc, argv, overview);

  CompileOptions options = {.input = input,
                            .output = output,
                            .weights = weights,
                            .targets = targets,
                            .pipeline = {.precision = precision,
                                         .keepF32 = keepF32,
                                         .calibrating = calibrating,
                                         .schedule = schedule,
                                         .tuning = tuning,
                                         .reuseArena = !noArenaReuse,
                                         .fusion = !noFusion},
                            .startFrom = startFrom,
                            .stopAfter = stopAfter,
                            .dumpIR = dumpIR,
                            .dumpSPIRV = dumpSPIRV,
                            .candidates = candidates,
                            .fitRates = fitRates,
                            .remarks = remarks};
  return mlir::failed(compile(options, llvm::errs()));
}
