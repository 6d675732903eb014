# Fails if a file under SOURCES includes a folder that is not in a row below its own.
# Usage: cmake -DSOURCES=src -P cmake/layers.cmake

cmake_minimum_required(VERSION 3.20)

set(rows base mad fabric store "routing,policy" "sm,sa,exchange" counters view command
    "raft,transport,api" member "daemon,ctl")

set(below "")
foreach(row IN LISTS rows)
  string(REPLACE "," ";" folders "${row}")
  foreach(folder IN LISTS folders)
    set(allowed_${folder} ${below} ${folder})
  endforeach()
  list(APPEND below ${folders})
endforeach()
# The simulator is an independent witness, so it sees nothing of the manager. It shares
# the reader of cabling files, which includes nothing of the model.
set(allowed_sim base mad sim exchange/cabling_parse.h)

get_filename_component(SOURCES "${SOURCES}" ABSOLUTE)
file(GLOB_RECURSE files RELATIVE "${SOURCES}" "${SOURCES}/*.[ch]")
foreach(file IN LISTS files)
  string(REGEX MATCH "^[^/]+" folder "${file}")
  get_filename_component(directory "${SOURCES}/${file}" DIRECTORY)
  file(STRINGS "${SOURCES}/${file}" includes REGEX "^[ \t]*#[ \t]*include")
  foreach(line IN LISTS includes)
    string(REGEX REPLACE "^[^\"<]*[\"<]([^\">]+).*" "\\1" header "${line}")
    foreach(root "${directory}" "${SOURCES}")
      get_filename_component(path "${header}" ABSOLUTE BASE_DIR "${root}")
      if(EXISTS "${path}")
        file(RELATIVE_PATH path "${SOURCES}" "${path}")
        string(REGEX MATCH "^[^/]+" used "${path}")
        if(NOT used IN_LIST allowed_${folder} AND NOT path IN_LIST allowed_${folder})
          message(SEND_ERROR "src/${file} includes ${header}: ${folder} may not use ${used}")
        endif()
      endif()
    endforeach()
  endforeach()
endforeach()
