qsm_library(routing qsm_fabric PkgConfig::JANSSON Threads::Threads m)
