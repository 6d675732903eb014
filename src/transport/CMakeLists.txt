qsm_library(transport qsm_mad PkgConfig::UV PkgConfig::PCAP Threads::Threads)
