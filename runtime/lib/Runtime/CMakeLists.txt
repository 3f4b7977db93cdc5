file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(PumiceRuntime STATIC ${sources} ${VOLK_DIR}/volk.c)
set_source_files_properties(${VOLK_DIR}/volk.c
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(PumiceRuntime SYSTEM
  PRIVATE ${VOLK_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(PumiceRuntime
  PUBLIC PumiceFormat
  PRIVATE Vulkan::Headers Threads::Threads ${CMAKE_DL_LIBS})
