"""The master dies, stalls or hands over, and nodes come back."""

import pytest

from harness import Cluster, eventually, wait_for


def assert_cheap(cluster, meter, term, before, after):
    """One Get for each switch and one Set for each end port, and a tenth to spare."""
    traffic = meter.read()
    assert (after.lids, after.tables) == (before.lids, before.tables)
    assert traffic.sets["LFT"] == traffic.sets["P_Key"] == 0
    assert traffic.sets["PortInfo"] >= len(before.end_ports)
    status = cluster.status()
    elections = status["term"] - term  # A busy machine may hold more than one.
    if not status["last_takeover"]["read_everything"] or elections == 1:
        assert traffic.smps <= 1.1 * (len(before.tables) + len(before.end_ports)) * elections


@pytest.mark.parametrize("shape", ["tree2:8", "irregular:12"])
def test_failover_keeps_lids_and_tables_and_costs_little(on_ibsim, shape):
    cluster = Cluster(on_ibsim(shape)).start()
    before = cluster.settle()
    master, term, meter = cluster.master, cluster.status()["term"], cluster.meter()
    master.kill()
    after = cluster.settle()
    assert after.masters[0].name != master.host
    assert_cheap(cluster, meter, term, before, after)


@pytest.mark.parametrize("through", ["master", "heir", "bystander"])
def test_handover_through_any_node(on_ibsim, through):
    cluster = Cluster(on_ibsim("tree2:8")).start()
    before = cluster.settle()
    nodes = dict(zip(["master", "heir", "bystander"], [cluster.master, *cluster.standbys]))
    heir, term, meter = nodes["heir"], cluster.status()["term"], cluster.meter()
    assert f"{heir.name} is master" in nodes[through].ctl("handover", heir.name).stdout
    after = cluster.settle()
    assert after.masters[0].name == heir.host or cluster.status()["term"] > term + 1
    assert_cheap(cluster, meter, term, before, after)


def test_handover_to_a_stranger_or_a_dead_node_is_refused(on_ibsim):
    cluster = Cluster(on_ibsim("tree2:4")).start()
    cluster.settle()
    dead = cluster.standbys[0]
    dead.kill()
    for name, cause in (("nobody", 'no member is called "nobody"'), (dead.name, dead.name)):
        done = cluster.ctl("handover", name, check=False)
        assert done.returncode != 0 and done.stderr.count("\n") == 1 and cause in done.stderr
    cluster.settle()


def test_a_cable_that_is_cut_while_there_is_no_master_is_found(on_ibsim):
    fabric = on_ibsim("tree2:8")
    cluster = Cluster(fabric).start()
    before = cluster.settle()
    master, standbys = cluster.master, cluster.standbys
    for node in standbys:
        node.pause()
    master.kill()
    fabric.cut("leaf3", 6)
    for node in standbys:
        node.resume()
    after = cluster.settle()
    assert after.links == before.links - 1 and after.lids == before.lids


def test_an_absent_host_keeps_its_lid_across_a_failover(on_ibsim):
    fabric = on_ibsim("tree2:4")
    absent, newcomer = "host00001", "host00003"
    fabric.power_off(newcomer)
    cluster = Cluster(fabric).start()
    lid = cluster.settle().port(absent).lid
    fabric.power_off(absent)
    cluster.settle()
    cluster.master.kill()
    fabric.restore(newcomer)
    assert cluster.settle().port(newcomer).lid != lid
    fabric.restore(absent)
    assert cluster.settle().port(absent).lid == lid


def test_a_master_that_was_paused_writes_nothing_when_it_wakes(on_ibsim):
    fabric = on_ibsim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()
    sleeper = cluster.master
    sleeper.pause()
    fabric.cut("leaf1", 3)  # Its trap waits for the sleeper.
    eventually(cluster.at_rest)
    term, meter = cluster.status()["term"], sleeper.meter()
    sleeper.resume()
    cluster.settle()
    assert not meter.read().sets or cluster.status()["term"] > term


@pytest.mark.parametrize("end", ["kill", "wipe"])
def test_a_node_rejoins_and_can_be_master_again(on_ibsim, end):
    fabric = on_ibsim("tree2:4")
    cluster = Cluster(fabric).start()
    before = cluster.settle()
    node = cluster.master
    getattr(node, end)()
    fabric.cut("leaf1", 3)
    missed = cluster.settle()
    term = cluster.status()["term"]
    node.start()
    cluster.settle()
    assert cluster.master is not node or cluster.status()["term"] > term + 1

    wait_for(lambda: cluster.ctl("handover", node.name, check=False).returncode == 0)
    after = cluster.settle()
    assert (after.lids, after.tables) == (before.lids, missed.tables)


@pytest.mark.parametrize("size, end", [(3, "kill"), (3, "terminate"), (1, "kill")])
def test_a_cluster_that_restarts_whole_keeps_its_lids(on_ibsim, size, end):
    fabric = on_ibsim("tree2:4")
    remembered = {"host00001": 300, "host00003": 200}  # No fresh start would choose these.
    for host, lid in remembered.items():
        fabric.console(f'Baselid "{host}"[1] {lid}')
    cluster = Cluster(fabric, size=size).start()
    before = cluster.settle()
    for node in cluster:
        getattr(node, end)()
    for host in remembered:
        fabric.reboot(host)
    after = cluster.start().settle()
    assert after.lids == before.lids
    assert {host: after.port(host).lid for host in remembered} == remembered


def test_a_master_hands_over_on_sigterm_so_a_rolling_restart_moves_nothing(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4", "--host-interval", 20)
    cluster = Cluster(fabric).start()
    before = cluster.settle()
    failed = eventually(fabric.served)["hosts"]["paths"]
    for _ in cluster:
        node, term = cluster.master, cluster.status()["term"]
        node.terminate()
        status = cluster.awake[0].status()
        if status["term"] == term + 1:  # A busy machine may hold another election.
            assert status["master"] not in (None, node.name)
            assert status["last_takeover"]["kind"] == "handover"
        node.start()
        after = cluster.settle()
        assert (after.lids, after.tables) == (before.lids, before.tables)
    paths = eventually(fabric.served)["hosts"]["paths"]
    assert paths["answered"] > failed["answered"]
    assert (paths["refused"], paths["wrong"]) == (failed["refused"], 0)


def test_one_node_needs_no_peers_and_no_key(on_ibsim):
    fabric = on_ibsim("torus:3")
    cluster = Cluster(fabric, size=1).start()
    before = cluster.settle()
    assert cluster.nodes[0].options == []
    fabric.cut(*fabric.topology.trunks[0])
    assert cluster.settle().links == before.links - 1


def test_bringup_and_failover_with_one_packet_in_twenty_lost(on_qsm_sim):
    fabric = on_qsm_sim("tree2:8", "--loss", 0.05, "--seed", 3, "--host-interval", 200)
    cluster = Cluster(fabric).start()
    eventually(fabric.served)
    eventually(cluster.at_rest)
    master = cluster.master
    master.kill()

    def served_by_the_successor():
        report = fabric.served()
        masters = [found["node"] for found in report["managers"] if found["state"] == "Master"]
        assert masters == [cluster.master.host]
        return report
    answered = eventually(served_by_the_successor)["hosts"]["paths"]["answered"]
    wait_for(lambda: fabric.report()["hosts"]["paths"]["answered"] > answered + len(fabric.hosts))
    report = fabric.report()
    assert report["counters"]["lost"] > 0 and report["hosts"]["paths"]["wrong"] == 0
