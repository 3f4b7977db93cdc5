# What command-line tools need and applications do not: tensor files, literals
# and reports.
add_library(PumiceTools STATIC
  Arguments.cpp
  Description.cpp
  Difference.cpp
  HostTensor.cpp
  Literal.cpp
  Npy.cpp
  Profile.cpp
  Report.cpp
  Run.cpp)
target_link_libraries(PumiceTools
  PUBLIC PumiceRuntime
  PRIVATE nlohmann_json::nlohmann_json)
