qsm_library(mad qsm_base PkgConfig::UMAD)
