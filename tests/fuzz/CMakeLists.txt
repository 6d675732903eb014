# Each NAME_fuzz.c becomes the program and test fuzz_NAME. It is linked with the library of every
# folder that it includes a header of. Sample inputs to start from may stand in NAME_corpus/.
#
# By default a small driver gives it a fixed batch of inputs. To search for real:
#   CC=clang cmake -B fuzz -DQSM_TESTS=ON -DQSM_SANITIZE=ON -DQSM_FUZZ=ON
#   cmake --build fuzz --target fuzz_NAME && fuzz/tests/bin/fuzz_NAME

option(QSM_FUZZ "Link the fuzz targets with libFuzzer, which needs clang" OFF)

if(QSM_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "QSM_FUZZ needs clang: configure a new directory with CC=clang")
  endif()
  file(GLOB folders RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/*)
  foreach(folder IN LISTS folders)
    get_target_property(type qsm_${folder} TYPE)
    if(type STREQUAL STATIC_LIBRARY)
      target_compile_options(qsm_${folder} PRIVATE -fsanitize=fuzzer-no-link)
      target_link_options(qsm_${folder} INTERFACE -fsanitize=fuzzer-no-link)
    endif()
  endforeach()
else()
  add_library(fuzz_driver STATIC driver.c)
  target_link_libraries(fuzz_driver PUBLIC qsm_base)
endif()

file(GLOB sources CONFIGURE_DEPENDS *_fuzz.c)
foreach(source IN LISTS sources)
  get_filename_component(file ${source} NAME)
  string(REPLACE _fuzz.c "" name ${file})
  add_executable(fuzz_${name} ${source})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} includes REGEX "^#include \"[a-z]+/")
  foreach(line IN LISTS includes)
    string(REGEX REPLACE "^#include \"([a-z]+)/.*" "qsm_\\1" library "${line}")
    string(REPLACE qsm_cluster cluster_helpers library ${library})
    if(TARGET ${library})
      target_link_libraries(fuzz_${name} PRIVATE ${library})
    endif()
  endforeach()

  if(QSM_FUZZ)
    target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE fuzz_driver)
    file(GLOB samples CONFIGURE_DEPENDS ${name}_corpus/*)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${samples})
    set_tests_properties(fuzz_${name} PROPERTIES TIMEOUT 300 LABELS unit)
  endif()
endforeach()
