qsm_library(counters qsm_sm qsm_store)
