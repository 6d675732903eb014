# These two must be given. Both are on the controller.
#   qsm_package: the .deb or the .rpm. Set it for each host if they differ.
#   qsm_keys: a directory with cluster.key and sa.key, such as one that "qsmctl init" wrote.
# The setting "api" needs a third.
#   qsm_certificates: the directory that "qsmctl certify" or "qsmctl init" wrote.

qsm_group: qsm
qsm_port: 9582

# Whether dnf is to check the .rpm's signature. The build does not sign it.
qsm_package_is_signed: false

# Further lines of qsmd.conf.
qsm_settings:
  backup-dir: /var/lib/qsm-backups
  http: 127.0.0.1:9583

# Starting a manager changes a live fabric, so it must be asked for.
qsm_start: false
