# cmake -P: fails if one of FILES includes a header of Pumice's that is not in or
# above FOLDER or one of the folders that it USES.
cmake_minimum_required(VERSION 3.25)
foreach(file IN LISTS FILES)
  file(STRINGS ${file} headers REGEX "^#?include \"pumice/")
  list(TRANSFORM headers REPLACE ".*\"pumice/(.*)/.*" "\\1")
  foreach(used IN LISTS headers)
    if(NOT "${FOLDER};${USES};" MATCHES "(^|;)${used}[/;]")
      message(SEND_ERROR "${file} includes a header of ${used}, which "
                         "lib/CMakeLists.txt does not name for ${FOLDER}.")
    endif()
  endforeach()
endforeach()
