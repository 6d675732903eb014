qsm_unit_tests(qsm_fabric)
