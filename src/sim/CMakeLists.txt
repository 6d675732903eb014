qsm_library(sim qsm_mad)
target_sources(qsm_sim PRIVATE ../exchange/cabling_parse.c)

# Where `qsm-sim exec` finds its library, in the build tree and once installed.
set(preload_dir lib/qsm)
add_subdirectory(preload)
add_subdirectory(program)
