"""The configuration file, qsmctl init, and what qsmd tells systemd."""

import re
import socket
from pathlib import Path

import pytest

from harness import PATIENCE_S, Cluster, program, run, wait_for
from harness.managers import free_addresses

ROOT = Path(__file__).resolve().parents[2]


def check(path, *options):
    return run(program("qsmd"), "--check", "--config", path, *options, check=False)


@pytest.mark.parametrize("line, message", [
    ('bakup-dir = "x"', 'unknown setting "bakup-dir"; the nearest is "backup-dir"'),
    ("LOG_LEVEL = info", 'unknown setting "LOG_LEVEL"; the nearest is "log-level"'),
    ("priority = 16", 'priority takes a number from 0 to 15, not "16"'),
    ("priority 3", 'expected one setting, written as priority = "VALUE"'),
    ('adapter = "mlx5_0', 'expected one setting, written as adapter = "VALUE"'),
    ("name = b", "name is already set on line 3"),
    ("force-restore = maybe", 'force-restore takes true or false, not "maybe"'),
    ("priority: 3", 'expected one setting, written as priority = "VALUE"'),
    ("priority = 3 */", "a comment cannot span lines: begin each with #"),
    ('data-dir = "${QSM_UNSET}/qsm"', "the environment variable QSM_UNSET is not set"),
    ("adapter = \u201cmlx5_0\u201d", 'expected one setting, written as adapter = "VALUE"'),
    ('socket = ""', "socket is empty"),
])
def test_a_mistake_is_named_with_its_line(tmp_path, line, message):
    path = tmp_path / "qsmd.conf"
    path.write_text(f"\ufeff# One.\r\n# Two.\r\nname = a # Three.\r\n\r\n{line}\r\n")
    done = check(path)
    assert (done.returncode, done.stderr) == (2, f"qsmd: {path}:5: {message}\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("line", [
    "name=a-1", "\tname = 'a-1' // Or so.", 'name = "a\\-1"# "b"', "name\u00a0= a-1 /* Or so. */",
    'name = "a-${QSM_ONE}"', "name = ${QSM_UNSET:-a-1}",
])
def test_a_setting_is_read_however_it_is_written(tmp_path, line, encoding):
    path = tmp_path / "qsmd.conf"
    path.write_text(f"log-level = INFO\r{line}", encoding=encoding)
    done = run("env", "QSM_ONE=1", program("qsmd"), "--check", "--config", path)
    assert done.stdout == "The settings of member a-1 are valid.\n"


def test_the_check_reads_the_files_that_the_settings_name(tmp_path):
    path = tmp_path / "qsmd.conf"
    path.write_text('name = a\nsa-key = "sa.key"\nhttp = "nowhere"\n')
    assert f"cannot read the key file {tmp_path}/sa.key" in check(path).stderr
    (tmp_path / "sa.key").write_text("0x1234\n")
    assert "http takes PORT" in check(path).stderr
    assert check(path, "--name", "b", "--http", 1).stdout == "The settings of member b are valid.\n"
    path.write_text('name = a  # Not ${QSM_UNSET}.\nnode-name-map = "names"\n')
    assert f"cannot read the node-name map {tmp_path}/names" in check(path).stderr


def test_the_sample_is_valid_with_every_line_in_use(tmp_path):
    sample = ROOT / "config" / "qsmd.conf"
    assert check(sample).returncode == 0
    run(program("qsmctl"), "init", tmp_path / "new", "a")
    path = tmp_path / "new" / "a" / "qsmd.conf"
    path.write_text(re.sub(r"^#(?=\w)", "", sample.read_text(), flags=re.M))
    assert check(path, "--node-name-map", "/dev/null").stderr == ""


def test_init_makes_a_cluster_that_runs_and_never_replaces_keys(on_qsm_sim, tmp_path):
    cluster = Cluster(on_qsm_sim("tree2:4"))
    members = [f"{name}={address}" for name, address in cluster.addresses.items()]
    first, second = tmp_path / "first", tmp_path / "second"
    for directory in first, second:
        run(program("qsmctl"), "init", directory, *members)
    for key in "cluster.key", "sa.key":
        assert len({path.read_text() for path in first.glob(f"*/{key}")}) == 1
        assert (first / "sm1" / key).read_text() != (second / "sm1" / key).read_text()
    assert not any(path.stat().st_mode & 0o077 for path in first.rglob("*"))
    assert "File exists" in run(program("qsmctl"), "init", first, *members, check=False).stderr

    for node, http in zip(cluster, free_addresses(3)):
        node.options = ["--config", first / node.name / "qsmd.conf", "--http", http,
                        "--backup-dir", tmp_path]
    cluster.start().settle()
    assert cluster.status()["quorum"]


def test_only_a_member_that_has_run_starts_without_its_address_and_its_mount(on_qsm_sim, tmp_path):
    """At a boot, both may be waiting for the fabric."""
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1)
    node, = cluster
    lacking = {"cannot listen for HTTP": ["--http", "192.0.2.1:9583"],
               "cannot write backups": ["--backup-dir", tmp_path / "mount" / "backups"]}
    for complaint, options in lacking.items():
        node.options = options
        node.start()
        assert node.wait() == 1 and complaint in node.output
    node.options = []
    cluster.start().settle()
    node.terminate()
    node.options = sum(lacking.values(), [])
    cluster.start().settle()
    assert "192.0.2.1 is not an address of this machine: port 9583 opens once it is" in node.output


def test_systemd_hears_of_readiness_and_life_and_the_log_level_can_change(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, "--log-level", "error", size=1)
    node, = cluster
    journal = node.output_path.stat()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(fabric.directory / "notify"))
        systemd.settimeout(PATIENCE_S)
        node.launch(["env", f"NOTIFY_SOCKET={systemd.getsockname()}", "WATCHDOG_USEC=400000",
                     f"JOURNAL_STREAM={journal.st_dev}:{journal.st_ino}", *node.command()])
        assert systemd.recv(100) == b"READY=1"
        node.status()
        assert [systemd.recv(100) for _ in range(3)] == [b"WATCHDOG=1"] * 3
    cluster.settle()
    assert node.output == ""
    node.ctl("log-level", "info")
    fabric.cut("leaf1", 3)
    wait_for(lambda: len(re.findall(r"^<6>\w+: ", node.output, re.M)) > 1)
