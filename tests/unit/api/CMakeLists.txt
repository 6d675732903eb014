qsm_unit_tests(qsm_api Threads::Threads)
target_link_libraries(api_upkeep PRIVATE qsm_command)
