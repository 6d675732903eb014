"""Backups, restores, and the stored formats."""

import json
import re
import signal
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness import Cluster, Topology, eventually, program, run, wait_for

FORMATS = sorted((Path(__file__).resolve().parents[1] / "formats").glob("[0-9]*"))


def qsmctl(*words, check=True):
    return run(program("qsmctl"), *words, check=check)


def cluster_with_a_history(fabric, size=3):
    """Two hosts come late, so that a fresh cluster would give other LIDs."""
    late = ["host00001", "host00003"]
    for host in late:
        fabric.cut(host)
    cluster = Cluster(fabric, size=size).start()
    for host in reversed(late):
        cluster.settle()
        fabric.restore(host)
    return cluster, cluster.settle()


def lose_everything(fabric, cluster):
    for node in cluster:
        node.kill()
    for host in fabric.hosts:
        fabric.reboot(host)
    wait_for(lambda: not any(port.lid for port in fabric.survey().host_ports))


def refusal(node):
    """Runs a node that must not start, and returns what it says."""
    done = node.fabric.run(*node.command(), host=node.host, check=False)
    assert done.returncode == 1
    return done.stderr


def test_a_restore_brings_back_lids_and_policy_even_if_it_is_interrupted(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    old, before = cluster_with_a_history(fabric)
    policy, backup = tmp_path / "partitions.conf", tmp_path / "backup"
    policy.write_text("Default=0x7fff, ipoib : ALL=full ;\nBlue=0x12 : ALL=full ;\n")
    old.ctl("partition", "apply", policy)
    history = old.ctl("partition", "history").stdout
    old.standbys[0].ctl("backup", backup)
    assert backup.stat().st_mode & 0o777 == 0o600
    lose_everything(fabric, old)

    new = Cluster(fabric, "--restore", backup)
    new.nodes[0].start()
    eventually(new.nodes[0].status)
    new.nodes[0].kill()
    new.start()
    wait_for(lambda: any("restoring the backup" in node.output for node in new))
    for node in new:
        node.kill()
    assert new.start().settle().lids == before.lids
    assert not any(0x8012 in port.pkeys for port in fabric.survey(pkeys=True).host_ports)
    assert "Blue=0x0012" in qsmctl("partition", "export", "--backup", backup).stdout
    assert new.ctl("partition", "diff").stdout.count("Blue") >= len(fabric.hosts)
    new.ctl("partition", "confirm")
    assert all(0x8012 in port.pkeys for port in fabric.survey(pkeys=True).host_ports)
    assert new.ctl("partition", "history").stdout == history

    # The option stays in place: what has changed since is kept, and the file is not needed.
    policy.write_text("Default=0x7fff, ipoib : ALL=full ;\n")
    new.ctl("partition", "apply", policy)
    history = new.ctl("partition", "history").stdout
    for node in new:
        node.terminate()
    backup.unlink()
    (new.nodes[0].data / "state.db").unlink()
    assert new.start().settle().lids == before.lids
    assert new.ctl("partition", "history").stdout == history


def test_an_old_backup_gives_way_to_running_ports(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4", "--uniform")  # Every host can be told to join again.
    old, before = cluster_with_a_history(fabric, size=1)
    policy, backup = tmp_path / "partitions.conf", tmp_path / "backup"
    policy.write_text("Default=0x7fff, ipoib : ALL=full ;\nBlue=0x12 : ALL_CAS=full ;\n")
    old.ctl("partition", "apply", policy)
    old.ctl("backup", backup)
    lose_everything(fabric, old)
    between = Cluster(fabric, size=1).start()
    running = between.settle()
    assert running.lids != before.lids
    between.nodes[0].kill()

    new = Cluster(fabric, "--restore", backup, size=1).start()
    assert new.settle().lids == running.lids
    assert not any(0x8012 in port.pkeys for port in fabric.survey(pkeys=True).host_ports)
    assert "lids           changed" in new.ctl("backup", "--compare", backup, check=False).stdout
    new.ctl("partition", "confirm")
    assert all(0x8012 in port.pkeys for port in fabric.survey(pkeys=True).host_ports)


def test_a_backup_given_to_one_member_is_restored_whoever_leads(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    old, before = cluster_with_a_history(fabric, size=1)
    old.ctl("backup", tmp_path / "backup")
    for member in (1, 2):
        lose_everything(fabric, old)
        old = Cluster(fabric)
        old.nodes[member].options += ["--restore", tmp_path / "backup"]
        assert old.start().settle().lids == before.lids


def test_a_restore_takes_a_newer_m_key_and_brings_back_settings_and_joins(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    old, before = cluster_with_a_history(fabric, size=1)
    first, second, backup = tmp_path / "first.key", tmp_path / "second.key", tmp_path / "backup"
    first.write_text("0x1111\n")
    second.write_text("0x2222\n")
    old.ctl("settings", "set", "subnet_timeout", 17)
    old.ctl("keys", "--m-key", first, "--protection", 2)
    eventually(fabric.served)
    fabric.command("hosts", "stop")  # So that none joins again.
    groups = old.ctl("groups", "--json").stdout
    old.ctl("backup", backup)
    old.ctl("keys", "--m-key", second, "--protection", 2)
    old.nodes[0].kill()

    new = Cluster(fabric, "--restore", backup, size=1)
    node, = new
    assert "--m-key is needed" in refusal(node)
    node.options += ["--m-key", second]
    eventually(new.start().at_rest)
    wait_for(lambda: json.loads(node.ctl("keys", "--json").stdout)["ports_behind"] == 0)
    fabric.run("smpquery", "--m_key", "0x1111", "nodeinfo", before.port("host00002").lid)
    assert node.ctl("groups", "--json").stdout == groups
    assert "subnet_timeout 17" in node.ctl("settings", "export").stdout
    node.ctl("keys", "--no-m-key")
    assert new.settle().lids == before.lids


def test_a_running_survivor_becomes_the_start_of_a_new_cluster(on_qsm_sim, tmp_path):
    """The steps of docs/reference/backup.md, with what it has decided as a degraded master."""
    fabric = on_qsm_sim("tree2:4")
    fabric.cut("host00005")
    old = Cluster(fabric).start()
    old.settle()
    survivor, *lost = old.master, *old.standbys
    for node in lost:
        node.kill()
    fabric.restore("host00005")
    wait_for(lambda: "host00005" in survivor.ctl("lids", "state=present").stdout)
    before = eventually(fabric.audit)
    backup = tmp_path / "backup"
    assert "a qsmd is running" in qsmctl("backup", "--data-dir", survivor.data, backup,
                                         check=False).stderr
    assert "has no quorum" in survivor.ctl("backup", backup).stderr
    survivor.terminate()
    new = Cluster(fabric, "--restore", backup)
    meter = new.meter()
    after = new.start().settle()
    assert (after.lids, after.tables) == (before.lids, before.tables)
    assert meter.read().sets["LFT"] == 0


def test_a_stopped_survivor_becomes_the_start_of_a_new_cluster(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    old, before = cluster_with_a_history(fabric)
    survivor = old.standbys[0]
    survivor.terminate()
    lose_everything(fabric, old)
    qsmctl("backup", "--data-dir", survivor.data, tmp_path / "backup")
    assert Cluster(fabric, "--restore", tmp_path / "backup").start().settle().lids == before.lids


def test_backups_are_compared_and_listed_and_bad_ones_refused(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4", "--no-hosts")
    cluster = Cluster(fabric, size=1).start()
    survey = cluster.settle()
    first, second = tmp_path / "first", tmp_path / "second"
    cluster.ctl("backup", first)
    assert cluster.ctl("backup", "--compare", first).stdout == "No differences.\n"
    fabric.cut("leaf1", 3)
    cluster.settle()
    cluster.ctl("backup", second)
    cluster.nodes[0].terminate()

    compared = qsmctl("backup", "--compare", "--json", first, second, check=False)
    assert compared.returncode == 1
    assert {(item["topic"], item["change"]) for item in json.loads(compared.stdout)["differences"]
            } >= {("cabling", "removed"), ("tables", "changed")}
    assert json.loads(qsmctl("backup", "--verify", "--json", first).stdout)["lids"] == 14
    listed = json.loads(qsmctl("lids", "--backup", first, "--json").stdout)["rows"]
    assert {(row["name"], row["port"]): row["lid"] for row in listed} == survey.lids

    second.write_bytes(first.read_bytes()[:-9])
    node, = Cluster(fabric, "--restore", second, size=1)
    assert "is truncated" in qsmctl("backup", "--verify", second, check=False).stderr
    assert "is truncated" in refusal(node) and not node.data.exists()

    other = on_qsm_sim(Topology.load("tree2:4").text().replace("0x2c903", "0x7cfe9"))
    stranger = Cluster(other, "--restore", first, size=1)
    node, = stranger
    assert "is a backup of another fabric" in refusal(node) and not node.data.exists()
    node.options.append("--force-restore")
    stranger.start().settle()
    assert len(json.loads(node.ctl("lids", "state=absent", "--json").stdout)["rows"]) == 14


def test_a_backup_that_is_cut_short_leaves_the_earlier_one_whole(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    cluster.settle()
    node, backup = cluster.nodes[0], tmp_path / "backup"
    node.ctl("backup", backup)
    earlier = backup.read_bytes()
    command = [program("qsmctl"), "--socket", node.socket, "backup", backup]

    writer = run("prlimit", "--fsize=500", "--core=0", *command, check=False)
    assert writer.returncode == -signal.SIGXFSZ and backup.read_bytes() == earlier

    node.pause()
    waiting = fabric.spawn(*command)
    time.sleep(0.3)
    node.kill()
    assert waiting.wait() == 1 and backup.read_bytes() == earlier


def test_a_backup_replaces_no_other_file_and_follows_no_link(on_qsm_sim, tmp_path):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1).start()
    cluster.settle()
    policy, link, empty = tmp_path / "partitions.conf", tmp_path / "link", tmp_path / "empty"
    policy.write_text("Default=0x7fff : ALL ;\n")
    link.symlink_to(policy)
    assert "does not read as a backup" in cluster.ctl("backup", policy, check=False).stderr
    assert "not a regular file" in cluster.ctl("backup", link, check=False).stderr
    assert policy.read_text() == "Default=0x7fff : ALL ;\n"
    empty.touch(0o644)
    cluster.ctl("backup", empty)
    assert empty.stat().st_mode & 0o777 == 0o600 and empty.stat().st_size > 0


def test_a_node_that_dies_half_way_through_a_scheduled_backup_loses_none(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    node, = Cluster(fabric, "--backup-dir", tmp_path, "--backup-interval", 1, "--backup-keep", 1,
                    size=1).start()
    wait_for(lambda: "backup: wrote" in node.output)
    node.terminate()
    earlier, = tmp_path.iterdir()
    node.shims.append(fabric.shim("halt"))
    assert node.start().wait() == -signal.SIGKILL
    half, = set(tmp_path.iterdir()) - {earlier}
    assert "is truncated" in qsmctl("backup", "--verify", half, check=False).stderr
    qsmctl("backup", "--verify", earlier)
    node.shims.pop()
    node.start()
    wait_for(lambda: not half.exists())


def test_scheduled_backups_keep_a_set_number(on_qsm_sim, tmp_path):
    bystander = tmp_path / "sm1-by-hand.backup"
    bystander.touch()
    cluster = Cluster(on_qsm_sim("tree2:4"), "--backup-dir", tmp_path, "--backup-interval", 1,
                      "--backup-keep", 2, size=1).start()
    node, = cluster
    wait_for(lambda: node.output.count("backup: wrote") >= 3)
    assert "backup" not in node.ctl("doctor", check=False).stdout
    node.terminate()
    newest = [Path(path) for path in re.findall(r"backup: wrote (.*)", node.output)[-1:]]
    kept = set(tmp_path.iterdir()) - {bystander}
    assert len(kept) == 2 and kept >= set(newest) and bystander.exists()
    for path in kept:
        qsmctl("backup", "--verify", path)


def test_a_newer_format_needs_every_member_and_stops_one_that_cannot_read_it(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4")).start()
    before = cluster.settle()
    shown = json.loads(cluster.ctl("upgrade", "--confirm", "--json").stdout)
    assert shown["format"] == shown["common_format"] == 2
    old = cluster.standbys[0]
    old.terminate()
    wait_for(lambda: "does not answer" in cluster.ctl("upgrade", "--confirm", check=False).stderr)

    with closing(sqlite3.connect(old.data / "state.db")) as database, database:
        database.execute("INSERT OR REPLACE INTO upkeep VALUES (0, 0, 0, 99, 0)")
    assert "gone on to stored format 99" in refusal(old)
    assert cluster.settle().lids == before.lids


def test_a_data_directory_of_an_unknown_format_is_refused_and_left_as_it_is(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1).start()
    before = cluster.settle()
    node, = cluster
    node.terminate()
    identity = node.data / "identity.json"
    known = identity.read_text()

    def expect_refusal():
        files = {path: path.read_bytes() for path in node.data.rglob("*") if path.is_file()}
        assert "has stored format 99, and this release reads only" in refusal(node)
        assert {path: path.read_bytes() for path in files} == files

    def set_database_format(number):
        with closing(sqlite3.connect(node.data / "state.db")) as database:
            database.execute(f"PRAGMA user_version = {number}")
    identity.write_text(json.dumps(json.loads(known) | {"format": 99}))
    expect_refusal()
    identity.write_text(known)
    set_database_format(99)
    expect_refusal()
    set_database_format(json.loads(known)["format"])
    assert cluster.start().settle().lids == before.lids


@pytest.mark.parametrize("source", ["database", "log", "backup"])
@pytest.mark.parametrize("fixture", FORMATS, ids=lambda path: path.name)
def test_every_stored_format_opens_whole(on_qsm_sim, tmp_path, fixture, source):
    """The node's port has no link, so that it adds nothing of its own to what it has read."""
    fabric = on_qsm_sim("tree2:4", "--no-hosts")
    fabric.cut("host00000")
    node, = Cluster(fabric, size=1)
    if source == "backup":
        node.options += ["--restore", fixture / "fabric.backup", "--force-restore"]
    else:
        with tarfile.open(fixture / "data.tar.gz") as archive:
            archive.extractall(node.home)
    if source == "log":
        (node.data / "state.db").unlink()
    expected = json.loads((fixture / "tables.json").read_text())
    if source == "backup":  # A restore leaves these behind, or marks them.
        for table in ("master", "members", "work", "alarms", "events", "orders", "upkeep", "jobs",
                      "job_ports"):
            expected.pop(table, None)
        for token in expected.get("tokens", []):
            del token["is_suspended"]
    node.start()

    def check():
        node.status()
        for table, rows in expected.items():
            columns = ", ".join(f"quote({column})" for column in rows[0]) if rows else "1"
            found = set(node.query(f"SELECT {columns} FROM {table}"))
            assert {tuple(row.values()) for row in rows} <= found, table
    eventually(check)
