"""Ports' counters beside perfquery and ibqueryerrors, and a failing cable as operators see it."""

import json
import re

from harness import Cluster, Ibsim, OpenSM, eventually, run, wait_for
from harness.web import fetch, hostile_fabric, serve_http

# perfquery's name for each counter of PortCounters.
ERRORS = {
    "symbol_error": "SymbolErrorCounter", "link_error_recovery": "LinkErrorRecoveryCounter",
    "link_downed": "LinkDownedCounter", "receive_errors": "PortRcvErrors",
    "receive_remote_physical_errors": "PortRcvRemotePhysicalErrors",
    "receive_switch_relay_errors": "PortRcvSwitchRelayErrors",
    "transmit_discards": "PortXmitDiscards",
    "transmit_constraint_errors": "PortXmitConstraintErrors",
    "receive_constraint_errors": "PortRcvConstraintErrors",
    "local_link_integrity_errors": "LocalLinkIntegrityErrors",
    "excessive_buffer_overrun_errors": "ExcessiveBufferOverrunErrors",
    "vl15_dropped": "VL15Dropped", "transmit_wait": "PortXmitWait"}
TRAFFIC = {
    "transmit_data": "PortXmitData", "receive_data": "PortRcvData",
    "transmit_packets": "PortXmitPkts", "receive_packets": "PortRcvPkts",
    "unicast_transmit_packets": "PortUnicastXmitPkts",
    "unicast_receive_packets": "PortUnicastRcvPkts",
    "multicast_transmit_packets": "PortMultiCastXmitPkts",
    "multicast_receive_packets": "PortMultiCastRcvPkts"}
OTHERS = {
    "qp1_dropped": "QP1Dropped", "fec_correctable_blocks": "PortFECCorrectableBlockCtr",
    "fec_uncorrectable_blocks": "PortFECUncorrectableBlockCtr",
    "fec_corrected_symbols": "PortFECCorrectedSymbolCtr"}
NAMES = ERRORS | TRAFFIC | OTHERS


def ask(cluster, *words):
    return json.loads(cluster.ctl(*words, "--json").stdout)


def set_counter(fabric, node, port, name, value):
    if isinstance(fabric, Ibsim):
        attribute = "PortCounters" if name in ERRORS else "PortCountersExtended"
        fabric.console(f'PerformanceSet "{node}"[{port}] {attribute}.{NAMES[name]}={value}')
    else:
        fabric.fault("count", node, port, name, value)


def perfquery(fabric, lid, port):
    """The widest form of each counter that the device gives."""
    text = "".join(fabric.run("perfquery", *flags, lid, port, check=False).stdout
                   for flags in ([], ["-x"], ["-T"]))
    found = dict(re.findall(r"^(\w+):\.+(\d+)$", text.lower(), re.M))
    return {name: int(found[key.lower()]) for name, key in NAMES.items() if key.lower() in found}


def test_readings_equal_perfquerys(on_either):
    fabric = on_either("tree2:6")
    cluster = Cluster(fabric, size=1, hosts=["host00000"]).start()
    survey = cluster.settle()
    on_ibsim = isinstance(fabric, Ibsim)
    places = [("leaf1", 1), ("leaf2", 2), ("host00004", 1), ("host00005", 1)]  # Models differ.
    for at, (node, port) in enumerate(places):
        for i, name in enumerate(ERRORS | TRAFFIC if on_ibsim else NAMES):
            set_counter(fabric, node, port, name, 1 + (at + i) % 14 + (1000 * i if i > 10 else 0))
    lids = {name: lid for (name, _), lid in survey.lids.items()}
    seen = set()
    for node, port in places:
        before = perfquery(fabric, lids[node], port)
        cluster.ctl("read-counters")
        ours = ask(cluster, "counters", node, port)["counters"]
        # ibsim counts these very packets as traffic.
        after = perfquery(fabric, lids[node], port) if on_ibsim else before
        assert all(before[name] <= value <= after[name] for name, value in ours.items())
        assert all(ours[name] == before[name] > 0 for name in ERRORS if name in ours)
        assert on_ibsim or all(value == before[name] > 0 for name, value in ours.items())
        seen |= set(ours)
    assert seen == set(ERRORS | TRAFFIC if on_ibsim else NAMES)
    report = fabric.run("ibqueryerrors", check=False).stdout
    assert all(f'"{node}"' in report for node, _ in places)


