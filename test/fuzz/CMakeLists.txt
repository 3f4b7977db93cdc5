# libFuzzer comes with Clang.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

# The parsers, built a second time with sanitizers and coverage.
set(runtime ${PROJECT_SOURCE_DIR}/runtime)
get_target_property(format_sources PumiceFormat SOURCES)
list(FILTER format_sources INCLUDE REGEX "\\.cpp$")
list(FILTER format_sources EXCLUDE REGEX ModuleWriter)
add_library(PumiceFuzzed STATIC
  ${format_sources}
  ${runtime}/lib/Runtime/Tensor.cpp
  ${runtime}/lib/Runtime/Workers.cpp
  ${runtime}/lib/Tools/Difference.cpp
  ${runtime}/lib/Tools/HostTensor.cpp
  ${runtime}/lib/Tools/Literal.cpp
  ${runtime}/lib/Tools/Npy.cpp
  ${PROJECT_SOURCE_DIR}/lib/Support/Safetensors.cpp
  ${PROJECT_SOURCE_DIR}/lib/Target/Tuning.cpp)
# For its generated header.
add_dependencies(PumiceFuzzed PumiceFormat)
# clang-tidy has seen these files already.
set_target_properties(PumiceFuzzed PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(PumiceFuzzed
  PUBLIC ${PROJECT_SOURCE_DIR}/include ${runtime}/include ${runtime}/lib)
target_include_directories(PumiceFuzzed SYSTEM PUBLIC
  $<TARGET_PROPERTY:PumiceFormat,INCLUDE_DIRECTORIES> ${LLVM_INCLUDE_DIRS})
target_compile_definitions(PumiceFuzzed
  PUBLIC FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION _GLIBCXX_ASSERTIONS)
# Unoptimised, which keeps the build short.
set(instrumented -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(PumiceFuzzed PUBLIC ${instrumented} -O0 -g1)
target_link_options(PumiceFuzzed PUBLIC ${instrumented})
target_link_libraries(PumiceFuzzed PUBLIC
  ${LLVM_LIBRARY_DIR}/libLLVMSupport.a ${LLVM_LIBRARY_DIR}/libLLVMDemangle.a)
target_precompile_headers(PumiceFuzzed PRIVATE Fuzz.h)

foreach(parser Literal Module Npy Safetensors Target Tuning)
  string(TOLOWER pumice-fuzz-${parser} name)
  add_executable(${name} Fuzz${parser}.cpp)
  target_link_libraries(${name} PRIVATE PumiceFuzzed)
  target_precompile_headers(${name} REUSE_FROM PumiceFuzzed)
endforeach()
