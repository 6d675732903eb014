# The .deb and the .rpm that the target "package" makes, each if this machine has its tools.

find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(RPMBUILD rpmbuild)

set(CPACK_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The qsm developers")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "InfiniBand subnet manager that runs as a cluster")
set(description "Its members replicate the fabric's state, so a standby takes over without a new sweep.")
# Whatever the builder's umask is.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# Debian gives libcurl and libpcap names and symbol versions that no other system has. So programs
# with the property FOR_RPM are linked against an empty library with the same functions, under the
# name that its authors give it.
function(qsm_use_upstream_name module name soversion)
  execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only ${${module}_LINK_LIBRARIES}
                  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T ${name}_[a-z0-9_]+" functions "${symbols}")
  list(REMOVE_DUPLICATES functions)
  list(TRANSFORM functions REPLACE " T (.*)" "void \\1(void) {}")
  list(JOIN functions "\n" source)
  file(CONFIGURE OUTPUT rpm/${name}.c CONTENT "${source}\n")
  add_library(upstream_${name} SHARED ${PROJECT_BINARY_DIR}/rpm/${name}.c)
  target_compile_options(upstream_${name} PRIVATE -w -O0 -fno-sanitize=all)
  set_target_properties(upstream_${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${soversion} LIBRARY_OUTPUT_DIRECTORY rpm)
  set_target_properties(PkgConfig::${module} PROPERTIES INTERFACE_LINK_LIBRARIES
    "$<IF:$<BOOL:$<TARGET_PROPERTY:FOR_RPM>>,upstream_${name},${${module}_LINK_LIBRARIES}>")
endfunction()

function(qsm_rpm_program name folder)
  add_executable(${name}-rpm src/${folder}/main.c)
  target_link_libraries(${name}-rpm PRIVATE qsm_${folder})
  set_target_properties(${name}-rpm PROPERTIES FOR_RPM ON SKIP_BUILD_RPATH ON
    EXPORT_COMPILE_COMMANDS OFF RUNTIME_OUTPUT_DIRECTORY rpm)
  install(TARGETS ${name}-rpm COMPONENT rpm EXCLUDE_FROM_ALL)
endfunction()

if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION ${description})
  set(CPACK_DEBIAN_PACKAGE_SECTION net)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA deploy/debian/*)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
endif()

if(RPMBUILD)
  qsm_use_upstream_name(CURL curl 4)
  qsm_use_upstream_name(PCAP pcap 1)
  qsm_rpm_program(qsmd daemon)
  qsm_rpm_program(qsmctl ctl)

  list(APPEND CPACK_GENERATOR RPM)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/rpm_programs.cmake)
  set(CPACK_QSM_BUILD ${PROJECT_BINARY_DIR})
  set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
  set(CPACK_RPM_PACKAGE_DESCRIPTION ${description})
  set(CPACK_RPM_PACKAGE_GROUP "System Environment/Daemons")
  set(CPACK_RPM_PACKAGE_LICENSE "LicenseRef-qsm AND LGPL-3.0-only WITH LGPL-3.0-linking-exception")
  set(CPACK_RPM_PACKAGE_AUTOPROV no)
  set(CPACK_PACKAGE_RELOCATABLE OFF)
  set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
  set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${PROJECT_SOURCE_DIR}/deploy/rpm/post)
  set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${PROJECT_SOURCE_DIR}/deploy/rpm/preun)
  set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${PROJECT_SOURCE_DIR}/deploy/rpm/post)
  # Other packages own these.
  set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/lib/systemd /usr/lib/systemd/system /usr/share/bash-completion
    /usr/share/bash-completion/completions /usr/share/licenses /usr/share/man /usr/share/man/man5
    /usr/share/man/man8)
endif()

include(CPack)
