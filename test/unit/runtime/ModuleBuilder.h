#ifndef PUMICE_TEST_MODULEBUILDER_H
#define PUMICE_TEST_MODULEBUILDER_H

#include "TestSupport.h"
#include "pumice/Format/ModuleFile.h"

namespace pumice::test {

using format::Space;

/// Reads postfix text such as "d0 4 ceildiv", where d0 is dimension 0.
std::unique_ptr<format::SizeT> parseSize(const std::string &postfix);

/// `count` floats at the start of a buffer.
format::Buffer reads(Space space, uint32_t index, uint64_t count);
format::Buffer writes(Space space, uint32_t index, uint64_t count);

/// A vector of f32.
struct Vector {
  std::string name, size;
};

/// Builds small modules of GLSL kernels, in place of the compiler.
class ModuleBuilder {
public:
  void addDimension(const std::string &name, uint32_t min, uint32_t max,
                    uint32_t step = 1);
  void addWeight(const std::string &name, std::vector<float> values);
  void addState(const Vector &state);
  void addEntryPoint(const std::string &name, const std::vector<Vector> &inputs,
                     const std::vector<Vector> &outputs);

  /// Has an empty plan for each entry point so far.
  format::ProgramT &addProgram(const std::string &name);
  /// These add to the latest program.
  format::PlanT &addInitPlan();
  format::PlanT &addCheck(const std::vector<float> &input,
                          const std::vector<float> &output);
  format::PlanT &addVariant(std::vector<uint32_t> bounds);
  format::PlanT &entryPlan(size_t entry = 0);

  /// Appends a dispatch of a new kernel, after a barrier. Each invocation runs
  /// `body` once with its index in `i`. The arguments are the arrays a, b, c
  /// and so on: of uint for the parameter block, and otherwise of float.
  format::DispatchT &dispatch(format::PlanT &plan,
                              const std::string &workgroups,
                              std::vector<format::Buffer> arguments,
                              const std::string &body);

  /// Appends a marker to the first entry plan, after its dispatches so far.
  format::MarkerT &mark(format::Flow flow,
                        std::optional<format::Buffer> condition = {});

  Result<> write(const std::filesystem::path &path);
  /// The bytes of the file.
  std::string serialize();
  ModuleFile build();

  format::ModuleT module;

private:
  std::vector<std::vector<float>> weights;
};

/// y = x + 1, for vectors of four.
ModuleBuilder addOne();
/// y is x followed by z, plus their length n, which is 0, 2, 4 or 6.
ModuleBuilder concatenate();
/// "add" adds two elements to a total and returns it; "negated" reads the
/// total.
ModuleBuilder accumulator();

} // namespace pumice::test

#endif // PUMICE_TEST_MODULEBUILDER_H
