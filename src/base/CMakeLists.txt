qsm_library(base PkgConfig::JANSSON PkgConfig::GNUTLS)
