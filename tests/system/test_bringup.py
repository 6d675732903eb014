"""A cold fabric comes up right, and stays right. The witness is ibsim, read from outside."""

import re

import pytest

from harness import Cluster, OpenSM, Topology


@pytest.mark.parametrize("shape", ["tree2:8", "tree3:4", "torus:5", "irregular:12:1",
                                   "irregular:20:2"])
def test_every_shape_comes_up_free_of_credit_loops(on_ibsim, shape):
    fabric = on_ibsim(shape)
    survey = Cluster(fabric).start().settle()
    assert {name for name, _ in survey.lids} == set(fabric.topology.nodes)
    assert survey.links == len(fabric.topology.peers) // 2
    assert not survey.routes.credit_loop and not survey.routes.broken


def test_the_witness_sees_a_cold_fabric_a_credit_loop_and_a_broken_route(on_ibsim):
    fabric = on_ibsim("torus:5")
    with pytest.raises(AssertionError, match="not Active"):
        fabric.audit()
    shortest_paths = OpenSM(fabric, "host00000", routing_engine="minhop").start()
    assert shortest_paths.settle().routes.credit_loop
    shortest_paths.kill()
    fabric.cut(*fabric.topology.trunks[0])
    assert fabric.survey().routes.broken > 0


def test_the_diagnostic_tools_agree(on_ibsim):
    fabric = on_ibsim("tree2:4")
    survey = Cluster(fabric).start().settle()
    near, far = survey.port("host00001"), survey.port("host00006")
    assert fabric.run("iblinkinfo").stdout.count("Active/") == 2 * survey.links
    assert "host00006" in fabric.run("ibtracert", near.lid, far.lid).stdout.splitlines()[-1]
    assert f"{len(survey.lids)} valid lids" in fabric.run("ibroute", "-D", "0,1").stdout
    for port in survey.host_ports:
        if port.sm_state is not None:
            role = "MASTER" if port in survey.masters else "STANDBY"
            assert f"priority 14 state {port.sm_state} SMINFO_{role}" in fabric.run(
                "sminfo", port.lid).stdout
    assert sum(port.sm_state is not None for port in survey.host_ports) == 3

    assert "Capability mask" in fabric.run("saquery", "-c").stdout
    assert "host00006" in fabric.run("saquery", "NodeRecord", far.lid).stdout
    path = fabric.run("saquery", "--src-to-dst", f"{near.lid}:{far.lid}").stdout
    assert re.search(rf"dlid\.+{far.lid}\n\s*slid\.+{near.lid}\n", path)
    assert fabric.probe("paths", near.sm_lid, [port.lid for port in survey.host_ports], 100) == 100


def test_adapters_with_several_ports_routers_and_parallel_cables(on_ibsim):
    topology = Topology()
    left, right = topology.add_switch("left", 12, 2), topology.add_switch("right", 12, 2)
    topology.add("Ca", "dual", 2)
    topology.add("Ca", "half-used", 2)
    topology.add("Rt", "gateway", 2)
    for one, other in [(left, right)] * 2 + [("dual", left), ("dual", right), ("half-used", left),
                                             ("gateway", left), ("gateway", right)]:
        topology.connect(one, other)
    cluster = Cluster(on_ibsim(topology)).start()
    survey = cluster.settle()
    assert {("dual", 1), ("dual", 2), ("gateway", 1), ("gateway", 2)} < survey.lids.keys()
    assert len(survey.routes.loads) == 4, "both parallel cables carry routes, in both directions"
    counts = cluster.status()["fabric"]
    assert (counts["switches"], counts["adapters"], counts["routers"]) == (2, 6, 1)


def test_two_hosts_back_to_back(on_ibsim):
    topology = Topology()
    topology.connect(topology.add("Ca", "one", 1), topology.add("Ca", "other", 1))
    fabric = on_ibsim(topology)
    survey = Cluster(fabric, size=1).start().settle()
    assert survey.lids.keys() == {("one", 1), ("other", 1)}
    assert fabric.probe("paths", survey.port("one").lid, list(survey.lids.values()), 4) == 4


def test_lmc_gives_each_host_an_aligned_range_of_routed_lids(on_ibsim):
    survey = Cluster(on_ibsim("tree2:4"), "--lmc", 2).start().settle()
    assert {(port.lmc, port.lid % 4) for port in survey.host_ports} == {(2, 0)}
    leaf, far = survey.port("leaf0", 0), survey.port("host00007")
    assert len({survey.tables[leaf.guid][lid] for lid in far.lids}) == 2, "it uses both spines"


def test_a_unique_lid_is_kept_and_a_duplicate_is_resolved(on_ibsim):
    fabric = on_ibsim("tree2:4")
    for host, lid in {"host00001": 700, "host00003": 2, "host00005": 90, "host00006": 90}.items():
        fabric.console(f'Baselid "{host}"[1] {lid}')
    survey = Cluster(fabric).start().settle()
    assert (survey.port("host00001").lid, survey.port("host00003").lid) == (700, 2)
    assert survey.port("host00005").lid != survey.port("host00006").lid


def test_a_cut_cable_costs_few_packets_and_is_used_again_on_its_return(on_ibsim):
    fabric = on_ibsim("tree2:12")
    cluster = Cluster(fabric)
    meter = cluster.meter()
    before = cluster.start().settle()
    bringup, meter, term = meter.read(), cluster.meter(), cluster.status()["term"]
    fabric.cut("leaf3", 8)
    assert cluster.settle().lids == before.lids
    repair, masters = meter.read(), 1 + cluster.status()["term"] - term
    assert repair.sets["LFT"] > 0 and repair.sets["P_Key"] == 0
    assert repair.smps < masters * bringup.smps / 8

    fabric.restore("leaf3", 8)
    assert cluster.settle().routes.busiest_link == before.routes.busiest_link


def test_a_rebooted_host_gets_its_lid_back(on_ibsim):
    fabric = on_ibsim("tree2:4")
    cluster = Cluster(fabric).start()
    before = cluster.settle()
    fabric.reboot("host00003")
    after = cluster.settle()
    assert (after.lids, after.tables) == (before.lids, before.tables)


def test_the_periodic_check_finds_a_change_whose_trap_was_lost(on_ibsim):
    fabric = on_ibsim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    before = cluster.settle()
    # A switch's traps go to the LID that it takes for the master's.
    fabric.run("ibportstate", before.port("leaf1", 0).lid, 0, "smlid", 999)
    assert fabric.survey().port("leaf1", 0).sm_lid == 999
    fabric.cut("host00003")
    assert cluster.settle().links == before.links - 1
