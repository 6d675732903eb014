qsm_library(sim_program qsm_sim PkgConfig::JANSSON)
target_compile_definitions(qsm_sim_program PRIVATE
  PRELOAD_FROM_BIN="../${preload_dir}/$<TARGET_FILE_NAME:qsm-sim-umad>")

qsm_program(qsm-sim qsm_sim_program)
add_dependencies(qsm-sim qsm-sim-umad)
