qsm_unit_tests(qsm_ctl)
# These run the real qsmctl against the daemon's end of a trace.
target_sources(ctl_qsmctl PRIVATE ${PROJECT_SOURCE_DIR}/src/daemon/trace.c)
target_compile_definitions(ctl_qsmctl PRIVATE QSMCTL="$<TARGET_FILE:qsmctl>")
add_dependencies(ctl_qsmctl qsmctl)
