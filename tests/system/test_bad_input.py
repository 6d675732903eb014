"""Bad input gets one clear line and a nonzero exit, and harms nothing on disk."""

import base64
import struct
from pathlib import Path

import pytest

from harness import Cluster, Member, program, run, wait_for
from harness.managers import write_key


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def assert_refused(done, cause):
    assert done.returncode > 0 and done.stdout == ""
    assert done.stderr.count("\n") == 1 and cause in done.stderr


def refused(node, cause, *options):
    """Later options replace the node's own."""
    done = node.fabric.run(*node.command(), *options, host=node.host, check=False)
    done.stderr = "".join(line for line in done.stderr.splitlines(keepends=True)
                          if not line.startswith("ibwarn:"))  # ibsim's own greeting.
    assert_refused(done, cause)


def test_bad_options_and_keys_create_nothing(on_ibsim, tmp_path):
    node = Cluster(on_ibsim("tree2:4")).nodes[0]
    keys = {"short": base64.b64encode(bytes(range(16))), "empty": b"", "prose": b"not a key!\n"}
    for name, text in keys.items():
        write_key(tmp_path / name).write_bytes(text)
    refused(node, 'unknown option "--colour"', "--colour")
    refused(node, "--priority needs a value", "--priority")
    refused(node, "--lmc takes a number from 0 to 7", "--lmc", 8)
    refused(node, "does not list this member", "--name", "stranger")
    refused(node, "is not NAME=HOST:PORT", "--peers", "sm1")
    refused(node, "no InfiniBand port", "--adapter", "absent0")
    refused(node, "absent: No such file", "--cluster-key", tmp_path / "absent")
    refused(node, "too short", "--cluster-key", tmp_path / "short")
    refused(node, "is empty", "--cluster-key", tmp_path / "empty")
    refused(node, "not base64", "--cluster-key", tmp_path / "prose")
    node.options = node.options[:2]
    refused(node, "--cluster-key")
    assert not node.data.exists() and not node.socket.exists()


@pytest.mark.skipif(any(Path("/sys/class/infiniband").glob("*")),
                    reason="qsmd would manage this machine's real fabric")
def test_a_machine_without_an_infiniband_port(tmp_path):
    done = run(program("qsmd"), "--name", "sm1", "--data-dir", tmp_path / "data",
               "--socket", tmp_path / "socket", check=False)
    assert_refused(done, "no InfiniBand port")
    assert not any(tmp_path.iterdir())


def test_a_data_directory_that_is_in_use_or_another_nodes(on_ibsim):
    fabric = on_ibsim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    lids = cluster.settle().lids
    owner, intruder = cluster.master, Member(fabric, "intruder", "host00003")

    owner.pause()  # So that only the intruder could change the files.
    before = contents(owner.data)
    refused(intruder, "is in use", "--name", owner.name, "--data-dir", owner.data)
    assert contents(owner.data) == before
    owner.resume()
    refused(intruder, str(owner.socket), "--socket", owner.socket)
    assert owner.status()["node"] == owner.name

    owner.terminate()
    before = contents(owner.data)
    refused(intruder, "belongs to member sm1, not to intruder", "--data-dir", owner.data)
    assert contents(owner.data) == before
    assert cluster.start().settle().lids == lids


def test_qsmctl_names_what_is_wrong(tmp_path):
    socket = tmp_path / "socket"
    for words, cause in [(["status"], str(socket)), (["stats"], "stats"),
                         (["status", "--colour"], "--colour"), (["handover"], "NAME")]:
        assert_refused(run(program("qsmctl"), "--socket", socket, *words, check=False), cause)


def test_malformed_mads_are_counted_and_dropped(on_ibsim):
    fabric = on_ibsim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    before = cluster.settle()
    count = cluster.status()["counters"]["malformed"]
    # A PathRecord under a method that does not exist, as a Trap, and as a Send. A wrong version
    # would not get past the simulator.
    mads = [struct.pack(">4B12xH", 1, 3, 2, method, 0x35).hex() for method in (0x7E, 0x05, 0x03)]
    fabric.probe("send", before.masters[0].lid, mads)
    wait_for(lambda: cluster.status()["counters"]["malformed"] == count + len(mads))
    assert cluster.settle().tables == before.tables


def test_a_node_with_the_wrong_key_stays_outside(on_ibsim):
    fabric = on_ibsim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()
    insider, _, outsider = cluster
    outsider.wipe()
    cluster.settle()
    outsider.options += ["--cluster-key", write_key(fabric.directory / "other.key")]
    start, meter = len(outsider.output), outsider.meter()
    outsider.start()
    wait_for(lambda: "key" in outsider.output[start:])

    status = wait_for(outsider.status)
    assert not status["quorum"] and status["fabric"] is None
    wait_for(lambda: insider.status()["members"][2]["role"] == "unreachable")
    assert not meter.read().sets
    for node in cluster:
        assert cluster.key.read_text().strip() not in node.output

    outsider.options = outsider.options[:-2]
    outsider.restart()
    cluster.settle()
