#include "pumice/Compiler/Driver.h"

#include "Candidates.h"
#include "Output.h"
#include "Version.inc"
#include "pumice/Compiler/Diagnostics.h"
#include "pumice/Compiler/Input.h"
#include "pumice/Dialect/Pumice/IR/PumiceOps.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Export/ModuleBuilder.h"
#include "pumice/Schedule/Transforms/Passes.h"
#include "pumice/Target/Targets.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Remarks.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::pumice {

namespace fs = std::filesystem;

namespace {

class Driver {
public:
  Driver(const CompileOptions &options, MLIRContext *context)
      : options(options), context(context) {}

  LogicalResult run();
  /// The target that was being compiled for when run() failed, if any.
  StringRef getCurrentTarget() const { return currentTarget; }

private:
  InFlightDiagnostic emitError() const {
    return mlir::emitError(UnknownLoc::get(context));
  }

  /// Whether the output is about the kernels, as they are before scheduling.
  bool servesTuner() const {
    return options.candidates || !options.fitRates.empty();
  }
  bool isLastResort(const Target &target) const {
    return targets.size() > 1 && target.name == "portable";
  }
  FailureOr<size_t> findStage(StringRef flag, StringRef name, size_t fallback);
  LogicalResult readOptions();
  LogicalResult chooseTargets();
  void findWeights();
  LogicalResult checkOutput();
  /// Runs the chosen stages on a copy of the model. Null after an error.
  OwningOpRef<ModuleOp> lower(const Target &target, StringRef program,
                              bool packed);
  LogicalResult addPrograms(size_t index, ModuleBuilder &builder);
  LogicalResult writeFittedTarget(ModuleOp fused);
  std::string makeProgramName(const Twine &wanted);
  std::vector<std::string> describeFlags() const;

  const CompileOptions &options;
  MLIRContext *context;
  size_t firstStage = 0, lastStage = 0;
  OwningOpRef<ModuleOp> model;
  std::vector<Target> targets;
  std::string weightsPath, currentTarget;
  llvm::StringSet<> programNames;
};

} // namespace

FailureOr<size_t> Driver::findStage(StringRef flag, StringRef name,
                                    size_t fallback) {
  if (name.empty())
    return fallback;
  auto names = llvm::map_to_vector(getStages(), std::mem_fn(&Stage::name));
  if (const auto *found = llvm::find(names, name); found != names.end())
    return found - names.begin();
  return emitError() << flag << ": expected one of " << llvm::join(names, ", ")
                     << "; found '" << name << "'";
}

LogicalResult Driver::readOptions() {
  StringRef precision = options.pipeline.precision;
  if (!llvm::is_contained({"", "f32", "f16", "bf16"}, precision))
    return emitError() << "--precision: expected f32, f16 or bf16; found '"
                       << precision << "'";
  FailureOr<size_t> first = findStage("--start-from", options.startFrom, 0);
  FailureOr<size_t> last =
      findStage("--stop-after", servesTuner() ? "fuse" : options.stopAfter,
                getStages().size() - 1);
  if (failed(first) || failed(last))
    return failure();
  if (*last < *first)
    return emitError() << (options.candidates ? "--candidates"
                           : servesTuner()
                               ? "--fit-rates"
                               : "--stop-after " + options.stopAfter)
                       << " comes before --start-from " << options.startFrom;
  firstStage = *first;
  lastStage = *last;
  return success();
}

/// Most devices allocate more at once than Vulkan guarantees, and one that does
/// not says so at load. Offsets in a buffer must still fit 32 bits.
static void makeRoomForTensors(Target &target, ModuleOp model) {
  constexpr uint64_t kLargestBuffer = (uint64_t{4} << 30) - (2 << 20);
  Dims dims(model);
  auto fit = [&](TypeRange types) {
    for (Type type : types)
      if (auto tensor = dyn_cast<RankedTensorType>(type);
          tensor && tensor.getElementType().isIntOrFloat())
        target.maxAllocationBytes =
            std::max(target.maxAllocationBytes,
                     std::min(llvm::PowerOf2Ceil(dims.getMaxBytes(tensor)),
                              kLargestBuffer));
  };
  model.walk([&](Operation *op) {
    fit(op->getOperandTypes());
    fit(op->getResultTypes());
  });
}

