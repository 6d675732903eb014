# How a folder of src/ becomes a library, and its main.c a program.

add_custom_target(layers
  COMMAND ${CMAKE_COMMAND} -DSOURCES=${PROJECT_SOURCE_DIR}/src -P ${CMAKE_CURRENT_LIST_DIR}/layers.cmake
  VERBATIM)

# qsm_library(NAME LIBRARY...) builds every .c file of this folder but main.c as qsm_NAME.
function(qsm_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  if(NOT sources)
    add_library(qsm_${name} INTERFACE)
    target_link_libraries(qsm_${name} INTERFACE ${ARGN})
    return()
  endif()
  add_library(qsm_${name} STATIC ${sources})
  target_include_directories(qsm_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(qsm_${name} PUBLIC ${ARGN})
  add_dependencies(qsm_${name} layers)
endfunction()

# qsm_program(NAME LIBRARY) links this folder's main.c into bin/NAME.
function(qsm_program name library)
  add_executable(${name} main.c)
  target_link_libraries(${name} PRIVATE ${library})
endfunction()
