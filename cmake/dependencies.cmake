# Every library that qsm stands on, as PkgConfig::NAME. None may be newer than Rocky 9's.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

pkg_check_modules(RAFT REQUIRED IMPORTED_TARGET raft)
# src/raft sets fields of struct raft, so another release must be read before it is allowed.
if(NOT RAFT_VERSION VERSION_EQUAL 0.22.1)
  # Forget the find, so that configuring again sees an upgrade.
  unset(RAFT_FOUND CACHE)
  message(FATAL_ERROR
    "qsm needs libraft 0.22.1 exactly, and found ${RAFT_VERSION}. Older releases lose committed "
    "writes. On Debian 12, install libraft-dev from bookworm-backports. docs/internals/building.md "
    "says how to build it elsewhere.")
endif()

pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(GNUTLS REQUIRED IMPORTED_TARGET gnutls)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(UMAD REQUIRED IMPORTED_TARGET libibumad)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
find_path(UTHASH_INCLUDE_DIR utlist.h REQUIRED)

# libraft goes into the programs, since few systems have this release, and no other will do.
find_library(RAFT_ARCHIVE libraft.a HINTS ${RAFT_LIBRARY_DIRS} REQUIRED)
set_target_properties(PkgConfig::RAFT PROPERTIES
  INTERFACE_LINK_LIBRARIES "${RAFT_ARCHIVE};PkgConfig::LZ4")
