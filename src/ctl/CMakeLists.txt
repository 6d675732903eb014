qsm_library(ctl qsm_api qsm_raft qsm_command qsm_transport PkgConfig::CURL)
qsm_program(qsmctl qsm_ctl)
# Entries of tables leave out what they do not need.
target_compile_options(qsm_ctl PRIVATE -Wno-missing-field-initializers)
