qsm_library(sm qsm_routing)
