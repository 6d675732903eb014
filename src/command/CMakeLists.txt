qsm_library(command qsm_view)
