#include "Format/Container.h"
#include "Fuzz.h"
#include "pumice/Format/Size.h"

#include <cstring>

using namespace pumice;
using namespace pumice::fuzz;
using container::Preamble;

/// Makes the preamble agree with the rest, which no mutation would by chance.
static void reseal(std::span<std::byte> file) {
  Preamble preamble;
  std::memcpy(&preamble, file.data(), sizeof(preamble));
  preamble.headerBytes =
      std::min(preamble.headerBytes, file.size() - sizeof(preamble));
  preamble.weightOffset = sizeof(preamble) + preamble.headerBytes;
  preamble.weightBytes = file.size() - preamble.weightOffset;
  preamble.checksum = container::checksum(
      preamble, file.subspan(sizeof(preamble), preamble.headerBytes));
  std::memcpy(file.data(), &preamble, sizeof(preamble));
}

static void useSize(const format::SizeT &size, Dimensions dimensions) {
  Result<Interval> bounds = boundSize(size.terms, rangesOf(dimensions));
  require(bounds.has_value(), "a verified size has bounds");
  printSize(size.terms, dimensions);
  for (auto end : {&format::DimensionT::min, &format::DimensionT::max}) {
    std::vector<uint32_t> values;
    for (const auto &dimension : dimensions)
      values.push_back(*dimension.*end);
    int64_t value = evaluateSize(size.terms, values);
    require(value >= bounds->min && value <= bounds->max,
            "a size lies within its bounds");
  }
}

static void usePlan(const format::PlanT &plan, const format::ProgramT &program,
                    Dimensions dimensions) {
  for (const auto &dispatch : plan.dispatches) {
    require(program.kernels[dispatch->kernel]->argument_count ==
                dispatch->arguments.size(),
            "a dispatch has its kernel's arguments");
    for (const auto &size : dispatch->grid)
      useSize(*size, dimensions);
  }
}

/// Takes on trust what the runtime does.
static void useModule(const ModuleFile &file) {
  const format::ModuleT &module = file.header();
  for (size_t i = 0; i < module.weights.size(); ++i)
    std::ignore = file.verifyWeight(i);
  for (const auto &entry : module.entry_points)
    for (const auto *tensors : {&entry->inputs, &entry->outputs})
      for (const auto &tensor : *tensors)
        for (const auto &size : tensor->shape)
          useSize(*size, module.dimensions);
  for (const auto &program : module.programs) {
    for (const auto *plans : {&program->init, &program->entry_plans})
      for (const auto &plan : *plans)
        usePlan(*plan, *program, module.dimensions);
    for (const auto &variant : program->variants) {
      require(variant->entry_point < module.entry_points.size() &&
                  variant->bounds.size() == module.dimensions.size(),
              "a variant has an entry point, and a bound for each dimension");
      usePlan(*variant->plan, *program, module.dimensions);
    }
  }
}

static void fuzzModule(Bytes input) {
  std::ignore = ModuleFile::view(input);
  if (input.size() < sizeof(Preamble))
    return;
  std::vector<std::byte> bytes(input.begin(), input.end());
  reseal(bytes);
  if (Result<ModuleFile> file = ModuleFile::view(bytes))
    useModule(*file);
}

PUMICE_FUZZ(fuzzModule)
