"""docs/reference/guard.md, with a real OpenSM and the real tools."""

import json
import os
import pty
import shutil
import subprocess

from harness import Cluster, OpenSM, eventually, program
from test_opensm import await_foreign, preview, start_opensm
from test_upgrade import release  # noqa: F401

OPEN = "Default=0x7fff, ipoib: ALL=full;\n"
TENANTS = "Default=0x7fff, ipoib: ALL=limited, ALL_SWITCHES=full, SELF=full;\n"
RED, BLUE, MANAGER = "host00001", "host00005", "host00003"


def start_guarded(fabric, *key_options):
    cluster = Cluster(fabric, size=1).start()
    lids = cluster.settle().lids
    cluster.ctl("partition", "apply", "-", stdin=TENANTS)
    if key_options:
        cluster.ctl("keys", *key_options)
    return cluster, lids


def are_apart(fabric):
    return fabric.command("talk", RED, BLUE, check=False).returncode == 1


def level(fabric, host=RED):
    shown = fabric.run("smpquery", "-D", "portinfo", 0, host=host).stdout
    return int(shown.split("ProtectBits:")[1].split()[0].strip("."))


def findings(cluster):
    shown = json.loads(cluster.ctl("doctor", "--json", check=False).stdout)
    return "\n".join(f"{item['kind']}: {item['text']}" for item in shown["findings"])


def await_guard(cluster):
    def check():
        keys = json.loads(cluster.ctl("keys", "--json").stdout)
        assert (keys["guard"], keys["m_key"], keys["ports_behind"]) == ("on", "per_port", 0)
    eventually(check)


def start_opensm_from(fabric, folder):
    opensm = OpenSM(fabric, MANAGER, (folder / "partitions.conf").read_text(),
                    **dict(line.split(None, 1)
                           for line in (folder / "opensm.conf").read_text().splitlines()
                           if line and not line.startswith("#")))
    for name in "guid2lid", "guid2mkey":
        shutil.copy(folder / name, opensm.home)
    return opensm.start()


