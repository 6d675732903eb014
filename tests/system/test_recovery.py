"""Full disks and damaged files, with real processes."""

import re
import shutil

import pytest

from harness import Cluster, eventually, run, wait_for


def alarms(node):
    return {alarm["kind"]: alarm["text"] for alarm in node.status()["alarms"]}


def formed(on_qsm_sim, size=3):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=size).give_trouble().start()
    survey = cluster.settle()
    cluster.ctl("partition", "apply", "-", stdin="Default=0x7fff,ipoib:ALL=full;\nBlue=5:ALL;\n")
    return cluster, survey


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def flip_in_log(node):
    flip(max(node.data.glob("log/*.log")), -1)


def shorten_log(node):
    path = max(node.data.glob("log/*.log"))
    path.write_bytes(path.read_bytes()[:-40])


def alter_row(node):
    node.alter("UPDATE addresses SET lid = 999 WHERE lid = 3")


@pytest.mark.parametrize("damage, files", [
    (flip_in_log, "log"), (shorten_log, "log"), (alter_row, "state.db"),
    (lambda node: flip(node.data / "state.db", 0), "state.db")], ids=range(4))
def test_damaged_files_are_set_aside_and_the_member_is_rebuilt(on_qsm_sim, damage, files):
    cluster, before = formed(on_qsm_sim)
    node, other = cluster.standbys
    node.terminate()
    damage(node)
    node.start()
    assert cluster.settle().lids == before.lids
    eventually(cluster.replicas_are_equal)
    folder, = node.data.glob("damaged-*")
    assert (folder / files).exists()
    assert str(folder) in wait_for(lambda: alarms(other).get("damaged_files"))
    assert "Alarm:" in other.ctl("status").stdout and str(folder) in other.ctl("alarms").stdout
    assert not any(path.stat().st_mode & 0o077 for path in node.data.rglob("*"))
    shutil.rmtree(folder)
    wait_for(lambda: not alarms(other))


def test_a_replica_that_has_missed_a_change_is_found_and_rebuilt(on_qsm_sim):
    cluster, _ = formed(on_qsm_sim)
    node = cluster.standbys[0]
    node.terminate()
    old = node.home / "old.db"
    shutil.copy(node.data / "state.db", old)
    (old_index, old_change, digest), = node.query("SELECT * FROM applied")
    cluster.start().settle()
    cluster.ctl("partition", "create", "Green", "6")
    eventually(cluster.replicas_are_equal)
    node.terminate()
    (index, change, _), = node.query("SELECT * FROM applied")
    for path in node.data.glob("state.db*"):
        path.unlink()
    shutil.copy(old, node.data / "state.db")
    digest += index - old_index + (change - old_change << 32)
    node.alter(f"UPDATE applied SET log_index = {index}, change = {change}, digest = {digest}")
    node.start()
    assert "differs from the majority's" in wait_for(
        lambda: alarms(cluster.master).get("damaged_files"))
    eventually(cluster.replicas_are_equal)
    assert "Green" in node.ctl("partition", "list").stdout


def test_a_single_member_mends_its_database_and_leaves_a_damaged_log_alone(on_qsm_sim):
    cluster, before = formed(on_qsm_sim, size=1)
    node, = cluster
    node.terminate()
    alter_row(node)
    node.start()
    assert cluster.settle().lids == before.lids
    assert "Blue" in node.ctl("partition", "list").stdout and "damaged_files" in alarms(node)

    node.terminate()
    flip_in_log(node)
    log = {path: path.read_bytes() for path in node.data.glob("log/*")}
    done = run(*node.fabric.on_host(node.host), *node.command(), check=False)
    assert done.returncode == 2 and "left as they are" in done.stderr
    assert log == {path: path.read_bytes() for path in node.data.glob("log/*")}


def test_a_member_that_only_an_operator_can_help_says_so_by_its_exit_status(on_qsm_sim):
    cluster, _ = formed(on_qsm_sim, size=1)
    node, = cluster
    node.terminate()

    def refusal(status, *options):
        done = run(*node.fabric.on_host(node.host), *node.command(), *options, check=False)
        assert done.returncode == status
        return done.stderr

    assert "No such file" in refusal(1, "--sa-key", node.home / "not mounted yet")
    assert "is not NAME=HOST:PORT" in refusal(2, "--peers", node.name)
    assert "belongs to member" in refusal(2, "--name", "other")
    alter_row(node)
    for number in range(16):
        (node.data / f"damaged-{number}").mkdir()
    assert "rebuilt 16 times" in refusal(2) and len(list(node.data.glob("damaged-*"))) == 16

    (node.data / "damaged-0").rmdir()
    key = node.home / "open.key"
    key.write_text("0x1234\n")
    key.chmod(0o644)
    node.options += ["--sa-key", key]
    cluster.start().settle()
    assert f"{key} is open to every user" in node.output

    node.terminate()
    shutil.rmtree(node.data / "log")
    assert "the Raft log is gone" in refusal(2)


def test_members_whose_logs_are_all_damaged_keep_the_fabric_and_start_no_new_history(on_qsm_sim):
    cluster, before = formed(on_qsm_sim)
    eventually(cluster.replicas_are_equal)
    for node in cluster:
        node.kill()
    for node in cluster:
        flip_in_log(node)
    status = cluster.start().status()
    assert status["degraded"] and not status["quorum"] and "rebuilding" in alarms(cluster.master)
    assert eventually(cluster.fabric.audit).lids == before.lids
    text = cluster.master.ctl("status").stdout
    assert "degraded master, catching up" in text and re.search(r"Policy: +revision 2\n", text)
    assert "Blue" in cluster.ctl("partition", "list").stdout


def test_a_master_with_a_full_disk_hands_over_and_catches_up_when_there_is_room(on_qsm_sim):
    cluster, _ = formed(on_qsm_sim)
    full, other = cluster.master, cluster.standbys[0]
    full.fill_disk(True)
    other.ctl("partition", "create", "Green", "6", check=False)
    wait_for(lambda: "disk_full" in alarms(other) and cluster.master is not full)
    eventually(lambda: other.ctl("partition", "create", "Red", "7"))
    assert "its disk is full" in other.ctl("handover", full.name, check=False).stderr
    full.fill_disk(False)
    wait_for(lambda: not alarms(other))
    eventually(cluster.replicas_are_equal)


def test_a_single_member_with_a_full_disk_still_routes_around_a_cut_cable(on_qsm_sim):
    cluster, _ = formed(on_qsm_sim, size=1)
    node, = cluster
    node.fill_disk(True)
    cluster.fabric.cut("leaf1", 3)
    wait_for(lambda: {"disk_full", "degraded_master"} <= alarms(node).keys())
    eventually(cluster.fabric.audit)
    assert "cannot write" in node.ctl("partition", "create", "Green", "6", check=False).stderr
    node.fill_disk(False)
    wait_for(lambda: not alarms(node))
    cluster.settle()
