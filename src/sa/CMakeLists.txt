qsm_library(sa qsm_fabric)
