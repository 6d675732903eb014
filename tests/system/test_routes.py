"""Steering the routes with qsmctl, and keeping those of another manager."""

import json
import re

import pytest

from harness import Cluster, OpenSM, Topology, eventually, program, run


def ask(cluster, *words):
    return json.loads(cluster.ctl(*words, "--json").stdout)


def refusal(done):
    assert done.returncode != 0 and done.stderr.count("\n") == 1, done
    return done.stderr


def guid_of(survey, switch):
    return survey.port(switch, 0).place[0]


def load_of(survey, switch, port=None):
    """The routes between hosts that cross a switch's cables, or one of them, either way."""
    guid = guid_of(survey, switch)
    return sum(survey.routes.loads[near] + survey.routes.loads[far]
               for near, far in survey.peers.items() if near[0] == guid and port in (None, near[1]))


def routes_of(survey):
    return {guid: [table[port.lid] for port in sorted(survey.end_ports, key=lambda it: it.lid)]
            for guid, table in survey.tables.items()}


def alarms(cluster):
    return {kind for kind, in cluster.master.query("SELECT kind FROM alarms")}


def expect_alarms(cluster, *kinds):
    def check():
        assert alarms(cluster) == set(kinds)
    eventually(check)


def offline(*words, check=True):
    return run(program("qsmctl"), "--socket", "/nonexistent", "routes", *words, check=check)


def test_a_drain_survives_a_failover_and_undraining_restores_the_tables(on_qsm_sim):
    fabric = on_qsm_sim("tree2:6")
    cluster = Cluster(fabric).start()
    before = cluster.settle()
    eventually(fabric.served)
    for spine in "spine0", "spine1":
        assert json.loads(cluster.standbys[0].ctl("drain", spine, "--json").stdout)["installed"]
    cluster.master.kill()
    drained = cluster.settle()  # Which also reaches the drained switches' own LIDs.
    assert load_of(drained, "spine0") == load_of(drained, "spine1") == 0
    eventually(fabric.served)
    for spine in "spine0", "spine1":
        lid = drained.port(spine, 0).lid
        assert "0 valid mlids" in fabric.run("ibroute", "-M", lid).stdout
    cluster.ctl("undrain", hex(guid_of(before, "spine0")))
    cluster.ctl("undrain", before.port("spine1", 0).lid)
    assert cluster.settle().tables == before.tables


