qsm_library(daemon qsm_member qsm_api qsm_transport
            PkgConfig::GNUTLS PkgConfig::SYSTEMD)
qsm_program(qsmd qsm_daemon)
