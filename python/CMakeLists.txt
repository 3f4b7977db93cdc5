# `_pumice`: the runtime as a Python extension. It lands beside the tools.
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind REQUIRED CONFIG HINTS ${Python_SITELIB}/nanobind/cmake)

nanobind_add_module(_pumice NB_SUPPRESS_WARNINGS
  bindings/Arrays.cpp
  bindings/Errors.cpp
  bindings/Runtime.cpp)
target_link_libraries(_pumice PRIVATE PumiceTools)
# Another Vulkan user in the process must not see volk's function pointers.
target_link_options(_pumice PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_pumice PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