def test_a_drain_never_cuts_a_host_off(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    cluster.settle()
    cluster.ctl("drain", "leaf2", 3)
    for place in ["leaf2", 4], ["spine1"], ["leaf1"], ["leaf1", 1]:
        assert "would cut off hosts, such as host" in refusal(
            cluster.ctl("drain", *place, check=False))
    assert load_of(cluster.settle(), "leaf2", 3) == 0

    fabric.cut("leaf2", 4)
    assert len(cluster.settle().host_ports) == 8
    expect_alarms(cluster, "drain_in_use")
    assert [drain["in_use"] for drain in ask(cluster, "routes")["drains"]] == [True]
    fabric.restore("leaf2", 4)
    assert load_of(cluster.settle(), "leaf2", 3) == 0
    expect_alarms(cluster)

    cluster.ctl("undrain", "spine0", 3)  # The same cable, by its other end.
    assert load_of(cluster.settle(), "leaf2", 3) > 0
    for words, cause in [(["undrain", "leaf2", 3], "is not drained"),
                         (["drain", "leaf9"], "no switch is called"),
                         (["drain", "leaf1", 5], "has only 4 ports"),
                         (["drain", "leaf1", "x"], "must be a number"),
                         (["routes", "engine", "nue"], "the engines are"),
                         (["routes", "rebalance", "--fabric", "x"], "does not take --fabric")]:
        assert cause in refusal(cluster.ctl(*words, check=False))


def test_what_if_and_the_preview_say_what_then_happens(on_qsm_sim):
    def changed_entries(old, new):
        return sum(a != b for guid in new.tables
                   for a, b in zip(old.tables[guid], new.tables[guid]))

    fabric = on_qsm_sim("tree2:6")
    cluster = Cluster(fabric, size=1).start()
    whole = cluster.settle()
    check = ask(cluster, "routes", "check")
    assert check["ok"] and check["max_link_load"] == whole.routes.busiest_link
    loss = ask(cluster, "routes", "what-if", "leaf4")
    assert [host["description"] for host in loss["cut_off_hosts"]] == fabric.hosts[12:15]

    forecast = ask(cluster, "routes", "what-if", "leaf4", 5)
    fabric.cut("leaf4", 5)
    cut = cluster.settle()
    assert forecast["changed_entries"] == changed_entries(whole, cut) > 0
    assert forecast["max_link_load_after"] == cut.routes.busiest_link

    preview = ask(cluster, "routes", "rebalance", "--dry-run")
    assert cluster.settle().tables == cut.tables
    cluster.ctl("routes", "rebalance")
    balanced = cluster.settle()
    assert preview["changed_entries"] == changed_entries(cut, balanced) > 0
    assert preview["max_link_load_after"] == balanced.routes.busiest_link


def test_status_shows_the_chosen_engine_and_roots(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("torus:3"), size=1).start()
    cluster.settle()
    assert "as this is no fat tree" in cluster.ctl("status").stdout
    assert "no fat tree" in refusal(cluster.ctl("routes", "engine", "fat-tree", check=False))
    cluster.ctl("routes", "engine", "weighted")
    cluster.ctl("routes", "roots", "sw1-2")
    cluster.master.restart()
    cluster.settle()
    assert "under the named roots, as chosen" in cluster.ctl("status").stdout
    assert re.search(r"Engine +weighted\nRoots +sw1-2 ", cluster.ctl("routes").stdout)
    cluster.ctl("routes", "roots", "auto")
    assert not ask(cluster, "routes")["roots"]


def test_loaded_tables_are_checked_and_return_after_a_failure(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    ours = cluster.settle()
    file = fabric.directory / "tables"
    dump = fabric.run("dump_fts").stdout
    entry = re.compile(rf"^({ours.port('host00007').lid:#06x}) 00[34]", re.MULTILINE)

    def change_leaf0(port):
        start = dump.index("(leaf0):")
        file.write_text(dump[:start] + entry.sub(rf"\1 00{port}", dump[start:], count=1))

    change_leaf0(1)
    assert "dead end at switch" in refusal(cluster.ctl("routes", "load", file, check=False))
    assert cluster.ctl("routes", "check", "--tables", file, check=False).returncode == 1
    change_leaf0(7 - ours.tables[guid_of(ours, "leaf0")][ours.port("host00007").lid])
    assert ask(cluster, "routes", "load", file)["changed_entries"] == 1
    loaded = cluster.settle()
    assert loaded.tables != ours.tables

    fabric.cut("leaf1", 3)
    cluster.settle()
    expect_alarms(cluster, "loaded_routes")
    fabric.restore("leaf1", 3)
    assert cluster.settle().tables == loaded.tables
    expect_alarms(cluster)
    cluster.ctl("routes", "rebalance")
    assert cluster.settle().tables == ours.tables


def test_opensm_routes_by_our_dump(on_ibsim):
    fabric = on_ibsim("irregular:6")
    cluster = Cluster(fabric, size=1).start()
    ours = cluster.settle()
    file = fabric.directory / "tables"
    file.write_text(cluster.ctl("routes", "dump").stdout)
    cluster.master.terminate()
    opensm = OpenSM(fabric, fabric.hosts[1], routing_engine="file", lfts_file=file).start()
    assert routes_of(opensm.settle()) == routes_of(ours)


@pytest.mark.parametrize("shape, sound", [("tree2:6", True), ("torus:5", False)])
def test_opensms_routes_are_kept_if_they_are_sound(on_ibsim, shape, sound):
    fabric = on_ibsim(shape)
    opensm = OpenSM(fabric, fabric.hosts[1]).start()
    theirs = opensm.settle()
    assert theirs.routes.credit_loop != sound
    opensm.kill()
    fabric.prepare_for_manager(opensm.host)
    cluster = Cluster(fabric, size=1)
    meter = cluster.meter()
    adopted = cluster.start().settle()
    assert (routes_of(adopted) == routes_of(theirs)) == sound
    assert (meter.read().sets["LFT"] == 0) == sound
    method = ask(cluster, "routes")["routing"]
    assert ("kept as they were" if sound else "found a credit loop") in method
    fabric.cut(*fabric.topology.trunks[3])
    cluster.settle()
    assert not sound or ask(cluster, "routes")["routing"] == method


def test_a_file_is_checked_without_a_cluster(tmp_path):
    net, tables = tmp_path / "net", tmp_path / "tables"
    net.write_text(Topology.load("tree2:8").text())
    report = json.loads(offline("check", "--fabric", net, "--json").stdout)
    assert (report["ok"], report["hosts"], report["max_link_load"]) == (True, 32, 28)
    assert "4 hosts" in offline("what-if", "leaf3", "--fabric", net).stdout

    dump = offline("dump", "--fabric", net).stdout
    tables.write_bytes(b"\xef\xbb\xbf" + dump.replace("\n", "\r\n").encode())
    assert "sound" in offline("check", "--fabric", net, "--tables", tables).stdout
    # Routes follow the port's GUID, whatever LID it had when the file was written.
    tables.write_text(dump.replace("\n0x00", "\n0x01"))
    assert "sound" in offline("check", "--fabric", net, "--tables", tables).stdout
    tables.write_text(re.sub(r"0x0002 .*\n", "", dump, count=1))
    done = offline("check", "--fabric", net, "--tables", tables, "--json", check=False)
    assert done.returncode == 1 and json.loads(done.stdout)["unreachable_lids"] == 1

    for text, cause in [("", "ends without"), ("0x0001 001\n", "line 1: a route comes before"),
                        (dump + "0x0001 300\n", "a port at most 255"),
                        (dump + dump, "has a table already"),
                        (dump[:dump.rindex("Unicast")], "has no table for switch"),
                        (net.read_text(), "line 1: ")]:
        tables.write_text(text)
        assert cause in refusal(offline("check", "--fabric", net, "--tables", tables, check=False))
    net.write_text('Switch 4 "a"\nSwitch 4 "b"\n')
    assert "no cables lead from switch" in refusal(offline("check", "--fabric", net, check=False))
