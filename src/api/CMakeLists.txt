qsm_library(api qsm_command PkgConfig::UV PkgConfig::JANSSON PkgConfig::GNUTLS PkgConfig::MICROHTTPD)
