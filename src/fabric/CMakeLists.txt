qsm_library(fabric qsm_mad)
