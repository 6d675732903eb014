"""qsm-sim as a process, judged by programs that nobody here wrote: OpenSM and its tools."""

import json
import os
import select
import signal
import stat
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

PROGRAM = str(Path(os.environ["QSM_BIN"]).resolve() / "qsm-sim")
SITE = Path(__file__).resolve().parents[1] / "fuzz" / "fabric_file_corpus" / "site.net"
PATIENCE_S = 60

# What a script needs to use libibumad. It finds the preloaded functions among its global symbols.
UMAD = """
import ctypes, errno, os, select, struct
umad = ctypes.CDLL(None, use_errno=True)

def issm(flags=0):
    path = ctypes.create_string_buffer(256)
    assert umad.umad_get_issm_path(None, 0, path, len(path)) == 0
    return os.open(path.value, os.O_RDWR | flags)

def query(lid, attribute):
    "An SA GetTable, behind its umad header."
    packet = ctypes.create_string_buffer(64 + 256)
    struct.pack_into(">BBBB4xQH", packet, 64, 1, 3, 2, 0x12, 77, attribute)
    umad.umad_set_addr(packet, lid, 1, 0, ctypes.c_uint(0x80010000))
    return packet
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return result


def qsm_sim(*words):
    return subprocess.run([PROGRAM, *map(str, words)], capture_output=True, text=True,
                          timeout=PATIENCE_S)


class Simulator:
    def __init__(self, directory):
        self.directory, self.socket = directory, directory / "socket"
        self.processes = []
        self.environment = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin"}

    def start(self, verb, *words, stdout=subprocess.PIPE, **variables):
        process = subprocess.Popen(
            [PROGRAM, verb, "--socket", self.socket, *words], stdout=stdout, text=True,
            cwd=self.directory, env=self.environment | variables)
        self.processes.append(process)
        return process

    def serve(self, fabric, *options):
        self.server = self.start("serve", fabric, *options)
        assert self.server.stdout.readline().startswith("serving")

    def command(self, verb, *words):
        return qsm_sim(verb, "--socket", self.socket, *words)

    def fault(self, *words):
        assert self.command("fault", *words).returncode == 0

    def run(self, host, *command):
        process = self.start("exec", "--host", host, "--", *command)
        output = process.communicate(timeout=PATIENCE_S)[0]
        assert process.returncode == 0, output
        return output

    def script(self, host, code):
        return self.start("exec", "--host", host, "--", sys.executable, "-uc",
                          UMAD + textwrap.dedent(code))

    def opensm(self, host, *options, settings=""):
        home = self.directory / host
        home.mkdir()
        (home / "opensm.conf").write_text("sweep_interval 1\n" + settings)
        return self.start("exec", "--host", host, "--", "opensm", "-F", home / "opensm.conf",
                          "-f", home / "log", "-P", home / "partitions.conf", *options,
                          stdout=subprocess.DEVNULL, OSM_CACHE_DIR=home, OSM_TMP_DIR=home)

    def audit(self):
        done = self.command("audit", "--json")
        report = json.loads(done.stdout)
        assert done.returncode == (0 if report["ok"] else 1)
        return report

    def settle(self):
        """Waits until the fabric is right, and every host has its path and its groups."""
        def settled():
            report = self.audit()
            hosts = report["hosts"]
            return report["ok"] and hosts["active"] == hosts["served"] == hosts["joined"] and report
        return wait_for(settled)

    def close(self):
        server, *others = self.processes
        for process in others:
            process.kill()
            process.wait()
        server.terminate()
        assert server.wait(PATIENCE_S) == 0
        assert not self.socket.exists()


@pytest.fixture
def sim(tmp_path_factory):
    simulator = Simulator(tmp_path_factory.mktemp("sim"))  # A socket's path must be short.
    yield simulator
    simulator.close()


@pytest.fixture
def tree(sim):
    """tree2:8 under OpenSM, which is on host00000."""
    sim.serve("tree2:8")
    sim.manager = sim.opensm("host00000")
    sim.settle()
    return sim


def test_the_diagnostic_tools_see_the_fabric(tree):
    host = "host00009"
    assert tree.run(host, "ibnetdiscover").count("4xEDR") == 2 * 64
    assert tree.run(host, "iblinkinfo").count("Active/") == 2 * 64
    assert "leaf2" in tree.run(host, "smpquery", "-D", "nodedesc", "0,1")
    assert "44 valid lids" in tree.run(host, "ibroute", "-D", "0,1")
    assert tree.run(host, "saquery").count("NodeRecord dump") == 44
    assert "SMINFO_MASTER" in tree.run(host, "sminfo")
    assert "State: Active" in tree.run(host, "ibstat")


def test_osmtest_passes_against_opensm(tree):
    for flow in "cvem":
        assert "PASS" in tree.run("host00009", "osmtest", "-f", flow, "-l", f"{flow}.log")


def test_a_file_comes_back_from_ibnetdiscover(sim):
    sim.serve(SITE)
    sim.opensm("H-b0")
    assert sim.settle()["fabric"]["end_ports"] == 5
    found = sim.run("H-b0", "ibnetdiscover")
    for text in ('"leaf one" enhanced port 0 lid 2', '"gateway" lid 12 4xQDR', "lid 8 2xHDR"):
        assert text in found
    assert found.count("4xNDR") == 4


def test_opensm_copes_with_loss(sim):
    sim.serve("tree2:4", "--loss", "0.05", "--seed", "7")
    sim.opensm("host00000", "-t", "20")
    assert sim.settle()["counters"]["lost"] > 0


def test_the_audit_tells_routing_engines_apart(sim):
    sim.serve("torus:5")
    shortest = sim.opensm("host00000", "-R", "minhop")
    wait_for(lambda: "credit loop" in sim.audit()["reason"])
    shortest.kill()
    roots = sim.directory / "roots"
    roots.write_text("0x0002c90300000010\n")
    sim.opensm("host00001", "-R", "updn", "-a", roots)
    assert sim.settle()["managers"][0]["node"] == "host00001"


def test_hosts_notice_a_failover(sim):
    sim.serve("tree2:4", "--host-interval", "20")
    first = sim.opensm("host00000")
    sim.settle()
    first.kill()
    wait_for(lambda: sim.audit()["hosts"]["paths"]["unserved_ms"] > 500)
    assert sim.audit()["managers"] == []
    sim.opensm("host00005")
    report = sim.settle()
    assert [writer["node"] for writer in report["writers"]] == ["host00000", "host00005"]
    host = json.loads(sim.command("hosts", "--json", "--host", "host00002").stdout)
    assert host["running"] == 1 and host["paths"]["longest_ms"] >= 400


def test_opensm_mends_what_a_fault_breaks(tree):
    for fault in (["cut", "leaf0", 5], ["reboot", "spine1", 10], ["heal"]):
        tree.manager.send_signal(signal.SIGSTOP)
        tree.fault(*fault)
        tree.manager.send_signal(signal.SIGCONT)
        assert tree.settle()["counters"]["traps"] > 0
    assert tree.command("talk", "host00001", "host00030").returncode == 0
    tree.manager.send_signal(signal.SIGSTOP)
    tree.fault("pkey", "host00001", 1, 0, 0)
    assert tree.command("talk", "host00001", "host00030").returncode == 1
    assert tree.audit()["managers"][0]["state"] == "silent"


def test_m_key_keeps_strangers_out(sim):
    sim.serve("tree2:4")
    sim.opensm("host00000", settings="m_key 0x1234\nm_key_protection_level 2\n")
    sim.settle()
    query = ["smpquery", "-t", "200", "-D", "nodedesc", "0,1"]
    assert sim.start("exec", "--host", "host00003", "--", *query).wait(PATIENCE_S) != 0
    assert "leaf1" in sim.run("host00003", *query, "-y", "0x1234")
    assert sim.audit()["counters"]["bad_m_key"] > 0


def test_umad_fails_as_the_kernel_does(tree):
    script = tree.script("host00003", f"""
        assert umad.umad_size() == 56
        port = umad.umad_open_port(None, 0)
        assert umad.umad_size() == 64
        agent = umad.umad_register(port, 3, 2, 1, None)
        packet, length = query(0xBFFF, 0x11), ctypes.c_int(256)
        assert umad.umad_recv(port, packet, ctypes.byref(length), 1) == -errno.ETIMEDOUT

        assert umad.umad_send(port, agent, packet, 256, 1000, 1) == 0
        assert umad.umad_send(port, agent, packet, 256, 1000, 1) < 0
        assert ctypes.get_errno() == errno.EINVAL
        assert umad.umad_recv(port, packet, ctypes.byref(length), -1) == agent
        assert (umad.umad_status(packet), length.value) == (errno.ETIMEDOUT, 24)

        packet, length = query({tree.audit()["managers"][0]["lid"]}, 0x11), ctypes.c_int(256)
        assert umad.umad_send(port, agent, packet, 256, 10000, 0) == 0
        select.select([umad.umad_get_fd(port)], [], [])
        assert umad.umad_recv(port, packet, ctypes.byref(length), 0) == -errno.ENOSPC
        assert length.value == 56 + 44 * 112
        packet = ctypes.create_string_buffer(64 + length.value)
        assert umad.umad_recv(port, packet, ctypes.byref(length), 0) == agent
        assert b"host00031" in packet.raw
    """)
    assert script.wait(PATIENCE_S) == 0


def test_issm_passes_on_when_its_holder_is_killed(sim):
    sim.serve("tree2:4")
    holder = sim.script("host00001", "issm(); print('held'); select.select([], [], [])")
    assert holder.stdout.readline() == "held\n"
    heir = sim.script("host00001", """
        try:
            issm(os.O_NONBLOCK)
        except BlockingIOError:
            print("busy")
        issm()
        print("held")
    """)
    assert heir.stdout.readline() == "busy\n"
    assert "IsSM" in sim.run("host00001", "smpquery", "-D", "portinfo", "0")
    assert heir.poll() is None
    holder.kill()
    assert heir.communicate(timeout=PATIENCE_S)[0] == "held\n"
    assert sim.audit()["managers"] == []


def test_stopped_programs_hold_nobody_up(sim):
    sim.serve("tree2:8", "--host-interval", "1")
    manager = sim.opensm("host00000")
    sim.settle()
    reader = sim.start("trace", "--full")
    assert reader.stdout.readline()
    manager.send_signal(signal.SIGSTOP)
    before = sim.audit()["counters"]["packets"]
    wait_for(lambda: sim.audit()["counters"]["packets"] > before + 1000)
    assert sim.run("host00009", "ibnetdiscover").count("\nSwitch") == 12
    manager.send_signal(signal.SIGCONT)
    sim.settle()


def test_a_trace_shows_who_wrote_to_whom(tree):
    trace = tree.start("trace", "--sets", "--attribute", "portinfo", "--host", "leaf3")

    def provoke():
        tree.fault("flap", "leaf3", 2, 2, 1)
        return select.select([trace.stdout], [], [], 2)[0]
    wait_for(provoke)
    line = trace.stdout.readline()
    assert " host00000[1] -> leaf3[" in line and "PortInfo" in line


def test_the_socket_is_private_and_survives_a_second_server(sim):
    sim.serve("tree2:4")
    assert stat.S_IMODE(sim.socket.stat().st_mode) == 0o600
    assert "Address already in use" in sim.command("serve", "tree2:4").stderr
    sim.server.kill()
    sim.processes.pop().wait()
    sim.serve("tree2:4")
    assert sim.audit()["fabric"]["unmanaged_ports"] == 14


def test_bad_input_gets_one_line(sim):
    sim.serve("tree2:4")
    broken = sim.directory / "broken.net"
    broken.write_text('Switch 4 "a"\n\n[1] "b"[1]\n')
    for words, cause in [
        (["serve", broken], 'broken.net: line 3: no node is called "b"'),
        (["serve", "missing.net"], "No such file"),
        (["serve", "tree4:8"], "expected tree2:RADIX"),
        (["serve", "tree2:4", "--loss", "5%"], "--loss takes a fraction"),
        (["audit", "--seed", 1], "audit does not take --seed"),
        (["exec", "--host", "nobody", "--", "true"], 'no node is called "nobody"'),
        (["exec", "--host", "leaf0", "--", "./absent"], "cannot run ./absent"),
        (["fault", "cut", "leaf0", 5], "expected PORT, a number up to 4"),
        (["fault", "cut", "leaf0", 0], "has no cable"),
        (["fault", "mute", "leaf0", "leaf1"], 'unexpected "leaf1"'),
        (["trace", "--attribute", "Nonsense"], "Nonsense"),
    ]:
        done = sim.command(*words)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1) and cause in done.stderr
    assert "cannot reach" in qsm_sim("audit", "--socket", sim.directory / "none").stderr
