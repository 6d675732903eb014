add_library(qsm-sim-umad MODULE adapter.c inbox.c issm.c port.c ../program/protocol.c)
target_include_directories(qsm-sim-umad PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(qsm-sim-umad PRIVATE PkgConfig::UMAD Threads::Threads)
set_target_properties(qsm-sim-umad PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${preload_dir})

# It is loaded into programs that were built without sanitizers.
target_compile_options(qsm-sim-umad PRIVATE -fno-sanitize=all)
target_link_options(qsm-sim-umad PRIVATE -fno-sanitize=all)

install(TARGETS qsm-sim-umad LIBRARY DESTINATION ${preload_dir})
