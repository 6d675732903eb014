# What "cmake --install" puts where.

include(GNUInstallDirs)
find_program(SCDOC scdoc REQUIRED)

install(TARGETS qsmd qsmctl qsm-sim)

foreach(program qsmd qsmctl)
  set(page ${PROJECT_BINARY_DIR}/${program}.8)
  set(source ${PROJECT_SOURCE_DIR}/docs/man/${program}.8.scd)
  add_custom_command(OUTPUT ${page}.gz
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${program}> -DSOURCE=${source} -DPAGE=${page}
            -DSCDOC=${SCDOC} -P ${CMAKE_CURRENT_LIST_DIR}/manual.cmake
    COMMAND gzip -9nf ${page}
    DEPENDS ${program} ${source} ${CMAKE_CURRENT_LIST_DIR}/manual.cmake
    VERBATIM)
  list(APPEND pages ${page}.gz)
  install(FILES deploy/completion/qsm.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
add_custom_target(manual ALL DEPENDS ${pages})
install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)

function(qsm_unit name unit_description unit_directory unit_arguments)
  configure_file(deploy/systemd/qsmd.service.in ${name} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name} DESTINATION lib/systemd/system)
endfunction()

qsm_unit(qsmd.service "" qsm "--config /etc/qsm/qsmd.conf")
qsm_unit(qsmd@.service " for fabric %i" qsm-%i
  "--config /etc/qsm/%i/qsmd.conf --data-dir /var/lib/qsm-%i --socket /run/qsm-%i/qsmd.sock")

# Nothing goes into /etc, so that no installation is ready to start by accident.
install(DIRECTORY config/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN man EXCLUDE)
# The installed changelog lies beside the manual, so its links lose "docs/".
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS CHANGELOG.md)
file(READ CHANGELOG.md changelog)
string(REPLACE "](docs/" "](" changelog "${changelog}")
file(WRITE ${PROJECT_BINARY_DIR}/CHANGELOG.md "${changelog}")
install(FILES ${PROJECT_BINARY_DIR}/CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY deploy/ansible deploy/grafana deploy/prometheus
        DESTINATION ${CMAKE_INSTALL_DATADIR}/qsm)
install(PROGRAMS deploy/slurm/prolog deploy/slurm/epilog
        DESTINATION ${CMAKE_INSTALL_DATADIR}/qsm/slurm)

# libraft's licence asks that its notice, and the two licences that it builds on, go with the programs.
find_file(RAFT_LICENSE NAMES libraft-dev/copyright raft/LICENSE PATHS ${RAFT_PREFIX}/share/doc
          NO_DEFAULT_PATH REQUIRED)
set(licenses ${CMAKE_INSTALL_DATADIR}/licenses/qsm)
install(FILES deploy/NOTICE DESTINATION ${licenses})
install(FILES deploy/NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${RAFT_LICENSE} DESTINATION ${licenses} RENAME libraft)
install(FILES /usr/share/common-licenses/GPL-3 /usr/share/common-licenses/LGPL-3
        DESTINATION ${licenses} OPTIONAL)
