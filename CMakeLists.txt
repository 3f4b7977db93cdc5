cmake_minimum_required(VERSION 3.25)
project(Pumice VERSION 0.1.0 LANGUAGES C CXX)

option(PUMICE_BUILD_COMPILER "Build the compiler, which needs MLIR" ON)
option(PUMICE_BUILD_PYTHON "Build the Python extension, which needs nanobind" ON)
option(PUMICE_BUILD_TESTS "Build the unit tests, which need GoogleTest" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-unused-parameter)

add_subdirectory(runtime)

if(PUMICE_BUILD_COMPILER)
  include(cmake/PumiceMLIR.cmake)
  add_subdirectory(include)
  add_subdirectory(lib)
  add_subdirectory(tools)
  if(PUMICE_BUILD_TESTS)
    add_subdirectory(test/unit/compiler)
    add_subdirectory(test/fuzz)
  endif()
endif()

if(PUMICE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
