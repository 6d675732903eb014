qsm_suffixes:
  Debian: .deb
  RedHat: .rpm
