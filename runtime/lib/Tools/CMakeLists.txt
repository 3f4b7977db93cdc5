# What command-line tools need and applications do not: tensor files, literals
# and reports.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(PumiceTools STATIC ${sources})
target_link_libraries(PumiceTools
  PUBLIC PumiceRuntime
  PRIVATE nlohmann_json::nlohmann_json)
