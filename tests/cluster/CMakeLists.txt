qsm_unit_tests(qsm_member qsm_sim raft_helpers)
