"""The subnet administrator, judged by OpenSM's test suite, by OpenSM's answers, and by hosts."""

import json
import os
import re
import signal
import struct

from harness import Cluster, OpenSM, eventually, wait_for

BROADCAST = "ff12:401b:ffff::ffff:ffff"

# Each query, and the fields in which docs/reference/administrator.md says that the two differ.
QUERIES = {
    "ClassPortInfo": "Capability mask",
    "NodeRecord": "",
    "PortInfoRecord": "LocalPort",
    "LinkRecord": "",
    "SwitchInfoRecord": "LinearFDBTop|MulticastFDBTop",
    "LFTRecord": r"\d+\t",
    "MFTRecord": "0x|LID",
    "SL2VLTableRecord": "",
    "VLArbitrationTableRecord": "",
    "PKeyTableRecord --smkey 1": "",
    "GUIDInfoRecord": "",
    "SMInfoRecord": "ActCount",
    "PathRecord": "",
    "ServiceRecord": "",
    "InformInfoRecord": "",
    "MCMemberRecord": "",
    "MCMemberRecord --smkey 1": "",
    # With component masks.
    "NodeRecord 3": "",
    "LinkRecord 3": "",
    "PortInfoRecord 3": "LocalPort",
    "GUIDInfoRecord 3/0": "",
    "PathRecord --slid 3": "",
    "PathRecord --dlid 5 --pkey 0xffff --reversible 1": "",
    "PathRecord --slid 3 --dlid 5 --mtu 0x44 --rate 0x03": "",
    f"MCMemberRecord --mgid {BROADCAST}": "",
    "MCMemberRecord --mlid 0xc000 --smkey 1": "",
}


def records(fabric, query):
    """What saquery prints, as a sorted list of records."""
    text = fabric.run("saquery", *query.split()).stdout
    if QUERIES[query]:
        text = re.sub(rf"(?m)^\s+({QUERIES[query]}).*$", "", text)
    found = sorted(re.split(r"(?m)^(?=\S)", text)[1:])
    assert found, f"saquery {query} printed no record"
    return found


def register(fabric, survey):
    """The observer offers a service, and subscribes to trap 64."""
    def set_record(attribute, mask, record):
        return (struct.pack(">4B12xH30xQ", 1, 3, 2, 2, attribute, mask) + record).hex()

    guid = survey.port(fabric.observer).guid
    service = struct.pack(">3QH2xI16x64s", 0x1234, 0xFE80 << 48, guid, 0xFFFF, 3600, b"disk")
    subscription = struct.pack(">16xH4xBBHHII", 0xFFFF, 1, 1, 0xFFFF, 64, 18, 0xFFFFFF)
    fabric.probe("send", survey.masters[0].lid,
                 [set_record(0x31, 0x77, service), set_record(0x03, 0, subscription)])
    eventually(lambda: records(fabric, "ServiceRecord") and records(fabric, "InformInfoRecord"))


def listing(node, *words):
    return json.loads(node.ctl(*words, "--json").stdout)


def hosts(fabric):
    return fabric.report()["hosts"]


