qsm_library(routing qsm_fabric Threads::Threads m)
