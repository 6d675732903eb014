cmake_minimum_required(VERSION 3.20)
project(qsm VERSION 0.2.0 LANGUAGES C)

option(QSM_WERROR "Treat compiler warnings as errors" OFF)
option(QSM_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(QSM_TESTS "Build the tests, which need cmocka" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Assertions stay in every build: a standby is a better outcome than a master that is wrong.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -UNDEBUG
                    -fstack-protector-strong)
add_compile_definitions(_GNU_SOURCE QSM_VERSION="${PROJECT_VERSION}")
if(QSM_WERROR)
  add_compile_options(-Werror)
endif()
if(QSM_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

foreach(folder base mad fabric store routing policy sa sm counters exchange view command raft transport
               api member daemon ctl sim)
  add_subdirectory(src/${folder})
endforeach()

include(cmake/install.cmake)
include(cmake/packages.cmake)

if(QSM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
