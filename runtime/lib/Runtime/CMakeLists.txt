add_library(PumiceRuntime STATIC
  Arena.cpp
  ArenaAllocator.cpp
  Commands.cpp
  Context.cpp
  Control.cpp
  Cursor.cpp
  Device.cpp
  DeviceTensor.cpp
  EntryRunner.cpp
  Features.cpp
  Footprint.cpp
  FreeRanges.cpp
  Instance.cpp
  LayoutProbe.cpp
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
  Requirements.cpp
  Session.cpp
  Tensor.cpp
  Timing.cpp
  Transfer.cpp
  Workers.cpp
  ${VOLK_DIR}/volk.c)
set_source_files_properties(${VOLK_DIR}/volk.c
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(PumiceRuntime SYSTEM
  PRIVATE ${VOLK_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(PumiceRuntime
  PUBLIC PumiceFormat
  PRIVATE Vulkan::Headers Threads::Threads ${CMAKE_DL_LIBS})
