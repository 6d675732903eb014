qsm_library(view qsm_counters qsm_exchange qsm_sa qsm_store)
# Entries of tables leave out what they do not need.
target_compile_options(qsm_view PRIVATE -Wno-missing-field-initializers)
