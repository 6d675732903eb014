"""A member on an ordinary machine: one with several ports, or that starts it in odd ways."""

import time

import pytest

from harness import Cluster, eventually, wait_for

TWO_PORTS = """
Switch 8 "switch"
[1] "manager"[1]
[2] "manager"[2]
[3] "second"[1]
[4] "third"[1]
[5] "observer"[1]
Ca 2 "manager"
Ca 1 "second"
Ca 1 "third"
Ca 1 "observer"
"""
TWO_FABRICS = TWO_PORTS.replace('[2] "manager"[2]\n', "") + """
Switch 8 "other"
[1] "manager"[2]
"""


def starts(node):
    return [line.split(" port ")[1][0] for line in node.output.splitlines() if "is member" in line]


def test_a_member_follows_the_link_at_boot_and_later(on_qsm_sim):
    fabric = on_qsm_sim(TWO_PORTS)
    fabric.cut("switch", 1)
    fabric.cut("switch", 2)
    cluster = Cluster(fabric, hosts=["manager"]).start()
    node, = cluster
    wait_for(lambda: starts(node))
    fabric.restore("switch", 2)
    eventually(fabric.served)
    fabric.cut("switch", 2)
    fabric.restore("switch", 1)
    wait_for(lambda: len(starts(node)) == 3)
    eventually(fabric.served)
    assert starts(node) == ["1", "2", "1"]


@pytest.mark.parametrize("cabling, options, ports", [
    (TWO_PORTS, [], ["1", "2"]), (TWO_PORTS, ["--port", 1], ["1"]), (TWO_FABRICS, [], ["1"]),
], ids=["free", "given", "another-fabric"])
def test_a_member_moves_only_within_its_fabric_and_if_it_was_given_no_port(
        on_qsm_sim, cabling, options, ports):
    fabric = on_qsm_sim(cabling)
    cluster = Cluster(fabric, *options, hosts=["second", "third", "manager"]).start()
    node = cluster["sm3"]
    eventually(cluster.at_rest)
    fabric.cut("switch", 1)
    time.sleep(5)
    wait_for(lambda: starts(node) == ports)


@pytest.mark.parametrize("at_boot", [False, True])
def test_the_only_member_leaves_an_unmanaged_second_fabric_alone(on_qsm_sim, at_boot):
    fabric = on_qsm_sim(TWO_FABRICS)
    cluster = Cluster(fabric, hosts=["manager"]).start()
    node, = cluster
    eventually(cluster.at_rest)
    if at_boot:
        node.terminate()
    fabric.cut("switch", 1)
    cluster.start()
    time.sleep(5)
    fabric.restore("switch", 1)
    eventually(cluster.at_rest)
    assert starts(node)[-1] == "1"
    assert "Initializing" in fabric.run("ibstat", "sim0", 2, host="manager").stdout


@pytest.mark.parametrize("closing", ["<&-", ">&-", "<&- >&- 2>&-"])
def test_a_member_runs_with_standard_descriptors_closed(on_qsm_sim, closing):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1)
    node, = cluster
    node.launch(["sh", "-c", f'exec "$@" {closing}', "sh", *node.command()])
    cluster.settle()
    node.terminate()
