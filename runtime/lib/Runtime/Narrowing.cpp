#include "Footprint.h"

#include <algorithm>
#include <utility>

using namespace pumice;

static Result<> narrowDimension(format::ModuleT &module,
                                const std::string &name, Interval wanted) {
  auto found =
      std::ranges::find(module.dimensions, name, &format::DimensionT::name);
  if (found == module.dimensions.end())
    return fail(ErrorCode::InvalidArgument, "there is no dimension '", name,
                "'; the module has ",
                listQuoted(module.dimensions, &format::DimensionT::name));
  format::DimensionT &dimension = **found;
  int64_t min = dimension.min, max = dimension.max, step = dimension.step;
  auto refuse = [&](const char *why) {
    return fail(ErrorCode::InvalidArgument, "dimension '", name,
                "' was compiled for ", min, "..", max, ':', step, ", and ",
                wanted.min, "..", wanted.max, why);
  };
  if (wanted.max > max)
    return refuse(" goes beyond that; compile with wider bounds");
  if (wanted.max < min || wanted.min > wanted.max)
    return refuse(" holds none of those sizes");
  dimension.min += alignUp(std::max(wanted.min, min) - min, step);
  dimension.max = min + (wanted.max - min) / step * step;
  if (dimension.min > dimension.max)
    return refuse(" holds none of those sizes");
  return {};
}

/// Drops the plans that no size within the bounds would take.
static void dropUnreachablePlans(format::ProgramT &program,
                                 Dimensions dimensions) {
  std::set<uint32_t> covered;
  for (auto &variant : std::exchange(program.variants, {})) {
    auto reaches = [&](uint32_t format::DimensionT::*size) {
      return std::ranges::equal(variant->bounds, dimensions,
                                std::greater_equal(), {}, size);
    };
    if (covered.contains(variant->entry_point) ||
        !reaches(&format::DimensionT::min))
      continue;
    if (reaches(&format::DimensionT::max)) {
      covered.insert(variant->entry_point);
      program.entry_plans[variant->entry_point] = std::move(variant->plan);
    } else {
      program.variants.push_back(std::move(variant));
    }
  }
}

Result<std::shared_ptr<const format::ModuleT>>
pumice::narrowBounds(std::shared_ptr<const format::ModuleT> original,
                     const std::map<std::string, Interval> &bounds) {
  if (bounds.empty())
    return original;
  auto module = std::make_shared<format::ModuleT>(*original);
  for (const auto &[name, wanted] : bounds)
    PUMICE_TRY(narrowDimension(*module, name, wanted));

  for (const auto &program : module->programs)
    dropUnreachablePlans(*program, module->dimensions);

  // A size that the original bounds allowed can only fail by being negative.
  for (size_t entry = 0; entry < module->entry_points.size(); ++entry)
    if (Result<PortSizes> sizes = measurePorts(*module, entry); !sizes)
      return fail(
          ErrorCode::InvalidArgument,
          "the bounds are too small for the model: ", sizes.error().message);
  return module;
}
