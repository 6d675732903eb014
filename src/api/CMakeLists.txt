qsm_library(api qsm_fabric PkgConfig::UV PkgConfig::JANSSON PkgConfig::GNUTLS PkgConfig::MICROHTTPD)
