"""docs/guides/upgrade.md, from the real release 0.1.0.

Its programs come from $QSM_RELEASE_BIN. Without that, they are built once from git's history, in a
folder beside $QSM_BIN.
"""

import fcntl
import json
import os
from pathlib import Path

import pytest

from harness import Cluster, eventually, program, run, wait_for

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "0d56054"
PARTITIONS = "Default=0x7fff, ipoib : ALL=full ;\nBlue=0x12, ipoib : ALL=limited ;\n"
TENANTS = "Default=0x7fff, ipoib : ALL=limited, ALL_SWITCHES=full, SELF=full ;\nRed=0x10 : ;\n"
KEPT = {
    "addresses": "guid, lid, lmc",
    "routes": "guid, ports",
    "pkeys": "guid, keys",
    "partitions": "pkey, name, ipoib",
    "partition_grants": "id, bytes",
    "multicast_groups": "mgid, mlid",
    "drains": "guid, port, since_s",
    "revisions": "number, time_s, who, what",
    "revision_texts": "id, bytes",
    "events": "number, time_s, text",
}


@pytest.fixture(scope="module")
def release():
    if given := os.environ.get("QSM_RELEASE_BIN"):
        return Path(given).resolve()
    home = program("qsmd").parents[1] / f"release-{RELEASE}"
    home.mkdir(exist_ok=True)
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Several of pytest's workers may need it at once.
        return build_release(home)


def build_release(home):
    if not (home / "CMakeLists.txt").exists():
        if run("git", "-C", ROOT, "archive", "-o", home / "tar", RELEASE, check=False).returncode:
            pytest.skip(f"git's history lacks commit {RELEASE}: fetch it, or set QSM_RELEASE_BIN")
        run("tar", "-xf", "tar", cwd=home)
    run("cmake", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Debug",
        "-DCMAKE_C_FLAGS_DEBUG=-O0", cwd=home, patience_s=600)
    run("cmake", "--build", "build", "--target", "qsmd", "qsmctl", cwd=home, patience_s=900)
    return home / "build" / "bin"


def rows(cluster):
    eventually(cluster.replicas_are_equal)
    return {(table, *row) for table, columns in KEPT.items()
            for row in cluster.nodes[0].query(f"SELECT {columns} FROM {table}")}


def formats(cluster):
    return {(node.query("PRAGMA user_version")[0][0],
             json.loads((node.data / "identity.json").read_text())["format"]) for node in cluster}


def install(cluster, node, programs):
    node.terminate()
    node.programs = programs
    node.start()
    cluster.settle()


def agree_on_the_master(cluster):
    """Each member shows it through the qsmctl of its own release."""
    def check():
        shown = [node.status() for node in cluster]
        assert {status["master"] for status in shown} == {cluster.master.name}
        assert all(member["version"] for status in shown for member in status["members"])
    eventually(check)


def pass_mastership(cluster, to_release, stop):
    """Stops masters until one of the wanted release has followed one of the other."""
    for _ in range(20):
        old = cluster.master
        stop(old)
        cluster.settle()
        new, takeover = cluster.master, cluster.status()["last_takeover"]
        old.start()
        cluster.settle()
        if old.programs != to_release == new.programs:
            return takeover
    raise AssertionError("mastership never passed between the releases")


