# The layers, lowest first. Format is the part of the runtime that has no Vulkan.
set(graph Dialect/Pumice/IR)
set(kernel Dialect/Kernel/IR)
pumice_add_library(Support Format)
pumice_add_library(Target Format Support)
pumice_add_library(${graph} Format Target)
pumice_add_library(${kernel} ${graph})
pumice_add_library(Dialect/Pumice/Transforms Format Support Target ${graph})
pumice_add_library(Dialect/Kernel/Transforms Format Target ${graph} ${kernel})
pumice_add_library(CodeGen ${graph} ${kernel})
pumice_add_library(Schedule Target ${graph} CodeGen)
pumice_add_library(Schedule/Transforms Target ${graph} ${kernel} Dialect/Pumice/Transforms Schedule)
pumice_add_library(Conversion/PumiceToKernel ${graph} ${kernel} CodeGen Schedule)
pumice_add_library(Conversion/CustomToKernel ${graph} ${kernel})
pumice_add_library(Conversion/KernelToSPIRV Target ${kernel} CodeGen)
pumice_add_library(Export Format Support Target ${graph} ${kernel} Dialect/Kernel/Transforms)
pumice_add_library(Compiler Format Target ${graph} ${kernel}
  Dialect/Pumice/Transforms Dialect/Kernel/Transforms Schedule Schedule/Transforms
  Conversion/PumiceToKernel Conversion/CustomToKernel Conversion/KernelToSPIRV Export)

# Static, so that the tools need no library that a user might lack.
find_package(PkgConfig REQUIRED)
pkg_check_modules(Shaderc REQUIRED IMPORTED_TARGET shaderc_combined spirv glslang)
target_link_libraries(PumiceConversionCustomToKernel PRIVATE PkgConfig::Shaderc)

# What the compiler carries with it: its version, and the bundled targets.
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_include_directories(PumiceCompiler PRIVATE ${embedded})
target_include_directories(PumiceTarget PRIVATE ${embedded})
file(CONFIGURE OUTPUT ${embedded}/Version.inc
  CONTENT "#define PUMICE_VERSION \"@PROJECT_VERSION@\"\n")
file(GLOB descriptions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/targets/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${descriptions})
foreach(description IN LISTS descriptions)
  cmake_path(GET description STEM name)
  file(READ ${description} json)
  string(APPEND bundled "{\"${name}\", R\"json(${json})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${embedded}/BundledTargets.inc CONTENT "@bundled@")
