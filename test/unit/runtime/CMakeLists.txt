find_package(GTest REQUIRED)
find_path(SHADERC_INCLUDE_DIR shaderc/shaderc.hpp REQUIRED)
find_library(SHADERC_LIBRARY NAMES shaderc_shared shaderc REQUIRED)

add_executable(pumice-runtime-tests
  ArenaAllocatorTest.cpp
  BoundsTest.cpp
  CApiTest.cpp
  DeviceTensorTest.cpp
  EnduranceTest.cpp
  FailureTest.cpp
  Interposer.cpp
  LendingTest.cpp
  Main.cpp
  ModuleBuilder.cpp
  ModuleFileTest.cpp
  ModuleTest.cpp
  OtherDevicesTest.cpp
  PipelineCacheTest.cpp
  PolicyTest.cpp
  RunTest.cpp
  SessionTest.cpp
  SizeAlgebraTest.cpp
  SizeTest.cpp
  SubmissionTest.cpp
  TargetTest.cpp
  TensorTextTest.cpp
  WorkersTest.cpp)
target_include_directories(pumice-runtime-tests
  PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(pumice-runtime-tests SYSTEM
  PRIVATE ${SHADERC_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(pumice-runtime-tests PRIVATE
  PumiceCApi PumiceTools GTest::gtest nlohmann_json::nlohmann_json
  ${SHADERC_LIBRARY})
target_precompile_headers(pumice-runtime-tests PRIVATE ModuleBuilder.h)
# The C++ wrapper's names would clash with the runtime's own in the other tests,
# with which clang-tidy would then check these.
set_source_files_properties(CApiTest.cpp LendingTest.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
# Optimising the tests would take longer than running them.
target_compile_options(pumice-runtime-tests PRIVATE -O0)
