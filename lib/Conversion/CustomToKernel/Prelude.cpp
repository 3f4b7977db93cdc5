#include "Prelude.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::pumice {

constexpr StringLiteral kExtensions = R"(#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
)";

static std::string spellElement(Type element) {
  if (element.isFloat() && !element.isBF16())
    return element.isF16() ? "float16_t" : element.isF32() ? "float" : "double";
  if (element.isInteger(32))
    return "int";
  bool isUnsigned = element.isBF16() || element.isInteger(1);
  return llvm::formatv("{0}int{1}_t", isUnsigned ? "u" : "",
                       8 * getElementBytes(element));
}

static std::string spellSize(AffineExpr size) {
  auto leaf = [](const format::Term &term) -> std::string {
    if (term.operation() == format::Operation::Constant)
      return llvm::formatv("({0})", term.value());
    return llvm::formatv("pumice_parameters.at[{0}]", 1 + term.value());
  };
  // By format::Operation.
  static constexpr const char *kSpellings[] = {"",
                                               "",
                                               "({0} + {1})",
                                               "({0} * {1})",
                                               "pumice_floor({0}, {1})",
                                               "(-pumice_floor(-{0}, {1}))",
                                               "pumice_modulo({0}, {1})",
                                               "min({0}, {1})",
                                               "max({0}, {1})"};
  return ::pumice::foldSize(
      toPostfix(size), leaf, [](format::Operation operation, auto &a, auto &b) {
        return llvm::formatv(kSpellings[llvm::to_underlying(operation)], a, b)
            .str();
      });
}

bool hasDynamicTensors(CustomOp op) {
  return llvm::any_of(
      llvm::concat<Value>(op.getInputs(), op.getResults()), [](Value tensor) {
        return !cast<ShapedType>(tensor.getType()).hasStaticShape();
      });
}

std::string writePrelude(CustomOp op) {
  std::string buffers, fields, macros;
  auto declareBuffer = [&](StringRef name, StringRef access,
                           StringRef element) {
    buffers += llvm::formatv("layout(buffer_reference, std430) {0} buffer "
                             "Pumice_{1} {{ {2} at[]; };\n",
                             access, name, element);
    fields += llvm::formatv("Pumice_{0} pumice_{0}; ", name);
  };
  auto declareTensors = [&](StringRef role, StringRef access,
                            ValueRange tensors) {
    for (auto [number, tensor] : llvm::enumerate(tensors)) {
      std::string name = (role + Twine(number)).str();
      Shape shape = getShape(tensor);
      declareBuffer(name, access, spellElement(getElementTypeOrSelf(tensor)));
      macros +=
          llvm::formatv("#define {0} pumice_{0}.at\n#define {0}_size "
                        "{1}\n#define {0}_shape int[]({2})\n",
                        name, spellSize(getProduct(shape, op.getContext())),
                        llvm::join(llvm::map_range(shape, spellSize), ", "));
    }
  };
  declareTensors("input", "readonly", op.getInputs());
  declareTensors("output", "", op.getResults());
  if (hasDynamicTensors(op))
    declareBuffer("parameters", "readonly", "int");
  return llvm::formatv(R"({0}layout(local_size_x = {1}) in;
{2}layout(push_constant) uniform PumiceArguments {{ {3}};
int pumice_floor(int a, int b) {{ return (a < 0 ? a - b + 1 : a) / b; }
int pumice_modulo(int a, int b) {{ return a - pumice_floor(a, b) * b; }
{4}#line {5}
)",
                       kExtensions, op.getInvocations(), buffers, fields,
                       macros, op.getLine());
}

} // namespace mlir::pumice
