# The programs of the guest. `run` builds the kernel's module, against the kernel that it boots.
add_executable(linux_sim bridge.c packets.c)
target_link_libraries(linux_sim PRIVATE qsm_sim_program)
add_executable(linux_resolve resolve.c)
set_target_properties(linux_sim linux_resolve PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
