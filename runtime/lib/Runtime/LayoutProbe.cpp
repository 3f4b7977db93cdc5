// Vulkan leaves to the driver which lane holds which element of a cooperative
// matrix. To find out, load a matrix whose elements are their own positions,
// and have each lane report what it was given.

#include "Pipelines.h"
#include "Transfer.h"
#include "pumice/Runtime/Device.h"

#include <bit>
#include <cstring>

using namespace pumice;

namespace {

/// One matrix of a multiply-add.
struct Probe {
  std::string element;
  uint32_t rows, columns;
  /// SPIR-V's CooperativeMatrixUse: 0 for left, 1 for right, 2 for sums.
  uint32_t use;
  std::vector<uint32_t> *steps;

  uint32_t elementBytes() const { return element.ends_with("32") ? 4 : 2; }
};

/// Writes SPIR-V. The numbers are those of its specification.
class Assembler {
public:
  using Words = std::vector<uint32_t>;
  enum Opcode : uint16_t {
    Extension = 10,
    MemoryModel = 14,
    EntryPoint,
    ExecutionMode,
    Capability,
    TypeVoid = 19,
    TypeInt = 21,
    TypeFloat,
    TypeVector,
    TypeStruct = 30,
    TypePointer = 32,
    TypeFunction,
    Constant = 43,
    Function = 54,
    FunctionEnd = 56,
    Variable = 59,
    Load = 61,
    Store,
    AccessChain = 65,
    Decorate = 71,
    MemberDecorate,
    CompositeConstruct = 80,
    CompositeExtract,
    UConvert = 113,
    ConvertUToPtr = 120,
    Bitcast = 124,
    IAdd = 128,
    IMul = 132,
    UMod = 137,
    BitFieldInsert = 201,
    Label = 248,
    Return = 253,
    TypeMatrix = 4456,
    MatrixLoad,
    MatrixLength = 4460
  };

  uint32_t newId() { return words[3]++; }
  void add(Opcode opcode, const Words &operands, std::string_view text = {},
           const Words &rest = {}) {
    size_t start = words.size(),
           textWords = text.empty() ? 0 : text.size() / 4 + 1;
    words.push_back(opcode);
    words.insert(words.end(), operands.begin(), operands.end());
    words.resize(words.size() + textWords);
    text.copy(reinterpret_cast<char *>(words.data() + words.size() - textWords),
              text.size());
    words.insert(words.end(), rest.begin(), rest.end());
    words[start] |= static_cast<uint32_t>(words.size() - start) << 16;
  }
  /// Instructions with a result. A type's id is its first word, and a value's
  /// id comes after its type.
  uint32_t type(Opcode opcode, const Words &operands = {}) {
    uint32_t id = newId();
    add(opcode, {id}, {}, operands);
    return id;
  }
  uint32_t value(Opcode opcode, uint32_t type, const Words &operands) {
    uint32_t id = newId();
    add(opcode, {type, id}, {}, operands);
    return id;
  }

  Words words = {0x07230203, 0x00010600, 0, 1, 0};
};

} // namespace

/// The most elements of one matrix that a lane can report.
static constexpr uint32_t maxLaneElements = 64;
/// With this bit, a small position is an ordinary number in every float type.
static constexpr uint32_t ordinaryBit = 0x4000;

