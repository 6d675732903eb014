"""qsm-sim as a process, judged by programs that nobody here wrote: OpenSM and its tools."""

import json
import stat
import sys
import textwrap
from pathlib import Path

import pytest

from harness import Cluster, OpenSM, eventually, program, run, wait_for

SITE = Path(__file__).resolve().parents[1] / "fuzz" / "fabric_file_corpus" / "site.net"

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


def script(sim, host, code):
    return sim.spawn(sys.executable, "-uc", UMAD + textwrap.dedent(code), host=host)


def opensm(sim, host, **settings):
    return OpenSM(sim, host, sweep_interval=1, **settings).start()


def output(sim, host, *command):
    return sim.run(*command, host=host).stdout


@pytest.fixture
def tree(on_qsm_sim):
    """tree2:8 under OpenSM, which is on host00000."""
    sim = on_qsm_sim("tree2:8")
    sim.manager = opensm(sim, "host00000")
    eventually(sim.served)
    return sim


def test_opensm_saves_its_lids_beside_the_socket(on_qsm_sim):
    sim = on_qsm_sim("tree2:4")
    sim.run("opensm", "--once", "-F", "/dev/null", "-f", sim.directory / "log",
            host="host00000")
    assert len(list(sim.directory.glob("*.opensm-*/guid2lid"))) == 1


def test_the_diagnostic_tools_see_the_fabric(tree):
    host = "host00009"
    assert output(tree, host, "ibnetdiscover").count("4xEDR") == 2 * 64
    assert output(tree, host, "iblinkinfo").count("Active/") == 2 * 64
    assert "leaf2" in output(tree, host, "smpquery", "-D", "nodedesc", "0,1")
    assert "44 valid lids" in output(tree, host, "ibroute", "-D", "0,1")
    assert output(tree, host, "saquery").count("NodeRecord dump") == 44
    assert "SMINFO_MASTER" in output(tree, host, "sminfo")
    assert "State: Active" in output(tree, host, "ibstat")


def test_osmtest_passes_against_opensm(on_qsm_sim):
    # With two ways to a switch, a sweep between flows c and v can change its LocalPortNum.
    sim = on_qsm_sim("tree2:2")
    opensm(sim, "host00000")
    eventually(sim.served)
    for flow in "cvem":
        assert "PASS" in output(sim, "host00001", "osmtest", "-f", flow, "-l", f"{flow}.log")


def test_a_file_comes_back_from_ibnetdiscover(on_qsm_sim):
    sim = on_qsm_sim(SITE.read_text())
    opensm(sim, "H-b0")
    assert eventually(sim.served)["fabric"]["end_ports"] == 5
    found = output(sim, "H-b0", "ibnetdiscover")
    for text in ('"leaf one" enhanced port 0 lid 2', '"gateway" lid 12 4xQDR', "lid 8 2xHDR"):
        assert text in found
    assert found.count("4xNDR") == 4


def test_a_node_goes_by_what_its_operator_calls_it(on_qsm_sim):
    sim = on_qsm_sim(SITE.read_text().replace('"spine"', '"leaf two"'))
    for name in ("H-b0", "node1 mlx5_0", "node1", "0xb0", "0x00000000000000B2"):
        assert "Node GUID: 0x00000000000000b0" in output(sim, name, "ibstat")
    sim.fault("cut", "leaf one", 1)
    assert "State: Down" in output(sim, "node1", "ibstat", "sim0", 1)
    assert json.loads(sim.command("nodes", "--json").stdout)["nodes"][2] == {
        "name": "H-b0", "kind": "adapter", "guid": "0x00000000000000b0", "lid": 4, "links": 1,
        "description": "node1 mlx5_0"}
    for words in (["fault", "mute", "leaf"], ["exec", "--host", "leaf", "--", "true"]):
        assert 'several nodes match "leaf"' in sim.command(*words, check=False).stderr


def test_opensm_copes_with_loss(on_qsm_sim):
    sim = on_qsm_sim("tree2:4", "--loss", "0.05", "--seed", "7")
    opensm(sim, "host00000", transaction_timeout=20)
    assert eventually(sim.served)["counters"]["lost"] > 0


def test_the_audit_tells_routing_engines_apart(on_qsm_sim):
    sim = on_qsm_sim("torus:5")
    shortest = opensm(sim, "host00000", routing_engine="minhop")
    wait_for(lambda: "credit loop" in sim.report()["reason"])
    shortest.kill()
    roots = sim.directory / "roots"
    roots.write_text("0x0002c90300000010\n")
    opensm(sim, "host00001", routing_engine="updn", root_guid_file=roots)
    assert eventually(sim.served)["managers"][0]["node"] == "host00001"


