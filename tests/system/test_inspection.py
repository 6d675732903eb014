"""What an operator can see of a running cluster: its status, its database and its packets."""

import re

import pytest

from harness import Cluster, eventually, program, run, wait_for


@pytest.fixture
def cluster(on_ibsim):
    return Cluster(on_ibsim("tree2:4")).start()


def test_status_tells_the_same_story_through_every_node(cluster):
    def check():
        survey = cluster.settle()
        for node in cluster:
            status, table = node.status(), node.ctl("status").stdout
            assert status["node"] == node.name and status["quorum"]
            assert cluster[status["master"]].host == survey.masters[0].name
            assert [member["name"] for member in status["members"]] == ["sm1", "sm2", "sm3"]
            for member in status["members"]:
                name, port = member["name"], survey.port(cluster[member["name"]].host)
                role = "master" if port in survey.masters else "standby"
                assert (member["role"], member["lid"], member["lag"]) == (role, port.lid, 0)
                assert int(member["port_guid"], 16) == port.guid
                assert re.search(rf"^{name} .*{role} +{port.guid:#018x} +{port.lid} ", table, re.M)
            counts = status["fabric"]
            assert (counts["switches"], counts["adapters"], counts["links"]) == (6, 8, 16)
            assert "6 switches, 8 adapters, 0 routers, 16 links, 14 LIDs" in table
    eventually(check)


def test_status_says_what_the_last_takeover_cost(cluster):
    def check():
        cluster.start().settle()
        master, term, meter = cluster.master, cluster.status()["term"], cluster.meter()
        master.kill()
        status = eventually(cluster.at_rest)
        table = cluster.ctl("status").stdout
        assert cluster.status()["term"] == term + 1, "a busy machine held another election"
        return master.name, status, table, meter.read()
    dead, status, table, traffic = eventually(check)
    takeover = status["last_takeover"]
    assert (takeover["kind"], takeover["previous"]) == ("failover", dead)
    assert takeover["sets"] == traffic.sets.total()
    assert takeover["smps"] == pytest.approx(traffic.smps, abs=4), "standbys read their own ports"
    assert takeover["takeover_ms"] > 0
    assert re.search(rf"failover from {dead} to {status['master']}: .* {takeover['smps']} SMPs",
                     table)
    wait_for(lambda: re.search(rf"^{dead} +unreachable", cluster.ctl("status").stdout, re.M))


def test_every_node_has_the_same_queryable_database(cluster):
    cluster.settle()
    cluster.fabric.cut("leaf1", 3)
    survey = cluster.settle()

    def dump(node):
        names = node.query("SELECT name FROM sqlite_schema WHERE type = 'table'")
        return {name: set(node.query(f"SELECT * FROM {name}"))
                for name, in names if name != "applied"}

    def check():
        first, *others = map(dump, cluster)
        assert others == [first, first]
        for node in cluster:
            rows = node.query("SELECT description, port, lid FROM addresses "
                              "JOIN nodes ON nodes.guid = addresses.node_guid")
            assert {(name, port): lid for name, port, lid in rows} == survey.lids
            for guid, table in node.query("SELECT guid, ports FROM routes"):
                assert all(table[lid] == survey.tables[int(guid, 16)][lid] for _, _, lid in rows)
        assert len(first["routes"]) == len(survey.tables)
    eventually(check)


def test_a_trace_follows_a_live_node(on_ibsim):
    fabric = on_ibsim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    survey, node = cluster.settle(), cluster.master
    trace = [program("qsmctl"), "--socket", node.socket, "trace", "--attribute", "NodeRecord"]
    capture = fabric.directory / "capture.pcap"
    readers = [fabric.spawn(*trace, "--count", 2, "--full"),
               fabric.spawn(*trace, "--count", 2, "--write", capture)]

    def provoke():
        fabric.run("saquery", "-c")
        fabric.run("saquery", "NodeRecord", survey.port("host00005").lid)
        return all(reader.popen.poll() is not None for reader in readers)
    wait_for(provoke)
    assert [reader.wait() for reader in readers] == [0, 0]
    for text in (readers[0].output, run(program("qsmctl"), "decode", capture).stdout):
        assert "NodeRecord" in text and "host00005" in text and "ClassPortInfo" not in text
