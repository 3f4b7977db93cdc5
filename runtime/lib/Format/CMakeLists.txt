find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/include)
add_custom_command(
  OUTPUT ${generated}/pumice/Format/Module_generated.h
  COMMAND flatbuffers::flatc --cpp --gen-object-api --scoped-enums
          -o ${generated}/pumice/Format ${CMAKE_CURRENT_SOURCE_DIR}/Module.fbs
  DEPENDS Module.fbs)

# What the compiler and the runtime share. It needs neither LLVM nor Vulkan.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(PumiceFormat STATIC ${sources} ${generated}/pumice/Format/Module_generated.h)
target_compile_features(PumiceFormat PUBLIC cxx_std_20)
target_include_directories(PumiceFormat PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(PumiceFormat SYSTEM
  PUBLIC ${generated} PRIVATE ${XXHASH_INCLUDE_DIR})
# Only its headers, so that the host's package serves a cross-compiler too.
target_include_directories(PumiceFormat SYSTEM PUBLIC
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(PumiceFormat
  PUBLIC tl::expected
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
