qsm_library(base)
