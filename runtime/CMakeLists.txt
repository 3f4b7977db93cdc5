cmake_minimum_required(VERSION 3.25)
project(PumiceRuntime LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  option(PUMICE_BUILD_TESTS "Build the unit tests, which need GoogleTest" OFF)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Vulkan's structures are written with only the fields that matter.
add_compile_options(-Wno-missing-field-initializers)

find_package(flatbuffers REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_package(tl-expected 1.2 REQUIRED)

add_subdirectory(lib/Format)
add_subdirectory(lib/Runtime)
add_subdirectory(lib/Tools)
add_subdirectory(../tools/pumice-run pumice-run)
