cmake_minimum_required(VERSION 3.25)
project(PumiceRuntime VERSION 0.1.0 LANGUAGES C CXX)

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
include(GNUInstallDirs)

find_package(flatbuffers REQUIRED CONFIG GLOBAL)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(tl-expected 1.2 REQUIRED)
find_package(VulkanHeaders 1.4.311 REQUIRED CONFIG)
find_path(VOLK_DIR volk.c REQUIRED)

add_subdirectory(lib/Format)
add_subdirectory(lib/Runtime)
add_subdirectory(lib/CApi)
add_subdirectory(lib/Tools)
# Most of a file's time goes on its headers, so this is several times as quick.
option(PUMICE_UNITY_BUILD "Compile the sources of each folder together" ON)
set_target_properties(PumiceRuntime PumiceCApi PumiceTools PROPERTIES
  UNITY_BUILD ${PUMICE_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 16)
add_subdirectory(../tools/pumice-run pumice-run)
if(PUMICE_BUILD_TESTS)
  add_subdirectory(../test/unit/runtime tests)
endif()
