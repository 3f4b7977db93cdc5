# pip builds from a bare copy of the sources, with no build/env. This installs
# the C++ libraries of that environment, at the same versions, into the build.

set(pin_list ${PROJECT_SOURCE_DIR}/scripts/conda-packages.txt)
set(libraries ${PROJECT_BINARY_DIR}/libraries)
file(STRINGS ${pin_list} pins REGEX
  "^(cli11|cpp-expected|flatbuffers|libvulkan-headers|nlohmann_json|xxhash) ")
list(JOIN pins "\n" pins)
file(WRITE ${libraries}.txt ${pins})
execute_process(
  COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/create_env.py
          ${libraries} ${libraries}.txt
  COMMAND_ERROR_IS_FATAL ANY)
list(PREPEND CMAKE_PREFIX_PATH ${libraries})
