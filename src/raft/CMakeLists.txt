qsm_library(raft qsm_base PkgConfig::RAFT PkgConfig::UV PkgConfig::GNUTLS)
