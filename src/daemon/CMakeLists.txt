qsm_library(daemon qsm_member qsm_api qsm_transport
            PkgConfig::GNUTLS PkgConfig::SYSTEMD)
qsm_program(qsmd qsm_daemon)

# The assembler reads the web page's files, so the compiler cannot report them as dependencies.
file(GLOB page CONFIGURE_DEPENDS page/*)
set_source_files_properties(web.c PROPERTIES
  COMPILE_DEFINITIONS PAGE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/page"
  OBJECT_DEPENDS "${page}")
