# `_pumice`: the runtime as a Python extension. It lands beside the tools.
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind REQUIRED CONFIG)

# A wheel has the stable ABI, and so serves every later Python.
file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_pumice STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_pumice PRIVATE PumiceTools)
set_source_files_properties(bindings/Bindings.cpp PROPERTIES
  COMPILE_DEFINITIONS PUMICE_VERSION="${PROJECT_VERSION}")
# Another Vulkan user in the process must not see volk's function pointers.
target_link_options(_pumice PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_pumice PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# In a wheel it is a package of its own, so that the tools can lie beside it.
if(SKBUILD)
  install(PROGRAMS $<TARGET_FILE:_pumice> DESTINATION _pumice
    RENAME __init__$<TARGET_FILE_SUFFIX:_pumice> COMPONENT wheel)
  install(FILES _pumice.pyi DESTINATION _pumice
    RENAME __init__.pyi COMPONENT wheel)
  install(FILES bindings/launch.py DESTINATION _pumice COMPONENT wheel)
  install(TARGETS pumice-compile pumice-opt pumice-run DESTINATION _pumice
    COMPONENT wheel)
endif()
