pkg_check_modules(IBMAD REQUIRED IMPORTED_TARGET libibmad)
qsm_unit_tests(qsm_mad PkgConfig::IBMAD)
