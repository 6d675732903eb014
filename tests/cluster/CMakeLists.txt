qsm_unit_tests(qsm_daemon qsm_sim raft_helpers)
