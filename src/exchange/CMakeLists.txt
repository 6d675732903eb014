qsm_library(exchange qsm_routing qsm_policy)
