"""A cluster beside a real OpenSM: shadow mode, takeover, release, ranks and keys."""

import json
import re

import pytest
from harness import Cluster, OpenSM, eventually

M_KEY = 0x1122334455667788
QUICK = {"sminfo_polling_timeout": 200, "polling_retry_number": 2, "sweep_interval": 1}
BIG_BROADCAST = "Default=0x7fff, ipoib, mtu=4, rate=6 : ALL=full;\n"


def start_opensm(fabric, host="host00003", **settings):
    return OpenSM(fabric, host, **QUICK | settings).start()


def preview(cluster):
    def check():
        shadow = cluster.awake[0].status()["shadow"]
        assert shadow and not shadow["reading"]
        return shadow

    return eventually(check)


def foreign_states(cluster):
    return [manager["state"] for manager in cluster.awake[0].status()["foreign_managers"]]


def await_foreign(cluster, state):
    def check():
        assert foreign_states(cluster) == [state]

    eventually(check)


def key_file(fabric, name, key):
    path = fabric.directory / name
    path.write_text(f"{key:#x}\n")
    path.chmod(0o600)
    return path


def test_shadow_mode_writes_nothing_until_a_takeover_and_a_release_undoes_it(on_either):
    fabric = on_either("tree2:4")
    opensm = start_opensm(fabric, partitions=BIG_BROADCAST, routing_engine="ftree")
    before = opensm.settle()
    cluster = Cluster(fabric)
    meter = cluster.meter()
    cluster.start()
    shadow = preview(cluster)
    assert (shadow["end_ports"], shadow["moved_lids"], shadow["pkey_blocks"]) == (14, 0, 0)
    assert foreign_states(cluster) == ["Master"]
    assert "Shadow mode" in cluster.ctl("status").stdout
    assert "would move 0 running LIDs" in cluster.ctl("takeover", "--dry-run").stdout
    assert not meter.read().sets
    opensm.settle()

    assert "is master" in cluster.ctl("takeover").stdout
    assert cluster.settle().lids == before.lids
    eventually(lambda: check_rate(cluster, 6))
    await_foreign(cluster, "Standby")

    cluster.ctl("release")
    assert opensm.settle().lids == before.lids
    preview(cluster)


def test_a_floating_lid_moves_beside_a_standby_and_again_after_a_release(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric)
    for node in cluster:
        fabric.command("hosts", "--host", node.host, "stop")
    opensm = start_opensm(fabric)
    opensm.settle()
    cluster.start()
    preview(cluster)
    cluster.ctl("settings", "set", "floating_lid", "TRUE", "--disruptive")
    for _ in range(2):
        cluster.ctl("takeover")
        lid = cluster.settle().port(cluster.master.host).lid
        await_foreign(cluster, "Standby")
        heir = cluster.standbys[0]
        assert json.loads(cluster.ctl("handover", heir.name, "--json").stdout)[
            "last_takeover"]["floated"]
        assert cluster.settle().port(heir.host).lid == lid
        await_foreign(cluster, "Standby")
        cluster.ctl("release")
        opensm.settle()
        eventually(fabric.served)
        preview(cluster)


@pytest.mark.parametrize("name, value", [("lmc", 1), ("subnet_prefix", "0xfe80000000000007")])
def test_a_takeover_that_would_move_addresses_needs_force(on_qsm_sim, name, value):
    fabric = on_qsm_sim("tree2:4")
    before = start_opensm(fabric).settle()
    cluster = Cluster(fabric, size=1)
    meter = cluster.meter()
    cluster.start()
    preview(cluster)
    cluster.ctl("settings", "set", name, value)
    refusal = cluster.ctl("takeover", check=False)
    assert refusal.returncode == 1 and "would get another LID or GID" in refusal.stderr
    assert not meter.read().sets and fabric.survey().lids == before.lids

    assert "is master" in cluster.ctl("takeover", "--force").stdout
    shown = fabric.run("smpquery", "-D", "portinfo", 0, host="host00001").stdout
    assert re.search(rf"^(LMC|GidPrefix):\.+{value}$", shown, re.MULTILINE)


