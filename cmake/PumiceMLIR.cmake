# MLIR as the compiler uses it: linked statically, behind a precompiled header.

find_package(MLIR 22.1 REQUIRED CONFIG)
find_program(PUMICE_TABLEGEN mlir-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

# MLIR's own targets would pull in the whole shared libLLVM. Given the archives
# instead, the linker keeps the tenth that is used.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(FILTER archives EXCLUDE REGEX "Test|CAPI")
add_library(PumiceMLIR INTERFACE)
target_include_directories(PumiceMLIR SYSTEM INTERFACE
  ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
target_include_directories(PumiceMLIR INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(PumiceMLIR INTERFACE ${archives} -lz -lzstd)
target_link_options(PumiceMLIR INTERFACE LINKER:--gc-sections,--as-needed)

add_custom_target(PumiceGenerated)

# pumice_tablegen(<file.td under include/> <output> <flag> [<output> <flag>]...
#                 [DIALECT <name>])
# Outputs land beside the .td file's own path, under the build's include/.
function(pumice_tablegen source)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DIALECT" "")
  cmake_path(GET source PARENT_PATH folder)
  set(folder ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${folder})
  if(arg_DIALECT)
    set(filters -dialect=${arg_DIALECT} -attrdefs-dialect=${arg_DIALECT}
                -typedefs-dialect=${arg_DIALECT})
  endif()
  while(arg_UNPARSED_ARGUMENTS)
    list(POP_FRONT arg_UNPARSED_ARGUMENTS output flags)
    separate_arguments(flags)
    add_custom_command(OUTPUT ${folder}/${output}
      COMMAND ${PUMICE_TABLEGEN} ${flags} ${filters} --write-if-changed
              -I ${PROJECT_SOURCE_DIR}/include -I ${MLIR_INCLUDE_DIRS}
              ${PROJECT_SOURCE_DIR}/include/${source}
              -o ${folder}/${output} -d ${folder}/${output}.d
      DEPENDS ${PROJECT_SOURCE_DIR}/include/${source}
      DEPFILE ${folder}/${output}.d)
    list(APPEND outputs ${folder}/${output})
  endwhile()
  string(MAKE_C_IDENTIFIER ${source} target)
  add_custom_target(${target} DEPENDS ${outputs})
  add_dependencies(PumiceGenerated ${target})
endfunction()

file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
add_library(PumicePrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(PumicePrecompiled PRIVATE PumiceMLIR)
target_precompile_headers(PumicePrecompiled PRIVATE lib/Precompiled.h)

# pumice_add_library(<folder of lib/> [<folder that it uses>]...)
# Dialect/Kernel/IR becomes PumiceDialectKernelIR. The folders that it uses must
# have been added already, and its files may include headers of no others.
function(pumice_add_library folder)
  set(libraries ${folder} ${ARGN})
  list(TRANSFORM libraries REPLACE "/" "")
  list(TRANSFORM libraries PREPEND Pumice)
  list(POP_FRONT libraries name)
  file(GLOB files CONFIGURE_DEPENDS
    ${folder}/*.* ${PROJECT_SOURCE_DIR}/include/pumice/${folder}/*.*)
  add_custom_command(OUTPUT ${name}.checked DEPENDS ${files} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} "-DUSES=${ARGN}" "-DFILES=${files}"
            -P ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.checked)
  add_library(${name} STATIC ${files} ${name}.checked)
  add_dependencies(${name} PumiceGenerated)
  target_link_libraries(${name} PUBLIC ${libraries} PumiceMLIR)
  target_precompile_headers(${name} REUSE_FROM PumicePrecompiled)
  set_target_properties(${name} PROPERTIES
    UNITY_BUILD ${PUMICE_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
  foreach(library IN LISTS libraries)
    if(NOT TARGET ${library})
      message(SEND_ERROR "${name} cannot use ${library}, which is not below it.")
    endif()
  endforeach()
endfunction()

# An executable on the compiler's libraries.
function(pumice_add_tool name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE PumiceCompiler)
  target_precompile_headers(${name} REUSE_FROM PumicePrecompiled)
endfunction()