def test_shadow_mode_finds_a_failing_cable_and_neither_clears_nor_drains(on_ibsim):
    fabric = on_ibsim("tree2:4")
    survey = OpenSM(fabric, "host00003").start().settle()
    set_counter(fabric, "leaf2", 3, "symbol_error", 65535)
    cluster = Cluster(fabric, size=1).start()
    wait_for(lambda: cluster.ctl("read-counters", check=False).returncode == 0)
    for count in (50, 100, 150):
        set_counter(fabric, "leaf1", 4, "symbol_error", count)
        cluster.ctl("read-counters", "--errors")
    verdict, = wait_for(lambda: ask(cluster, "verdicts")["rows"])
    assert {verdict["name"], verdict["peer_name"]} == {"leaf1", "spine1"}
    assert "shadow mode" in verdict["action"] and verdict["errors_10min"] == 150
    assert not ask(cluster, "routes", "show")["drains"]
    assert "backups begin once a member has been master" in \
        cluster.ctl("doctor", check=False).stdout
    assert "65535 (full)" in cluster.ctl("counters", "leaf2", 3).stdout
    assert perfquery(fabric, survey.lids["leaf2", 0], 3)["symbol_error"] == 65535


def test_an_operator_follows_a_failing_cable_from_the_finding_to_the_repair(on_qsm_sim):
    fabric = on_qsm_sim("tree2:6")
    cluster = Cluster(fabric).start()
    cluster.settle()
    wait_for(lambda: cluster.ctl("read-counters", check=False).returncode == 0)
    fabric.fault("worsen", "leaf1", 5, 5000, 0)
    fabric.fault("train-down", "host00007", 1)

    def is_drained():
        cluster.ctl("read-counters", "--errors", check=False)
        return ask(cluster, "routes", "show")["drains"]
    wait_for(is_drained)
    cluster.settle()
    for node in cluster:
        eventually(lambda: assert_drained(node.ctl("top", "errors").stdout))
    assert re.search(r"leaf1\) port 5 .* is drained", cluster.ctl("doctor", check=False).stdout)
    assert "runs at 25 of 100 Gb/s" in cluster.ctl("path", "host00000", "host00007").stdout
    done = cluster.ctl("suspects", "host[00006-00009]", check=False)
    assert done.returncode == 1 and re.search(r"leaf2 +2 +host00007 +1", done.stdout)
    assert cluster.ctl("suspects", "host[00012-00014]").returncode == 0
    assert cluster.ctl("counters", "leaf1", 5).stdout.count("drained") == 1
    said = cluster.ctl("port", "disable", "leaf2", 2, "--dry-run").stdout
    assert "from leaf2 port 2 to host00007 port 1" in said and "host00007 port 1 is cut off" in said
    said = cluster.ctl("port", "disable", "leaf2", 5, "--dry-run").stdout
    assert "from leaf2 port 5 to spine1" in said and "cut off" not in said
    assert "give the number of one" in cluster.ctl("counters", "leaf1", check=False).stderr
    assert "has only 6 ports" in cluster.ctl("mended", "leaf1", 9, check=False).stderr

    fabric.fault("mend", "leaf1", 5)
    cluster.ctl("mended", "leaf1", 5)
    assert not ask(cluster, "routes", "show")["drains"] and not ask(cluster, "verdicts")["rows"]
    cluster.settle()


def assert_drained(top):
    assert re.search(r"leaf1 +5 .*drained", top) and "spine1" in top, top


def test_ports_metrics_have_the_exporters_names_and_a_path_of_their_own(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    fabric.file.write_text(hostile_fabric())
    fabric.simulator.terminate()
    fabric.start()
    cluster = Cluster(fabric, size=1)
    url = serve_http(cluster.nodes[0])
    cluster.start()
    fabric.fault("count", "leaf2", 3, "transmit_data", 1000)
    wait_for(lambda: cluster.ctl("read-counters", check=False).returncode == 0)
    status, text = fetch(f"{url}/metrics/ports")
    guid = ask(cluster, "counters", "leaf2", 3)["guid"]
    assert status == 200 and "infiniband_" not in fetch(f"{url}/metrics")[1]
    labels = f'guid="{guid}",port="3"'
    assert f"infiniband_switch_port_transmit_data_bytes_total{{{labels}}} 4000\n" in text
    assert f'infiniband_switch_uplink_info{{{labels},switch="leaf2",uplink=' in text
    assert text.count("infiniband_hca_port_symbol_error_total{") == 8
    run("promtool", "check", "metrics", stdin=text)
