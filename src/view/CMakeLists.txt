qsm_library(view qsm_exchange qsm_sa qsm_store)
