qsm_library(store qsm_fabric PkgConfig::LZ4 PkgConfig::SQLITE)