def test_a_tenants_opensm_changes_nothing_and_the_operators_tools_work(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster, lids = start_guarded(fabric)
    assert "unguarded" not in findings(cluster) and "not_enforced" not in findings(cluster)
    rogue = start_opensm(fabric, sm_priority=15)
    await_foreign(cluster, "Master")

    def has_tried():
        assert fabric.report()["counters"]["bad_m_key"] > 0
    eventually(has_tried)
    assert f"({MANAGER}), at leaf1 port 2" in findings(cluster)
    assert "name it with --to" in cluster.ctl("release", check=False).stderr
    assert cluster.status()["master"] and are_apart(fabric)
    rogue.kill()
    assert cluster.settle().lids == lids
    assert "Switch" in fabric.run("ibnetdiscover", host=BLUE).stdout

    old = cluster.ctl("keys", "print", "leaf3").stdout.strip()
    cluster.ctl("keys", "rotate")
    new = cluster.ctl("keys", "print", "leaf3").stdout.strip()
    file = fabric.directory / "guid2mkey"
    cluster.ctl("keys", "export", file)
    assert new != old and new in file.read_text() and file.stat().st_mode & 0o077 == 0
    lid = cluster.settle().port("leaf3", 0).lid
    for key, works in (old, False), (new, True):
        done = fabric.run("ibportstate", "-t", 50, "-y", key, lid, 1, "enable", check=False)
        assert (done.returncode == 0) == works
    shown = [cluster.ctl(word).stdout for word in ("keys", "events", "status", "ports")]
    assert new[2:] not in "".join(shown) + cluster.master.output

    cluster.ctl("settings", "set", "part_enforce", "off")
    cluster.ctl("keys", "--protection", 0)
    assert "part_enforce is off" in findings(cluster) and "level 0" in findings(cluster)


def test_the_fabric_comes_from_opensm_is_guarded_once_that_stops_and_goes_back(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    opensm = start_opensm(fabric, partitions=TENANTS)
    opensm.settle()
    cluster = Cluster(fabric, size=1).start()
    preview(cluster)
    cluster.ctl("import", opensm.home)
    cluster.ctl("takeover")
    await_foreign(cluster, "Standby")
    lids = cluster.settle().lids
    assert "unguarded" in findings(cluster) and MANAGER in findings(cluster)
    assert level(fabric) == 0 and "manager_not_allowed" not in findings(cluster)

    cluster.ctl("export", fabric.directory / "back")
    opensm.kill()
    await_guard(cluster)
    opensm = start_opensm_from(fabric, fabric.directory / "back")
    await_foreign(cluster, "Standby")
    assert MANAGER in cluster.ctl("release", "--dry-run").stdout
    cluster.ctl("release")
    assert opensm.settle().lids == lids and are_apart(fabric) and level(fabric) == 0


def test_opensm_recovers_a_guarded_fabric_with_the_export_or_by_the_lease(on_qsm_sim):
    for has_export in True, False:
        fabric = on_qsm_sim("tree2:4")
        cluster, lids = start_guarded(fabric, "--lease", 10)
        cluster.ctl("export", fabric.directory / "back")
        cluster.nodes[0].wipe()
        opensm = (start_opensm_from(fabric, fabric.directory / "back") if has_export
                  else start_opensm(fabric, partitions=TENANTS))
        fabric.patience_s = 120
        assert opensm.settle().lids == lids and are_apart(fabric)


def test_a_new_cluster_takes_an_imported_key_for_each_port_at_any_level(on_qsm_sim):
    for protection in 1, 2:
        fabric = on_qsm_sim("tree2:4")
        old, _ = start_guarded(fabric, "--protection", protection)
        folder = fabric.directory / "back"
        old.ctl("export", folder)
        keys = old.ctl("keys", "print").stdout
        old.ctl("backup", folder / "backup")
        assert old.ctl("keys", "print", "--backup", folder / "backup").stdout == keys
        with open(folder / "opensm.conf", "a") as file:
            file.write(f"m_key 0x77\nm_key_per_port TRUE\nm_key_protection_level {protection}\n")
        old.nodes[0].wipe()
        new = Cluster(fabric, size=1).start()
        eventually(lambda: new.ctl("import", folder))
        new.ctl("takeover", check=False)  # There is no shadow mode if the import came first.
        await_guard(new)
        eventually(fabric.served)
        assert new.ctl("keys", "print").stdout == keys and are_apart(fabric)


def test_an_upgrade_brings_the_guard_and_can_be_undone(on_qsm_sim, release):  # noqa: F811
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1)
    node, = cluster
    node.programs = release
    lids = cluster.start().settle().lids
    node.ctl("partition", "apply", "-", stdin=TENANTS)
    node.programs = None
    node.restart()
    cluster.settle()
    assert "stored format 1" in findings(cluster) and level(fabric) == 0
    node.ctl("upgrade", "--confirm")
    await_guard(cluster)
    node.ctl("partition", "create", "red", "0x10", "defmember=full")
    node.ctl("partition", "add", "red", RED, MANAGER)
    node.ctl("keys", "--guard", "off")
    node.ctl("export", fabric.directory / "back")
    node.wipe()
    node.programs = release
    node.start()
    cluster.settle()
    node.ctl("import", fabric.directory / "back")
    assert cluster.settle().lids == lids and are_apart(fabric) and level(fabric) == 0
    fabric.command("talk", RED, MANAGER)
    assert "red" in node.ctl("partition", "list").stdout


def test_at_a_terminal_opening_hosts_to_each_other_asks_first(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster, _ = start_guarded(fabric)
    (fabric.directory / "open.conf").write_text(OPEN)

    def say_no(*words):
        ours, theirs = pty.openpty()
        os.write(ours, b"n\n")
        done = subprocess.run([program("qsmctl"), "--socket", cluster.master.socket, *words],
                              stdin=theirs, capture_output=True, text=True, timeout=60)
        os.close(ours)
        os.close(theirs)
        return done.stderr

    assert "21 pairs of hosts" in say_no("partition", "apply", fabric.directory / "open.conf")
    assert "Go ahead?" in say_no("settings", "set", "part_enforce", "off")
    assert are_apart(fabric) and "not_enforced" not in findings(cluster)
    cluster.ctl("partition", "create", "red", "0x10", "defmember=full")
    assert "Go ahead?" not in say_no("partition", "add", "red", RED, BLUE)
    assert not are_apart(fabric)