LogicalResult Driver::chooseTargets() {
  bool modelHasTarget = (*model)->hasAttr(kTargetAttr);
  std::vector<std::string> names = options.targets;
  if (names.empty() && modelHasTarget)
    targets = {getTarget(*model)};
  else if (names.empty())
    names = {"desktop"};

  for (const std::string &name : names) {
    auto loaded = loadTargets(name);
    if (!loaded)
      return emitError() << loaded.error().message;
    for (const Target &target : *loaded)
      if (!llvm::is_contained(targets, target))
        targets.push_back(target);
  }
  // Earlier stages have built that target's limits into the IR.
  if (firstStage > 0 && modelHasTarget &&
      targets != std::vector{getTarget(*model)})
    return emitError() << "this IR is already compiled in part for '"
                       << getTarget(*model).name << "'; leave out --target";
  if (firstStage == 0)
    for (Target &target : llvm::make_filter_range(targets, isGeneric))
      makeRoomForTensors(target, *model);
  return success();
}

void Driver::findWeights() {
  fs::path input = options.input;
  if (!options.weights.empty())
    weightsPath = options.weights;
  else if (auto name =
               (*model)->getAttrOfType<StringAttr>(PumiceDialect::kWeightsAttr))
    weightsPath = input.parent_path() / name.str();
  else
    weightsPath = input.replace_extension(".safetensors");

  // Record an absolute path, so that IR written elsewhere finds the weights.
  SmallString<128> absolute;
  if (!llvm::sys::fs::real_path(weightsPath, absolute))
    (*model)->setAttr(PumiceDialect::kWeightsAttr,
                      StringAttr::get(context, absolute));
}

LogicalResult Driver::checkOutput() {
  if (options.stopAfter.empty() && options.output == "-")
    return emitError() << "name the output file with -o";
  for (const std::string &source : {options.input, weightsPath})
    if (llvm::sys::fs::equivalent(options.output, source))
      return emitError() << "the output would overwrite " << source;
  return success();
}

OwningOpRef<ModuleOp> Driver::lower(const Target &target, StringRef program,
                                    bool packed) {
  OwningOpRef<ModuleOp> copy = model->clone();
  setTarget(*copy, target);
  PipelineOptions pipeline = options.pipeline;
  pipeline.packed = packed;
  // Fall-back programs need not be the fastest, so they get no variants.
  pipeline.variants &= packed && !isLastResort(target) && !servesTuner();
  if (options.remarks && programNames.size() <= 1)
    printRemarks(*model);
  llvm::scope_exit silence([&] { context->setRemarkEngine(nullptr); });
  for (size_t index = firstStage; index <= lastStage; ++index) {
    const Stage &stage = getStages()[index];
    auto passes = PassManager::on<ModuleOp>(context);
    if (index == firstStage && index > 0)
      passes.addPass(createVerifyModelPass({.compiled = true}));
    stage.addPasses(passes, pipeline);
    if (failed(passes.run(*copy)))
      return nullptr;
    if (!options.dumpIR.empty() &&
        failed(dumpIR(*copy, options.dumpIR, program,
                      Twine(index + 1) + "-" + stage.name)))
      return nullptr;
  }
  return copy;
}

std::string Driver::makeProgramName(const Twine &wanted) {
  std::string name = wanted.str();
  for (int suffix = 2; !programNames.insert(name).second; ++suffix)
    name = (wanted + "-" + Twine(suffix)).str();
  return name;
}

/// Whether the program relies on something that Vulkan does not promise.
static bool makesAssumptions(ModuleOp program) {
  return llvm::any_of(
      program.getOps<func::FuncOp>(), [&](func::FuncOp function) {
        return function->hasAttr(PumiceDialect::kCheckAttr) &&
               !function.getName().starts_with(::pumice::plainMatrixCheck);
      });
}

static bool differInLayoutsAlone(Target first, const Target &second) {
  first.name = second.name;
  first.layouts = second.layouts;
  return first == second;
}

