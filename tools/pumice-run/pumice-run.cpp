#include "pumice/Format/Interruption.h"
#include "pumice/Tools/Run.h"

#include <CLI/CLI.hpp>

#include <iostream>

using namespace pumice;

/// Unlike CLI::Range, refuses NaN.
static CLI::Validator between(double min, double max) {
  auto check = [=](const std::string &text) {
    double value = 0;
    if (CLI::detail::lexical_cast(text, value) && value >= min && value <= max)
      return std::string();
    return concat("expected a number from ", min, " to ", max, ", found '",
                  text, "'");
  };
  return {check, ""};
}

static void addRunOptions(CLI::App &app, RunOptions &options) {
  auto addList = [&](const char *flag, std::vector<std::string> &values,
                     const char *form, const char *help) {
    app.add_option(flag, values, help)
        ->allow_extra_args(false)
        ->option_text(form);
  };
  app.option_defaults()->group("Running");
  addList("--input", options.inputs, "[NAME=]VALUE",
          "An input: @file.npy, or a literal such as '2x2xf32=1 2 3 4'");
  app.add_flag("--random-inputs", options.randomInputs,
               "Invent the inputs that are not given");
  addList("--output", options.outputs, "[NAME=]@FILE",
          "Write an output as .npy; without any, outputs are printed");
  addList("--expect", options.expectations, "[NAME=]VALUE",
          "Fail unless an output is close to this");
  app.add_option(
         "--tolerance", options.tolerance,
         "The relative L2 error that --expect allows (default: 1e-4, or "
         "1e-2 for 16-bit outputs)")
      ->check(between(0, 1e6));
  addList("--entry", options.entries, "NAME",
          "The entry point; repeat it to run several in one session");
  app.add_option("--device", options.device.selector,
                 "An index from --list-devices, or part of a name")
      ->option_text("N|NAME");
  app.add_option("--program", options.module.program,
                 "Use this program of the module, or fail")
      ->check(between(0, 65535))
      ->option_text("N");

  auto disable = [&](const std::vector<std::string> &names) {
    Result<std::set<Feature>> features = parseFeatures(names);
    if (!features)
      throw CLI::ValidationError("--disable", features.error().message);
    options.device.disabledFeatures = *features;
  };
  app.add_option_function<std::vector<std::string>>(
         "--disable", disable,
         "Treat a feature, such as cooperative_matrix, as missing")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->option_text("FEATURE,...");
  app.add_option("--cache", options.device.cacheFolder,
                 "Keep built pipelines in this folder")
      ->option_text("FOLDER");

  app.option_defaults()->group("Measuring");
  app.add_flag("--benchmark", options.benchmark, "Time the whole run");
  app.add_flag("--profile", options.profile, "Time each dispatch");
  app.add_option("--trace", options.tracePath,
                 "Profile, and write a trace that Perfetto opens")
      ->option_text("FILE");
  app.add_option("--warmup", options.timing.warmupSeconds,
                 "How long to run before timing (default: 0.5)")
      ->check(between(0, 600))
      ->option_text("SECONDS");
  app.add_option("--time-limit", options.timing.limitSeconds,
                 "About how long to time each entry point, on the device only")
      ->check(between(1e-4, 600))
      ->option_text("SECONDS");
  app.add_flag("--serial", options.module.serial,
               "Put a barrier before every dispatch");
  app.add_flag("--statistics", options.module.statistics,
               "Add the driver's figures for each kernel to the report");
  app.add_option("--report", options.reportPath,
                 "Write the device, program, dispatches and times as JSON")
      ->option_text("FILE");
  app.add_flag("--verbose", options.verbose,
               "Say which device and program were chosen, and why");

  app.option_defaults()->group("Checking");
  app.add_flag("--validate", options.device.validate,
               "Run the Khronos validation layer; any message is an error");
  app.add_flag("--poison", options.module.poison,
               "Fill memory with NaNs first, and check for stray writes");
  app.add_flag("--cross-check", options.crossCheck,
               "Give all entries the same inputs, and compare their outputs");
  app.add_flag("--fail-checks", options.module.failChecks,
               "Make known-answer checks fail, to test the fall-back");
}

static int reportError(std::string_view message) {
  std::cerr << "pumice-run: error: " << message << '\n';
  return 1;
}

int main(int argc, char **argv) try {
  endCleanlyWhenInterrupted();
  CLI::App app("Runs a compiled Pumice module on a Vulkan device.",
               "pumice-run");
  app.set_version_flag("--version", "pumice-run " PUMICE_VERSION);
  RunOptions options;
  CLI::Option *module =
      app.add_option("module", options.modulePath, "A .pumice file");
  addRunOptions(app, options);

  app.option_defaults()->group("Describing, instead of running");
  CLI::Option *describe =
      app.add_flag("--describe", "Print the module as JSON")->needs(module);
  CLI::Option *build =
      app.add_flag("--build-only", "Build the pipelines, and print each "
                                   "kernel's registers and spills")
          ->needs(module)
          ->excludes(describe);
  CLI::Option *list =
      app.add_flag("--list-devices", "List the devices")->excludes(module);
  CLI::Option *target =
      app.add_flag("--describe-device", "Print the device as a target")
          ->excludes(module, list);
  for (const char *writer : {"--output", "--expect", "--report", "--trace"})
    app.get_option(writer)->excludes(describe, build, list, target);
  CLI11_PARSE(app, argc, argv);
  if (!*module && !*list && !*target)
    return reportError("no module was given; see --help");

  Result<> result;
  if (*list)
    result = printDevices(std::cout);
  else if (*target)
    result = printDeviceTarget(options.device, std::cout, std::cerr);
  else if (*describe)
    result = printModule(options.modulePath, std::cout);
  else if (*build)
    result = buildModule(options, std::cout, std::cerr);
  else
    result = runModule(options, std::cout, std::cerr);
  if (!result)
    return reportError(result.error().message);
  return std::cout.flush() ? 0 : reportError("cannot write to standard output");
} catch (const std::bad_alloc &) {
  return reportError("out of host memory");
} catch (const std::exception &error) {
  return reportError(error.what());
}
