qsm_library(command qsm_view)
# Entries of tables leave out what they do not need.
target_compile_options(qsm_command PRIVATE -Wno-missing-field-initializers)
