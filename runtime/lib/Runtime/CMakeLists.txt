find_package(Threads REQUIRED)

add_library(PumiceRuntime STATIC
  Arena.cpp
  ArenaAllocator.cpp
  Commands.cpp
  Context.cpp
  Control.cpp
  Device.cpp
  DeviceTensor.cpp
  EntryRunner.cpp
  Features.cpp
  Footprint.cpp
  FreeRanges.cpp
  Instance.cpp
  LoadedProgram.cpp
  Memory.cpp
  Module.cpp
  Narrowing.cpp
  PhysicalDevice.cpp
  PipelineCache.cpp
  Pipelines.cpp
  Plans.cpp
  Poison.cpp
  Policy.cpp
  Ports.cpp
  Queue.cpp
  Replays.cpp
  Session.cpp
  Tensor.cpp
  Timing.cpp
  Transfer.cpp
  ${VOLK_DIR}/volk.c)
target_include_directories(PumiceRuntime SYSTEM
  PRIVATE ${VOLK_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(PumiceRuntime
  PUBLIC PumiceFormat
  PRIVATE Vulkan::Headers Threads::Threads ${CMAKE_DL_LIBS})