def test_a_cluster_of_0_1_0_is_upgraded_and_confirmed_with_nothing_lost(on_qsm_sim, release):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric)
    a, b, c = cluster
    a.programs = b.programs = c.programs = release
    cluster.start().settle()
    a.ctl("partition", "apply", "-", stdin=PARTITIONS)
    a.ctl("partition", "add", "Blue", "host00002=full")
    a.ctl("drain", "spine1")
    a.ctl("backup", fabric.directory / "old.backup")
    lids, before = cluster.settle().lids, rows(cluster)
    assert {row[0] for row in before} == set(KEPT)

    # One new member, which goes back once to show that it can.
    for programs in None, release, None:
        install(cluster, a, programs)
        agree_on_the_master(cluster)
    assert rows(cluster) >= before
    assert pass_mastership(cluster, None, lambda node: node.terminate())["kind"] == "handover"
    a.ctl("partition", "create", "Grün")
    a.ctl("upgrade", "--confirm", check=False)
    a.ctl("backup", fabric.directory / "mixed.backup")
    b.ctl("backup", "--verify", fabric.directory / "mixed.backup")
    assert pass_mastership(cluster, release, lambda node: node.terminate())["kind"] == "handover"
    cluster.master.ctl("partition", "create", "Red")

    install(cluster, b, None)
    pass_mastership(cluster, None, lambda node: node.kill())
    agree_on_the_master(cluster)
    install(cluster, c, None)
    mixed = rows(cluster)
    assert formats(cluster) == {(1, 1)}

    assert json.loads(a.ctl("upgrade", "--confirm", "--json").stdout)["format"] == 2
    wait_for(lambda: formats(cluster) == {(2, 2)})
    for node in cluster:
        node.terminate()
    (b.data / "state.db").unlink()  # So that one reads both formats from its log.
    assert cluster.start().settle().lids == lids
    after = rows(cluster)
    edited = {"pkeys", "partition_grants"}  # By the partitions that were created meanwhile.
    assert {row for row in before - after if row[0] not in edited} == set()
    assert mixed - after == set()
    assert {"Blue", "Grün", "Red"} <= {row[2] for row in after if row[0] == "partitions"}
    assert not any("differs" in node.output or "rebuilding" in node.output for node in cluster)

    c.terminate()
    c.programs = release
    assert c.start().wait() == 1 and "has stored format 2" in c.output


def talk(fabric, one, other):
    return fabric.command("talk", one, other, check=False).returncode == 0


def test_0_1_0_carries_on_from_held_keys_on_format_1(on_qsm_sim, release):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1)
    node, = cluster
    node.programs = release
    cluster.start().settle()
    node.ctl("partition", "apply", "-", stdin=TENANTS)
    node.ctl("backup", fabric.directory / "old.backup")
    node.ctl("partition", "add", "Red", "host00001=full", "host00003=full")
    node.wipe()
    node.programs = None
    node.options += ["--restore", fabric.directory / "old.backup"]
    cluster.start().settle()
    node.ctl("partition", "add", "Red", "host00005=full")
    assert formats(cluster) == {(1, 1)} and "keys_held" in node.ctl("alarms", check=False).stdout
    assert "needs stored format 2" in node.ctl("host", "list", check=False).stderr
    assert talk(fabric, "host00001", "host00003") and talk(fabric, "host00001", "host00005")
    policy = node.ctl("partition", "export").stdout

    install(cluster, node, release)
    assert node.ctl("partition", "export").stdout == policy
    node.ctl("partition", "add", "Red", "host00006=full")
    node.ctl("backup", fabric.directory / "held.backup")
    node.ctl("backup", "--verify", fabric.directory / "held.backup")
    install(cluster, node, None)
    assert talk(fabric, "host00005", "host00006") and not talk(fabric, "host00005", "host00007")
    assert "rebuilding" not in node.output


def test_a_guarded_fabric_goes_back_to_0_1_0_as_the_changelog_says(on_qsm_sim, release):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    node, = cluster
    cluster.settle()
    node.ctl("partition", "apply", "-", stdin=TENANTS)
    node.ctl("partition", "create", "Grün")
    node.ctl("partition", "add", "Grün", "host00001=full", "host00003=full")
    lids = cluster.settle().lids
    node.ctl("keys", "--guard", "off")
    node.ctl("export", fabric.directory / "back")
    node.wipe()
    node.programs = release
    cluster.start().settle()
    node.ctl("import", fabric.directory / "back")
    assert cluster.settle().lids == lids
    assert talk(fabric, "host00001", "host00003") and not talk(fabric, "host00001", "host00005")