def test_opensms_own_test_suite_passes(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4", "--no-hosts")
    Cluster(fabric, size=1).start().settle()
    for flow in "cvm":  # Inventory, validation and multicast. As packaged, "e" tests nothing.
        assert "PASS" in fabric.run("osmtest", "-f", flow, "-l", "osmtest.log").stdout, flow


def test_saquery_is_told_what_opensm_tells_it(on_qsm_sim):
    # Both managers run at one LID, so every adapter must support ClientReregister.
    fabric = on_qsm_sim("tree2:4", "--uniform")
    opensm = OpenSM(fabric, fabric.hosts[0], sm_priority=14).start()
    register(fabric, opensm.settle())
    # qsm-sim leaves EDR out of its answers to OpenSM's Sets, so OpenSM must read the ports again.
    opensm.signal(signal.SIGHUP)
    wait_for(lambda: "No Extended Speed\n" not in "".join(records(fabric, "PortInfoRecord")))
    eventually(fabric.served)
    theirs = {query: records(fabric, query) for query in QUERIES}
    opensm.kill()
    register(fabric, Cluster(fabric, "--priority", 14, hosts=[opensm.host]).start().settle())
    eventually(fabric.served)
    for query, expected in theirs.items():
        assert records(fabric, query) == expected, f"saquery {query}"


def test_registrations_survive_a_failover_and_no_tree_is_rewritten(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).start()
    register(fabric, cluster.settle())
    eventually(fabric.served)
    cluster.settle()
    queries = ["MCMemberRecord --smkey 1", "ServiceRecord", "InformInfoRecord"]
    before, meter = [records(fabric, query) for query in queries], cluster.meter()
    cluster.master.kill()
    cluster.settle()
    eventually(fabric.served)
    assert [records(fabric, query) for query in queries] == before
    assert set(meter.read().sets) == {"PortInfo"}
    services = cluster.ctl("services").stdout
    assert re.search(rf"1234 +disk .* {fabric.observer} +0xffff +3600\n", services)
    assert re.search(rf"{fabric.observer} +1 +64 +any\n", cluster.ctl("subscriptions").stdout)


def test_no_confirmed_join_is_lost_when_the_master_dies_in_a_storm(on_qsm_sim):
    fabric = on_qsm_sim(os.environ.get("QSM_STORM_FABRIC", "tree3:8"), "--no-hosts")
    cluster = Cluster(fabric).start()
    cluster.settle()
    master, standbys = cluster.master, cluster.standbys
    fabric.fault("delay", 1, 400)  # Draws the storm out.
    fabric.command("hosts", "start")
    wait_for(lambda: hosts(fabric)["joined"])
    master.kill()
    # The hosts are stopped before anyone takes over, or they would join again and hide a loss.
    for node in standbys:
        node.pause()
    confirmed = hosts(fabric)["joins"]["answered"]
    fabric.command("hosts", "stop")
    fabric.fault("heal")
    for node in standbys:
        node.resume()
    eventually(cluster.at_rest)
    groups = listing(cluster, "groups")["rows"]
    print(f"The master died with {confirmed} of {2 * len(fabric.hosts)} joins confirmed.")
    assert len(groups) == 2 and sum(group["members"] for group in groups) >= confirmed

    fabric.command("hosts", "start")
    eventually(fabric.served)
    eventually(cluster.at_rest)
    assert listing(cluster, "groups")["rows"] == [
        group | {"members": len(fabric.hosts)} for group in groups]


def test_qsmctl_shows_members_and_paths_through_any_node(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).start()
    survey = cluster.settle()
    eventually(fabric.served)
    node, near, far = cluster.standbys[0], fabric.hosts[0], fabric.hosts[-2]

    def members():
        return {member["host"] for member in listing(node, "groups", BROADCAST)["rows"]}

    wait_for(lambda: members() == set(fabric.hosts))
    assert re.search(rf"{BROADCAST} +0xc000 +0xffff .* 2048 +10 +0 +8\n", node.ctl("groups").stdout)
    path = listing(node, "path", near, survey.port(far).lid)
    starts, ends = ([link[side] for link in path["links"]] for side in ("from", "to"))
    assert len(starts) == 4 and [*starts, far] == [near, *ends]
    assert "P_Key 0xffff" in node.ctl("path", hex(survey.port(near).guid), far).stdout
    assert "no port is called" in node.ctl("path", near, "nobody", check=False).stderr
    assert "no group has" in node.ctl("groups", "ff12::1", check=False).stderr

    fabric.cut(far)
    wait_for(lambda: members() == set(fabric.hosts) - {far})
    done = node.ctl("path", near, survey.port(far).lid, check=False)
    assert done.returncode == 1 and "is not in the fabric now" in done.stderr


def test_qsmctl_path_agrees_with_the_administrator_on_partitions_and_qos(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4", "--no-hosts")
    cluster = Cluster(fabric, size=1).start()
    survey = cluster.settle()
    near, far, other = (survey.port(host) for host in fabric.hosts[2:5])

    def apply(kind, text):
        (tmp_path / kind).write_text(text)
        cluster.ctl(kind, "apply", tmp_path / kind)

    def apply_level(lines):
        apply("qos", f"qos-levels\nqos-level\nname: DEFAULT\n{lines}\n"
                     "end-qos-level\nend-qos-levels\n")

    def assert_shows(end, words):
        done = cluster.ctl("path", near.lid, end.lid, check=False)
        assert words in done.stdout + done.stderr
        answer = fabric.run("saquery", "-p", "--slid", near.lid, "--dlid", end.lid,
                            host=near.name).stdout
        assert ("PathRecord" in answer) == (done.returncode == 0)
        return answer

    apply("partition", "Default=0x7fff: ALL=limited, SELF=full;\n"
                       f"blue=0x5: {near.guid:#x}=full, {far.guid:#x}=full;\n")
    cluster.ctl("settings", "set", "qos", "TRUE")
    apply_level("sl: 3\nmtu-limit: 3\nrate-limit: 6")
    answer = eventually(lambda: assert_shows(far, "MTU 1024, 20 Gb/s, SL 3, P_Key 0x8005\n"))
    assert re.search(r"(?s)pkey\.+0x8005.*sl\.+0x3\n.*mtu\.+0x83\n.*rate\.+0x86\n", answer)
    assert_shows(other, "share no partition")
    apply_level("sl: 3\npkey: 0x6")
    eventually(lambda: assert_shows(far, "the QoS policy allows none"))


def test_registrations_outlast_the_masters_own_cable(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4", "--no-hosts")
    cluster = Cluster(fabric).start()
    register(fabric, cluster.settle())
    master, standby = cluster.master, cluster.standbys[0]
    fabric.cut(master.host)
    wait_for(lambda: standby.status()["master"] not in (None, master.name))
    fabric.restore(master.host)
    cluster.settle()
    assert listing(cluster, "services")["total"] == listing(cluster, "subscriptions")["total"] == 1