def test_hosts_notice_a_failover(on_qsm_sim):
    sim = on_qsm_sim("tree2:4", "--host-interval", "20")
    first = opensm(sim, "host00000")
    eventually(sim.served)
    first.kill()
    wait_for(lambda: sim.report()["hosts"]["paths"]["unserved_ms"] > 500)
    assert sim.report()["managers"] == []
    opensm(sim, "host00005")
    report = eventually(sim.served)
    assert [writer["node"] for writer in report["writers"]] == ["host00000", "host00005"]
    host = json.loads(sim.command("hosts", "--json", "--host", "host00002").stdout)
    assert host["running"] == 1 and host["paths"]["longest_ms"] >= 400


def test_opensm_mends_what_a_fault_breaks(tree):
    for fault in (["cut", "leaf0", 5], ["reboot", "spine1", 10], ["heal"]):
        tree.manager.pause()
        tree.fault(*fault)
        tree.manager.resume()
        assert eventually(tree.served)["counters"]["traps"] > 0
    assert tree.command("talk", "host00001", "host00030", check=False).returncode == 0
    tree.manager.pause()
    tree.fault("pkey", "host00001", 1, 0, 0)
    assert tree.command("talk", "host00001", "host00030", check=False).returncode == 1
    assert tree.report()["managers"][0]["state"] == "silent"


def test_m_key_keeps_strangers_out(on_qsm_sim):
    sim = on_qsm_sim("tree2:4")
    opensm(sim, "host00000", m_key="0x1234", m_key_protection_level=2)
    eventually(sim.served)
    query = ["smpquery", "-t", "200", "-D", "nodedesc", "0,1"]
    assert sim.run(*query, host="host00003", check=False).returncode != 0
    assert "leaf1" in output(sim, "host00003", *query, "-y", "0x1234")
    assert sim.report()["counters"]["bad_m_key"] > 0


def test_umad_fails_as_the_kernel_does(tree):
    client = script(tree, "host00003", f"""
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

        packet, length = query({tree.report()["managers"][0]["lid"]}, 0x11), ctypes.c_int(256)
        assert umad.umad_send(port, agent, packet, 256, 10000, 0) == 0
        select.select([umad.umad_get_fd(port)], [], [])
        assert umad.umad_recv(port, packet, ctypes.byref(length), 0) == -errno.ENOSPC
        assert length.value == 56 + 44 * 112
        packet = ctypes.create_string_buffer(64 + length.value)
        assert umad.umad_recv(port, packet, ctypes.byref(length), 0) == agent
        assert b"host00031" in packet.raw
    """)
    assert client.wait() == 0, client.output


def test_a_reply_as_long_as_all_paths_of_a_large_site_arrives(on_qsm_sim):
    sim = on_qsm_sim("tree2:4", "--no-hosts")
    manager = opensm(sim, "host00000")
    lid = eventually(lambda: sim.audit().port("host00001").lid)
    manager.kill()
    both_ends = script(sim, "host00001", f"""
        port, size = umad.umad_open_port(None, 0), 56 + 1100 * 1100 * 64
        server = umad.umad_register(port, 3, 2, 1, struct.pack("=QQ", 1 << 0x12, 0))
        client = umad.umad_register(port, 3, 2, 1, None)
        packet, length = query({lid}, 0x35), ctypes.c_int(256)
        assert umad.umad_send(port, client, packet, 256, 300000, 0) == 0
        assert umad.umad_recv(port, packet, ctypes.byref(length), -1) == server

        records = os.urandom(size - 56)
        reply = ctypes.create_string_buffer(packet.raw[:64 + 56] + records)
        reply[64 + 3], reply[64 + 26] = 0x92, 1  # GetTableResp, with RMPP.
        umad.umad_set_addr(reply, {lid}, 1, 0, ctypes.c_uint(0x80010000))
        assert umad.umad_send(port, server, reply, size, 0, 0) == 0
        assert umad.umad_recv(port, packet, ctypes.byref(length), -1) == -errno.ENOSPC
        packet = ctypes.create_string_buffer(64 + length.value)
        assert umad.umad_recv(port, packet, ctypes.byref(length), 0) == client
        assert packet.raw[64 + 56:] == records
    """)
    wait_for(lambda: both_ends.popen.poll() is not None, 300)
    assert both_ends.wait() == 0, both_ends.output


