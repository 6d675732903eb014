"""Until qsm has a policy, it keeps the partitions that it finds, and opens nothing."""

from harness import Cluster, OpenSM

FULL, LIMITED, BLUE = 0xFFFF, 0x7FFF, 0x0010


def tables(fabric):
    return {port.name: port.pkeys for port in fabric.survey(pkeys=True).host_ports}


def keys(table):
    return [key for key in table if key & LIMITED]


def test_a_fabric_without_partitions_gets_the_default_one(on_ibsim):
    fabric = on_ibsim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()
    assert [keys(table) for table in tables(fabric).values()] == [[FULL]] * 8
    assert cluster.status()["fabric"]["partitions"] == "default"


def test_partitions_that_opensm_left_are_kept(on_either):
    fabric = on_either("tree2:4")
    member, guest, newcomer = "host00001", "host00003", "host00005"
    cold = fabric.survey()
    fabric.power_off(newcomer)
    policy = (f"Default=0x7fff: ALL=limited, SELF=full;\nblue={BLUE:#x}: "
              f"{cold.port(member).guid:#x}=full, {cold.port(guest).guid:#x}=limited;\n")
    opensm = OpenSM(fabric, "host00006", policy).start()
    lids = opensm.settle().lids
    opensm.kill()
    found = tables(fabric)
    assert (keys(found[member]), keys(found[guest])) == ([LIMITED, 0x8000 | BLUE], [LIMITED, BLUE])

    cluster = Cluster(fabric).start()
    for node in cluster:  # A manager must be a full member, or no host could reach its SA.
        del found[node.host]
    assert cluster.settle().lids == lids
    assert found.items() <= tables(fabric).items()
    assert cluster.status()["fabric"]["partitions"] == "kept"
    assert "kept as found" in cluster.ctl("status").stdout

    cluster.master.kill()
    cluster.settle()
    fabric.reboot(member)
    fabric.restore(newcomer)
    cluster.settle()
    now = tables(fabric)
    assert found.items() <= now.items()
    assert keys(now[newcomer]) == [LIMITED]