LogicalResult Driver::addPrograms(size_t index, ModuleBuilder &builder) {
  Target target = targets[index];
  std::string name = makeProgramName(target.name);
  // As a last resort it should be small, and fit the registers of any device.
  if (isLastResort(target) && firstStage == 0)
    target.maxAccumulators = std::min(target.maxAccumulators, 32U);
  OwningOpRef<ModuleOp> program = lower(target, name, options.pipeline.packed);
  if (!program || failed(builder.addProgram(*program, name)))
    return failure();
  // A device that fails a check should try the other layout before giving up.
  if (!makesAssumptions(*program) ||
      (index + 1 < targets.size() &&
       differInLayoutsAlone(target, targets[index + 1])))
    return success();

  // The layout of a right operand stays, as it tells how many registers one
  // takes.
  for (MatrixLayout &layout : target.layouts)
    layout.lhs = layout.sum = {};
  name = makeProgramName(name + "-staged");
  program = lower(target, name, /*packed=*/false);
  // It is of no use if the input itself asks for a packed operand.
  return failure(!program || (!makesAssumptions(*program) &&
                              failed(builder.addProgram(*program, name))));
}

LogicalResult Driver::writeFittedTarget(ModuleOp fused) {
  auto passes = PassManager::on<ModuleOp>(context);
  passes.addPass(createFitRatesPass({options.fitRates}));
  if (failed(passes.run(fused)))
    return failure();
  return writeText(::pumice::printTarget(getTarget(fused)), options.output,
                   context);
}

/// Leaves out paths, so that a module does not depend on where it was built.
std::vector<std::string> Driver::describeFlags() const {
  std::vector<std::string> flags;
  auto add = [&](StringRef flag, StringRef value) {
    if (!value.empty())
      flags.push_back((flag + "=" + value).str());
  };
  for (const Target &target : targets)
    add("--target", target.name);
  add("--precision", options.pipeline.precision);
  for (const std::string &glob : options.pipeline.keepF32)
    add("--keep-f32", glob);
  add("--schedule", options.pipeline.schedule);
  add("--tuning", fs::path(options.pipeline.tuning).filename().string());
  add("--start-from", options.startFrom);
  if (options.pipeline.calibrating)
    flags.emplace_back("--calibrating");
  if (!options.pipeline.reuseArena)
    flags.emplace_back("--no-arena-reuse");
  if (!options.pipeline.fusion)
    flags.emplace_back("--no-fusion");
  return flags;
}

LogicalResult Driver::run() {
  if (failed(readOptions()))
    return failure();
  model = readModel(options.input, context);
  if (!model || failed(chooseTargets()))
    return failure();
  findWeights();
  if (failed(checkOutput()))
    return failure();

  if (!options.stopAfter.empty() || servesTuner()) {
    const Target &target = targets.front();
    OwningOpRef<ModuleOp> partial =
        lower(target, target.name, options.pipeline.packed);
    if (!partial)
      return failure();
    if (!options.fitRates.empty())
      return writeFittedTarget(*partial);
    if (!options.candidates)
      return writeIR(*partial, options.output);
    return writeText(describeCandidates(*partial, options.pipeline.schedule,
                                        options.candidates),
                     options.output, context);
  }

  ModuleBuilder builder(context, weightsPath);
  for (auto [index, target] : llvm::enumerate(targets)) {
    currentTarget = target.name;
    if (failed(addPrograms(index, builder)))
      return failure();
  }
  currentTarget.clear();

  ::pumice::format::ModuleT &header = builder.getHeader();
  header.compiler_version = getVersion();
  header.compiler_flags = describeFlags();
  if (!options.dumpSPIRV.empty())
    for (const auto &program : header.programs)
      if (failed(dumpSPIRV(*program, options.dumpSPIRV, context)))
        return failure();
  return builder.write(options.output);
}

StringRef getVersion() { return PUMICE_VERSION; }

LogicalResult compile(const CompileOptions &options, raw_ostream &diagnostics) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);

  // Each program would repeat the same warnings.
  llvm::StringSet<> printed;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    printDiagnostic(diagnostic, stream);
    if (printed.insert(text).second)
      diagnostics << text;
  });

  Driver driver(options, &context);
  if (succeeded(driver.run()))
    return success();
  if (!driver.getCurrentTarget().empty())
    diagnostics << "note: while compiling for the target '"
                << driver.getCurrentTarget() << "'\n";
  return failure();
}

} // namespace mlir::pumice