/// A shader with the arguments `positions` and `reports`:
///
///   matrix = load(positions)
///   reports[workgroup * subgroupSize + lane] =
///       matrix.length << 16 | low 16 bits of matrix[workgroup % matrix.length]
static std::vector<uint32_t> assemble(const Probe &probe,
                                      uint32_t subgroupSize) {
  using enum Assembler::Opcode;
  constexpr uint32_t input = 1, function = 7, pushConstant = 9, physical = 5349;
  constexpr uint32_t block = 2, builtIn = 11, offset = 35, aligned = 2;
  constexpr uint32_t workgroupId = 26, laneId = 41, subgroupScope = 3;
  bool isBFloat = probe.element == "bf16";
  Assembler a;
  // Shader, Int64, subgroups, the Vulkan memory model, addresses and matrices.
  for (uint32_t capability : {1, 11, 61, 5345, 5347, 6022})
    a.add(Capability, {capability});
  if (probe.element == "f16")
    a.add(Capability, {9});
  if (isBFloat) {
    a.add(Capability, {5116});
    a.add(Capability, {5118});
    a.add(Extension, {}, "SPV_KHR_bfloat16");
  }
  a.add(Extension, {}, "SPV_KHR_cooperative_matrix");
  a.add(MemoryModel, {5348, 3});
  uint32_t main = a.newId(), arguments = a.newId(), workgroup = a.newId(),
           lane = a.newId(), addresses = a.newId();
  a.add(EntryPoint, {5, main}, "main", {arguments, workgroup, lane});
  a.add(ExecutionMode, {main, 17, subgroupSize, 1, 1});
  a.add(Decorate, {workgroup, builtIn, workgroupId});
  a.add(Decorate, {lane, builtIn, laneId});
  a.add(Decorate, {addresses, block});
  for (uint32_t member : {0, 1})
    a.add(MemberDecorate, {addresses, member, offset, 8 * member});

  uint32_t none = a.type(TypeVoid), signature = a.type(TypeFunction, {none}),
           word = a.type(TypeInt, {32, 0}), wide = a.type(TypeInt, {64, 0}),
           triple = a.type(TypeVector, {word, 3});
  uint32_t element = isBFloat ? a.type(TypeFloat, {16, 0})
                     : probe.element == "i32"
                         ? a.type(TypeInt, {32, 1})
                         : a.type(TypeFloat, {8 * probe.elementBytes()});
  uint32_t pair = a.type(TypeVector, {element, 2});
  auto constant = [&](uint32_t number) {
    return a.value(Constant, word, {number});
  };
  auto pointer = [&](uint32_t storage, uint32_t to) {
    return a.type(TypePointer, {storage, to});
  };
  uint32_t zero = constant(0), one = constant(1), four = constant(4),
           sixteen = constant(16), lanes = constant(subgroupSize),
           stride = constant(probe.columns * probe.elementBytes() / 4);
  uint32_t matrix = a.type(
      TypeMatrix, {element, constant(subgroupScope), constant(probe.rows),
                   constant(probe.columns), constant(probe.use)});
  a.add(TypeStruct, {addresses, wide, wide});
  a.add(Variable, {pointer(pushConstant, addresses), arguments, pushConstant});
  a.add(Variable, {pointer(input, triple), workgroup, input});
  a.add(Variable, {pointer(input, word), lane, input});
  uint32_t toAddress = pointer(pushConstant, wide),
           toWord = pointer(physical, word),
           toMatrix = pointer(function, matrix),
           toElement = pointer(function, element);

  a.add(Function, {none, main, 0, signature});
  a.type(Label);
  uint32_t held = a.value(Variable, toMatrix, {function});
  auto argument = [&](uint32_t number) {
    return a.value(Load, wide,
                   {a.value(AccessChain, toAddress, {arguments, number})});
  };
  uint32_t positions = a.value(ConvertUToPtr, toWord, {argument(zero)});
  a.add(Store, {held, a.value(MatrixLoad, matrix,
                              {positions, zero, stride, aligned, 16})});
  uint32_t length = a.value(MatrixLength, word, {matrix}),
           group = a.value(CompositeExtract, word,
                           {a.value(Load, triple, {workgroup}), 0}),
           number = a.value(UMod, word, {group, length}),
           own = a.value(Load, element,
                         {a.value(AccessChain, toElement, {held, number})});
  if (probe.elementBytes() == 2)
    own = a.value(CompositeConstruct, pair, {own, own});
  uint32_t report = a.value(
               BitFieldInsert, word,
               {a.value(Bitcast, word, {own}), length, sixteen, sixteen}),
           index = a.value(IAdd, word,
                           {a.value(IMul, word, {group, lanes}),
                            a.value(Load, word, {lane})}),
           bytes =
               a.value(UConvert, wide, {a.value(IMul, word, {index, four})}),
           address = a.value(IAdd, wide, {argument(one), bytes});
  a.add(Store, {a.value(ConvertUToPtr, toWord, {address}), report, aligned, 4});
  a.add(Return, {});
  a.add(FunctionEnd, {});
  return a.words;
}

