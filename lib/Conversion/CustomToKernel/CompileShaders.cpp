#include "Prelude.h"

#include "pumice/Conversion/Passes.h"
#include "pumice/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "llvm/Support/thread.h"

#include <shaderc/shaderc.hpp>

namespace mlir::pumice {

#define GEN_PASS_DEF_COMPILESHADERSPASS
#include "pumice/Conversion/Passes.h.inc"

constexpr size_t kMaxSourceBytes = 1 << 20;

/// glslang recurses once for each operator of an expression, so it runs on a
/// stack that grows with the source.
static shaderc::SpvCompilationResult compileGLSL(const std::string &source,
                                                 const std::string &file) {
  constexpr size_t kLeastStack = 8 << 20, kStackPerByte = 512;
  shaderc::CompileOptions options;
  options.SetTargetEnvironment(shaderc_target_env_vulkan,
                               shaderc_env_version_vulkan_1_2);
  shaderc::SpvCompilationResult result;
  std::optional<unsigned> stack = kLeastStack + kStackPerByte * source.size();
  llvm::thread(stack, [&] {
    result = shaderc::Compiler().CompileGlslToSpv(
        source, shaderc_compute_shader, file.c_str(), options);
  }).join();
  return result;
}

namespace {
/// What a binary asks of a device.
struct Needs {
  SmallVector<int32_t> capabilities;
  int64_t sharedBytes = 0;
  bool hasDescriptors = false;
};
} // namespace

static Needs readNeeds(ArrayRef<uint32_t> binary) {
  constexpr size_t kHeaderWords = 5;
  using spirv::Opcode;
  Needs needs;
  // By id: the bytes of a type or of what it points to, or a constant's value.
  DenseMap<uint32_t, int64_t> numbers;
  for (ArrayRef<uint32_t> rest = binary.drop_front(kHeaderWords); !rest.empty();
       rest = rest.drop_front(rest.front() >> 16)) {
    ArrayRef<uint32_t> words = rest.slice(1, (rest.front() >> 16) - 1);
    auto number = [&](size_t operand) {
      return numbers.lookup(words[operand]);
    };
    auto define = [&](int64_t bytes) {
      numbers[words[0]] = std::min<int64_t>(bytes, INT32_MAX);
    };
    switch (static_cast<Opcode>(rest.front() & 0xFFFF)) {
    case Opcode::OpCapability:
      needs.capabilities.push_back(static_cast<int32_t>(words[0]));
      break;
    case Opcode::OpDecorate:
      needs.hasDescriptors |= static_cast<spirv::Decoration>(words[1]) ==
                              spirv::Decoration::DescriptorSet;
      break;
    case Opcode::OpConstant:
      numbers[words[1]] = words[2];
      break;
    case Opcode::OpTypeBool:
      define(4);
      break;
    case Opcode::OpTypeInt:
    case Opcode::OpTypeFloat:
      define(words[1] / 8);
      break;
    case Opcode::OpTypeVector:
    case Opcode::OpTypeMatrix:
      define(number(1) * static_cast<int64_t>(llvm::PowerOf2Ceil(words[2])));
      break;
    case Opcode::OpTypeArray:
      define(number(1) * number(2));
      break;
    case Opcode::OpTypeStruct:
      define(llvm::sum_of(
          llvm::map_range(llvm::seq<size_t>(1, words.size()), number),
          int64_t{0}));
      break;
    case Opcode::OpTypePointer:
      define(number(2));
      break;
    case Opcode::OpVariable:
      if (static_cast<spirv::StorageClass>(words[2]) ==
          spirv::StorageClass::Workgroup)
        needs.sharedBytes += number(0);
      break;
    default:
      break;
    }
  }
  return needs;
}

static kernel::BinaryOp compileShader(CustomOp op) {
  if (op.getSource().size() > kMaxSourceBytes) {
    op.emitOpError() << "has more than " << kMaxSourceBytes << " bytes of GLSL";
    return nullptr;
  }
  StringRef source = op.getSource();
  source.consume_front("\xEF\xBB\xBF");
  shaderc::SpvCompilationResult result = compileGLSL(
      writePrelude(op) + source.str(), op.getFile().value_or("shader").str());
  if (result.GetCompilationStatus() != shaderc_compilation_status_success) {
    op.emitOpError() << "does not compile: "
                     << StringRef(result.GetErrorMessage()).trim();
    return nullptr;
  }
  ArrayRef<uint32_t> binary(result.begin(), result.end());
  Needs needs = readNeeds(binary);
  if (needs.hasDescriptors) {
    op.emitOpError()
        << "declares a binding; use input0, output0 and so on instead";
    return nullptr;
  }
  OpBuilder builder(op.getContext());
  return kernel::BinaryOp::create(
      builder, op.getLoc(), "custom",
      builder.getAttr<kernel::LaunchAttr>(op.getInvocationsAttr().getInt(), 0,
                                          needs.sharedBytes),
      needs.capabilities, SmallVector<int32_t>(binary));
}

namespace {
struct CompileShadersPass : impl::CompileShadersPassBase<CompileShadersPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    llvm::StringMap<StringAttr> names;
    WalkResult walk = getOperation().walk([&](CustomOp op) {
      StringAttr &name = names[writePrelude(op) + op.getSource().str()];
      if (!name) {
        kernel::BinaryOp binary = compileShader(op);
        if (!binary)
          return WalkResult::interrupt();
        name = symbols.insert(binary);
      }
      OpBuilder builder(op);
      op->replaceAllUsesWith(kernel::DispatchOp::create(
          builder, op.getLoc(), op.getResultTypes(), name, op.getInputs(),
          op.getGrid(), hasDynamicTensors(op), /*sets_status=*/false,
          /*schedule=*/nullptr, /*flops=*/0, /*untouched_bytes=*/0,
          /*in_place=*/nullptr,
          /*placement=*/nullptr));
      op.erase();
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::pumice