def test_a_takeover_that_would_end_adaptive_routing_or_virtual_ports_needs_force(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    before = start_opensm(fabric).settle()
    fabric.fault("adaptive", "spine0")
    fabric.fault("virtual-ports", "host00005", 2)
    cluster = Cluster(fabric, size=1).start()
    preview(cluster)
    refusal = cluster.ctl("takeover", "--dry-run", check=False)
    assert refusal.returncode == 1 and "(virtual_ports, adaptive_routing)" in refusal.stderr
    assert "1 switch routes adaptively" in refusal.stdout
    assert "2 virtual ports are up on 1 adapter, such as host00005" in refusal.stdout

    assert "is master" in cluster.ctl("takeover", "--force").stdout
    assert cluster.settle().lids == before.lids
    assert "adaptive routing is now off on 1 switch" in cluster.ctl("events").stdout


def check_rate(cluster, code):
    assert cluster.master.query("SELECT rate FROM multicast_groups WHERE mlid = 49152") == [(code,)]


# GUIDs rise with the hosts' numbers, and a tie goes to the lowest.
@pytest.mark.parametrize("priority, host, winner", [
    (3, "host00000", "qsm"), (7, "host00003", "qsm"), (7, "host00000", "opensm"),
    (12, "host00003", "opensm")])
@pytest.mark.parametrize("first", ["qsm", "opensm"])
def test_the_higher_rank_ends_as_the_one_master(on_qsm_sim, first, priority, host, winner):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, "--priority", 7, hosts=["host00001", "host00004", "host00006"])
    if first == "qsm":
        before = cluster.start().settle()
        opensm = start_opensm(fabric, host, sm_priority=priority)
    else:
        opensm = start_opensm(fabric, host, sm_priority=priority)
        before = opensm.settle()
        cluster.start()
    await_foreign(cluster, "Standby" if winner == "qsm" else "Master")
    assert (cluster if winner == "qsm" else opensm).settle().lids == before.lids

    if winner == "opensm":
        opensm.kill()
        assert cluster.settle().lids == before.lids


@pytest.mark.parametrize("priority, winner", [(3, "qsm"), (15, "opensm")])
def test_two_masters_that_meet_when_a_split_heals_end_as_one(on_qsm_sim, priority, winner):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, hosts=["host00004", "host00005", "host00006"]).start()
    before = cluster.settle()
    fabric.fault("split", "leaf0", 1)
    # OpenSM's own patience for a HANDOVER, here ten minutes, must not be what ends the wait.
    opensm = OpenSM(fabric, "host00000", sm_priority=priority, polling_retry_number=60).start()

    def both_are_master():
        assert [found["state"] for found in fabric.served()["managers"]].count("Master") == 2

    eventually(both_are_master)
    fabric.fault("heal")
    await_foreign(cluster, "Standby" if winner == "qsm" else "Master")
    assert (cluster if winner == "qsm" else opensm).settle().lids == before.lids


def test_a_takeover_is_refused_until_both_keys_are_loaded(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    start_opensm(fabric, m_key=hex(M_KEY), m_key_protection_level=2, sm_key="0x77")
    eventually(fabric.served)
    cluster = Cluster(fabric).start()

    def is_locked_out():
        assert "rejects our M_Key" in cluster.ctl("takeover", check=False).stderr

    eventually(is_locked_out)
    cluster.ctl("keys", "--try", key_file(fabric, "m_key", M_KEY))
    preview(cluster)
    refusal = cluster.ctl("takeover", check=False)
    assert refusal.returncode == 1 and "another SM_Key" in refusal.stderr
    assert cluster.awake[0].status()["master"] is None

    cluster.ctl("keys", "--sm-key", key_file(fabric, "sm_key", 0x77))
    cluster.ctl("takeover")
    eventually(cluster.at_rest)
    eventually(fabric.served)
    shown = json.dumps(cluster.status()) + cluster.ctl("keys").stdout + cluster.master.output
    assert f"{M_KEY:x}" not in shown and str(M_KEY) not in shown
    assert fabric.run("smpquery", "-D", "portinfo", 0, check=False).returncode != 0
    assert "set, protection level 2" in cluster.ctl("keys").stdout
