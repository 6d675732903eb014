qsm_unit_tests(qsm_transport)
# The stand-in for libibumad also answers for the issm device.
target_link_options(transport_port PRIVATE -Wl,--wrap=open)
