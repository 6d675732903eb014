qsm_library(daemon qsm_api qsm_raft qsm_transport qsm_sm qsm_sa qsm_store)
qsm_program(qsmd qsm_daemon)