def test_a_port_polls_as_readable_until_its_last_packet_is_taken(on_qsm_sim):
    client = script(on_qsm_sim("tree2:4"), "host00003", """
        port = umad.umad_open_port(None, 0)
        agent = umad.umad_register(port, 3, 2, 1, None)
        packet = query(0xBFFF, 0x11)
        for tid in range(1, 501):
            struct.pack_into(">Q", packet, 64 + 8, tid)
            assert umad.umad_send(port, agent, packet, 256, 1, 0) == 0
        for tid in range(1, 501):
            select.select([umad.umad_get_fd(port)], [], [])
            assert umad.umad_recv(port, packet, ctypes.byref(ctypes.c_int(256)), 0) == agent
            assert struct.unpack_from(">I", packet, 64 + 12) == (tid,)
        assert select.select([umad.umad_get_fd(port)], [], [], 0)[0] == []
    """)
    assert client.wait() == 0, client.output


def test_tshark_dissects_a_capture(on_qsm_sim):
    sim = on_qsm_sim("tree2:4", "--host-interval", 50)
    cluster = Cluster(sim, size=1).start()
    eventually(sim.served)
    capture = sim.directory / "capture.pcap"
    trace = sim.spawn(program("qsmctl"), "--socket", cluster.master.socket, "trace", "--write",
                      capture)
    wait_for(lambda: "tracing" in trace.output)
    sim.fault("reboot", "host00005", 1)

    def dissect(*words):
        return run("tshark", "-r", capture, *words).stdout
    wait_for(lambda: "MCMemberRecord" in run(program("qsmctl"), "decode", "--brief", capture,
                                             check=False).stdout)
    trace.kill()
    summary = dissect()
    for name in ("SubnGetResp(PortInfo)", "SubnSet(PortInfo)", "SubnAdmGetResp(PathRecord)"):
        assert name in summary
    assert all("InfiniBand" in line and "Malformed" not in line for line in summary.splitlines())
    lids = dissect("-Y", "infiniband.portinfo.lid", "-T", "fields", "-e", "infiniband.portinfo.lid")
    assert sim.survey().port("host00005").lid in {int(lid, 0) for lid in lids.split()}


def test_issm_passes_on_when_its_holder_is_killed(on_qsm_sim):
    sim = on_qsm_sim("tree2:4")
    holder = script(sim, "host00001", "issm(); print('held'); select.select([], [], [])")
    wait_for(lambda: holder.output == "held\n")
    heir = script(sim, "host00001", """
        try:
            issm(os.O_NONBLOCK)
        except BlockingIOError:
            print("busy")
        issm()
        print("held")
    """)
    wait_for(lambda: heir.output == "busy\n")
    assert "IsSM" in output(sim, "host00001", "smpquery", "-D", "portinfo", "0")
    assert heir.running
    holder.kill()
    assert (heir.wait(), heir.output) == (0, "busy\nheld\n")
    assert sim.report()["managers"] == []


def test_stopped_programs_hold_nobody_up(on_qsm_sim):
    sim = on_qsm_sim("tree2:8", "--host-interval", "1")
    manager = opensm(sim, "host00000")
    eventually(sim.served)
    reader = sim.spawn(*sim.words("trace", "--full"))
    wait_for(lambda: reader.output)
    reader.pause()
    manager.pause()
    before = sim.report()["counters"]["packets"]
    wait_for(lambda: sim.report()["counters"]["packets"] > before + 1000)
    assert output(sim, "host00009", "ibnetdiscover").count("\nSwitch") == 12
    manager.resume()
    eventually(sim.served)


def test_a_trace_shows_who_wrote_to_whom(tree):
    trace = tree.spawn(*tree.words("trace", "--sets", "--attribute", "portinfo", "--host", "leaf3"))

    def provoke():
        tree.fault("flap", "leaf3", 2, 2, 1)
        wait_for(lambda: "\n" in trace.output, 2)
    eventually(provoke)
    line = trace.output.splitlines()[0]
    assert " host00000[1] -> leaf3[" in line and "PortInfo" in line


def test_the_socket_is_private_and_survives_a_second_server(on_qsm_sim):
    sim = on_qsm_sim("tree2:4")
    assert stat.S_IMODE(sim.socket.stat().st_mode) == 0o600
    assert "Address already in use" in sim.command("serve", "tree2:4", check=False).stderr
    sim.simulator.kill()
    sim.start()
    assert sim.report()["fabric"]["unmanaged_ports"] == 14
    sim.simulator.terminate()
    assert not sim.socket.exists()


def test_bad_input_gets_one_line(on_qsm_sim):
    sim = on_qsm_sim("tree2:4")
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
        done = sim.command(*words, check=False)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1) and cause in done.stderr
    done = run(program("qsm-sim"), "audit", "--socket", sim.directory / "none", check=False)
    assert "cannot reach" in done.stderr
