qsm_library(api qsm_mad PkgConfig::UV PkgConfig::JANSSON)
