file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(PumiceCompiler STATIC ${sources})
add_dependencies(PumiceCompiler PumiceGenerated)
target_include_directories(PumiceCompiler PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(PumiceCompiler PUBLIC PumiceFormat PumiceMLIR)
set_target_properties(PumiceCompiler PROPERTIES
  UNITY_BUILD ${PUMICE_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder)
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

# Static, so that the tools need no library that a user might lack.
find_package(PkgConfig REQUIRED)
pkg_check_modules(Shaderc REQUIRED IMPORTED_TARGET shaderc_combined spirv glslang)
target_link_libraries(PumiceCompiler PRIVATE PkgConfig::Shaderc)
target_precompile_headers(PumiceCompiler PRIVATE Precompiled.h)

# What the compiler carries with it: its version, and the bundled targets.
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_include_directories(PumiceCompiler PRIVATE ${embedded})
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
