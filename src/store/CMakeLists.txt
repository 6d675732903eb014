qsm_library(store qsm_fabric PkgConfig::GNUTLS PkgConfig::LZ4 PkgConfig::SQLITE)
