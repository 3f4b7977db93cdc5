add_library(PumiceCApi OBJECT Boundary.cpp Devices.cpp Modules.cpp Sessions.cpp)
target_compile_definitions(PumiceCApi
  PUBLIC PUMICE_BUILDING PRIVATE PUMICE_VERSION="${PROJECT_VERSION}")
target_include_directories(PumiceCApi PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(PumiceCApi SYSTEM PUBLIC ${VOLK_DIR})
target_link_libraries(PumiceCApi PUBLIC PumiceRuntime Vulkan::Headers)

# The library that applications ship. It exports the C API and nothing else.
add_library(pumice SHARED)
add_library(Pumice::pumice ALIAS pumice)
target_link_libraries(pumice PRIVATE PumiceCApi)
set(headers ${PROJECT_SOURCE_DIR}/include)
target_sources(pumice INTERFACE FILE_SET HEADERS BASE_DIRS ${headers} FILES
  ${headers}/pumice/pumice.h
  ${headers}/pumice/pumice.hpp
  ${headers}/pumice/pumice_vulkan.h)
set_target_properties(pumice PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
if(MINGW)
  target_link_options(pumice PRIVATE -static LINKER:--gc-sections)
elseif(APPLE)
  target_link_options(pumice PRIVATE LINKER:-dead_strip LINKER:-exported_symbol,_pumice_*)
elseif(LINUX OR ANDROID)
  target_link_options(pumice PRIVATE LINKER:--gc-sections
    LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
if(ANDROID)
  # Some devices have pages of 16 KiB, and refuse a library that is aligned to less.
  target_link_options(pumice PRIVATE LINKER:-z,max-page-size=16384)
endif()

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Pumice)
write_basic_package_version_file(PumiceConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
# Relative to the .pc file, so that the installed tree can move.
foreach(folder LIBDIR INCLUDEDIR)
  file(RELATIVE_PATH relative_${folder}
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_${folder}})
endforeach()
configure_file(pumice.pc.in pumice.pc @ONLY)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS pumice EXPORT Pumice FILE_SET HEADERS)
install(EXPORT Pumice
  NAMESPACE Pumice:: FILE PumiceConfig.cmake DESTINATION ${package})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/PumiceConfigVersion.cmake
  DESTINATION ${package})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pumice.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
