qsm_library(sim qsm_mad PkgConfig::JANSSON)
