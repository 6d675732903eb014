qsm_library(api qsm_command PkgConfig::UV PkgConfig::JANSSON PkgConfig::GNUTLS PkgConfig::MICROHTTPD)

# The web page's files become C strings. A compiler cache would not see what .incbin reads.
file(GLOB page CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
set(entries "")
foreach(path IN LISTS page)
  get_filename_component(name "${path}" NAME)
  file(READ "${path}" hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
  string(APPEND entries "{\"/${name}\", \"${text}\"},\n")
endforeach()
file(GENERATE OUTPUT page_files.h CONTENT "${entries}")
target_include_directories(qsm_api PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
