# Runs in cpack once the files are staged, and gives the .rpm its own qsmd and qsmctl.

if(CPACK_GENERATOR STREQUAL RPM)
  set(stage ${CPACK_TEMPORARY_DIRECTORY})
  set(prefix ${CPACK_PACKAGING_INSTALL_PREFIX})
  execute_process(COMMAND ${CMAKE_COMMAND} -E env DESTDIR=${stage} ${CMAKE_COMMAND}
                          --install ${CPACK_QSM_BUILD} --component rpm --strip --prefix ${prefix}
                  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  foreach(program qsmd qsmctl)
    file(RENAME ${stage}${prefix}/bin/${program}-rpm ${stage}${prefix}/bin/${program})
  endforeach()
endif()