/// What each bit of a report's index adds to its position. Empty unless that
/// explains every report.
static std::vector<uint32_t> findSteps(const Probe &probe, Bytes bytes,
                                       uint32_t subgroupSize) {
  std::vector<uint32_t> reports(bytes.size() / 4), steps;
  std::memcpy(reports.data(), bytes.data(), bytes.size());
  uint32_t length = reports.front() >> 16;
  if (!std::has_single_bit(length) || length > maxLaneElements)
    return {};
  auto position = [&](uint32_t index) { return reports[index] % ordinaryBit; };
  for (uint32_t bit = 1; bit < length * subgroupSize; bit *= 2)
    steps.push_back(position(bit));
  for (uint32_t index = 0; index < length * subgroupSize; ++index) {
    uint32_t sum = 0;
    for (size_t bit = 0; bit < steps.size(); ++bit)
      sum += (index >> bit & 1) * steps[bit];
    if (sum != position(index))
      return {};
  }
  return coversMatrix(steps, probe.rows * probe.columns)
             ? steps
             : std::vector<uint32_t>();
}

static Result<> runProbes(const Context &context, std::span<const Probe> probes,
                          uint32_t subgroupSize) {
  format::ProgramT program;
  format::PlanT &plan =
      *program.init.emplace_back(std::make_unique<format::PlanT>());
  std::vector<std::vector<uint16_t>> positions;
  std::vector<Region> inputs, outputs;
  for (const Probe &probe : probes) {
    auto number = static_cast<uint32_t>(program.kernels.size());
    auto &kernel =
        *program.kernels.emplace_back(std::make_unique<format::KernelT>());
    kernel.name = "layout_probe";
    kernel.spirv = assemble(probe, subgroupSize);
    kernel.subgroup_size = subgroupSize;
    plan.dispatches.emplace_back(std::make_unique<format::DispatchT>())
        ->kernel = number;

    std::vector<uint16_t> &halves = positions.emplace_back();
    for (uint32_t i = 0; i < probe.rows * probe.columns; ++i)
      halves.insert(halves.end(), probe.elementBytes() / 2, ordinaryBit + i);
    inputs.push_back({2 * halves.size()});
    outputs.push_back({sizeof(uint32_t) * maxLaneElements * subgroupSize});
  }
  Pipelines pipelines;
  PUMICE_TRY(pipelines.build(context, program, {}));
  PUMICE_ASSIGN(Arena memory, Arena::allocate(context, MemoryUse::Kernels,
                                              {inputs, outputs}));
  std::vector<Upload> uploads(probes.size());
  for (size_t i = 0; i < probes.size(); ++i)
    uploads[i] = {std::as_bytes(std::span(positions[i])), inputs[i]};
  PUMICE_TRY(upload(context, uploads));
  PUMICE_TRY(executeOnce(context, [&](Encoder &encoder) {
    for (size_t i = 0; i < probes.size(); ++i) {
      pipelines.bind(encoder, i, {{inputs[i].address(), outputs[i].address()}});
      encoder.dispatch({maxLaneElements, 1, 1});
    }
  }));
  PUMICE_ASSIGN(auto reports, readRegions(context, outputs));
  for (size_t i = 0; i < probes.size(); ++i)
    *probes[i].steps = findSteps(probes[i], reports[i], subgroupSize);
  return {};
}

Target Device::measureTarget() const {
  Target target = describeTarget(info());
  for (const MatrixShape &shape : target.matrices)
    if ((shape.accumulator == "f32" || shape.accumulator == "i32") &&
        std::max(shape.m, shape.n) * std::max(shape.n, shape.k) <=
            ordinaryBit / 2)
      target.layouts.push_back({.shape = shape});
  std::vector<Probe> probes;
  for (auto &[shape, lhs, rhs, sum] : target.layouts) {
    probes.push_back({shape.accumulator, shape.m, shape.n, 2, &sum});
    if (shape.operand.ends_with("f16")) {
      probes.push_back({shape.operand, shape.m, shape.k, 0, &lhs});
      probes.push_back({shape.operand, shape.k, shape.n, 1, &rhs});
    }
  }
  // A failure is not fatal: kernels work without a layout, only more slowly.
  if (Result<> measured = probes.empty()
                              ? Result<>()
                              : runProbes(*shared, probes, target.subgroupSize);
      !measured)
    shared->log(LogLevel::Warning,
                "cannot measure the lane layout of matrices: ",
                measured.error().message);
  std::erase_if(target.layouts,
                [](const MatrixLayout &layout) { return layout.sum.empty(); });
  return target;
}
