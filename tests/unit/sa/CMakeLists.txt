qsm_unit_tests(qsm_sa qsm_store)
