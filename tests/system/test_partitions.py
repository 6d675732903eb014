"""Partitions, QoS and settings as an operator edits them, checked with infiniband-diags."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

from harness import Cluster, OpenSM, eventually, program, wait_for

SAMPLES = Path(__file__).resolve().parents[2] / "config"
OPEN = "Default=0x7fff, ipoib: ALL=full;\n"
HOSTS = "host00001", "host00003", "host00005"  # No manager runs on these.
LANES = {"qos": "TRUE", "qos_high_limit": 6, "qos_sl2vl": "0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,15",
         "qos_ca_vlarb_low": "0:192,1:64,5:1", "qos_swe_vlarb_high": "1:32,7:8",
         "packet_life_time": 20, "subnet_timeout": 17, "leaf_head_of_queue_lifetime": 13}


def start(fabric):
    cluster = Cluster(fabric).start()
    return cluster, cluster.settle()


def keys(fabric, *hosts):
    survey = fabric.survey(pkeys=True)
    return [[key for key in survey.port(host).pkeys if key] for host in hosts or HOSTS]


def apply(cluster, text, *options, document="partition"):
    return cluster.ctl(document, "apply", "-", *options, stdin=text).stdout


def refusal(cluster, *words, stdin=""):
    done = cluster.ctl(*words, check=False, stdin=stdin)
    assert done.returncode != 0 and not done.stdout
    return done.stderr


def revision(cluster):
    return json.loads(cluster.ctl("partition", "list", "--json").stdout)["revision"]


def fields(text):
    return dict(re.findall(r"(\w+):?\.{2,}(.*)", text))


def path(fabric, survey, source, target, *options):
    """The PathRecord that the source is given, which is empty if there is none."""
    return fields(fabric.run("saquery", "PR", "--slid", survey.port(source).lid, "--dlid",
                             survey.port(target).lid, *options, host=source, check=False).stdout)


def test_single_edits_through_a_standby_outlive_the_master_and_can_be_undone(on_ibsim):
    fabric = on_ibsim("tree2:4")
    cluster, survey = start(fabric)
    standby = cluster.standbys[0]

    def partition(*words):
        return standby.ctl("partition", *words).stdout

    assert "the key 0x0010" in partition("create", "red", "0x10", "ipoib", "mtu=5", "rate=16")
    assert "the fabric has it" in partition("add", "red", "host00001=full")
    partition("add", "0x10", hex(survey.port("host00003").guid))
    assert keys(fabric) == [[0xFFFF, 0x8010], [0xFFFF, 0x0010], [0xFFFF]]
    assert re.search(r"0x0010 +red +1 +1 +0 +yes +4096 +100", partition("list"))
    assert re.search(r"limited +yes +1 +host00003", partition("show", "red"))
    assert re.search(r"host00003 +loses 0x0010 red", partition("delete", "red", "--dry-run"))

    cluster.master.kill()
    cluster.settle()
    partition("remove", "red", "host00001")
    assert keys(fabric)[:2] == [[0xFFFF], [0xFFFF, 0x0010]]
    assert re.search(r"@.* partition remove red host00001\n$", partition("history"))
    partition("rollback")
    assert keys(fabric)[0] == [0xFFFF, 0x8010]
    partition("rollback", 1)
    assert keys(fabric) == [[0xFFFF]] * 3


def test_what_is_refused_changes_nothing(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster, _ = start(fabric)
    apply(cluster, OPEN + "red=0x10: ALL_CAS=full;")
    number, meter = revision(cluster), cluster.meter()
    file = fabric.directory / "site.conf"
    crowded = "".join(f"{key}: ALL_CAS;\n" for key in range(1, 130))
    for text, message in [("", "site.conf:1:1: the file is empty"),
                          (OPEN + "red=0x10, mtu=4096: ALL;", 'site.conf:2:15: "4096" is no MTU'),
                          ("a=1: ALL\nb=2: ALL;", "site.conf:2:1: a new rule seems to begin"),
                          (crowded, "would need 130 keys")]:
        file.write_text(text)
        assert message in refusal(cluster, "partition", "apply", file)
    os.truncate(file, (64 << 20) + 1)
    assert "larger than 64 MB" in refusal(cluster, "partition", "apply", file)

    for words, message in [(["delete", "red", "--max-removals", 7], "8 ports would lose access"),
                           (["delete", "red", "--expect", number - 1], "has since made revision"),
                           (["remove", "red", "host00001"], "would stay a member through ALL_CAS"),
                           (["add", "red", "nobody"], 'no port is called "nobody"'),
                           (["create", "blue", "0x8010"], "has that key already"),
                           (["delete", "Default"], "cannot be deleted")]:
        assert message in refusal(cluster, "partition", *words)
    # Hosts may still be joining groups.
    assert revision(cluster) == number and set(meter.read().sets) <= {"MFT"}


def test_a_host_with_two_adapters_is_no_single_port(on_qsm_sim):
    fabric = on_qsm_sim('Switch 4 "s"\n[1] "n1 mlx5_0"[1]\n[2] "n1 mlx5_1"[1]\n[3] "n2 mlx5_0"[1]\n'
                        + "".join(f'\nCa 1 "{name}"\n[1] "s"[{port}]\n' for port, name in
                                  enumerate(["n1 mlx5_0", "n1 mlx5_1", "n2 mlx5_0"], 1)))
    cluster = Cluster(fabric, size=1).start()
    cluster.settle()
    cluster.ctl("partition", "create", "red", "5", "defmember=full")
    assert '"n1" is ambiguous' in refusal(cluster, "lid", "pin", "n1")
    cluster.ctl("partition", "add", "red", "n1 mlx5_1", "n2")
    assert keys(fabric, *fabric.hosts) == [[0xFFFF], [0xFFFF, 0x8005], [0xFFFF, 0x8005]]


def test_a_host_cannot_take_anothers_place_by_its_description(on_qsm_sim):
    fabric = on_qsm_sim('Switch 4 "s"\n[1] "n1 mlx5_0"[1]\n[2] "n1"[1]\n'
                        '\nCa 1 "n1 mlx5_0"\n[1] "s"[1]\n\nCa 1 "n1"\n[1] "s"[2]\n')
    cluster = Cluster(fabric, size=1).start()
    cluster.settle()
    cluster.ctl("partition", "create", "red", "5")
    assert "it names 2 ports" in refusal(cluster, "lid", "pin", "n1")
    cluster.ctl("partition", "add", "red", "n1/P1")
    assert keys(fabric, "n1 mlx5_0", "n1") == [[0xFFFF], [0xFFFF, 0x0005]]


def test_a_name_that_is_a_number_is_not_taken_for_another_partitions_key(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    cluster.settle()
    apply(cluster, OPEN + "16=0x16:; 20=0x20:; secret=0x10:;")
    assert '"16" is ambiguous' in refusal(cluster, "partition", "add", "16", HOSTS[0])
    cluster.ctl("partition", "add", "20", HOSTS[0])
    assert keys(fabric)[0] == [0xFFFF, 0x0020]


def test_the_preview_names_a_key_that_a_keyless_rule_has_taken(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1).start()
    cluster.settle()
    assert ":3:1: an earlier rule without a key" in apply(cluster, OPEN + "a:;\nb=1:;", "--dry-run")
    assert "Warning" not in apply(cluster, OPEN + "b=1:; a:; a:; b:; b=1:;", "--dry-run")


def test_the_preview_points_out_likely_mistakes(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster, survey = start(fabric)
    eventually(fabric.served)
    text = f"Default=0x7fff: ALL=full;\nred=0x10: 0x77,\n{survey.port(HOSTS[0]).place[0]:#x};"
    preview = apply(cluster, text, "--dry-run")
    for words in (":2:11: 0x0000000000000077 is not in the fabric", "is a node GUID",
                  "0x0010 has no full member", "the default partition loses its IPoIB group"):
        assert words in preview
    preview = apply(cluster, "Default=0x7fff, ipoib, rate=7: ALL=full;", "--dry-run")
    assert re.search(r"from MTU 2048, 10 Gb/s.* to MTU 2048, 40 Gb/s.* its 8 members", preview)
    preview = apply(cluster, "qos TRUE\nqos_max_vls 2\nqos_vlarb_low 0:8", "--dry-run",
                    document="settings")
    assert "on adapters, no lane with any weight carries SL 1\n" in preview
    preview = apply(cluster, "Default=0x7fff, ipoib, rate=17: ALL=full;", "--dry-run")
    assert re.search(r"needs 2048 bytes and 200 Gb/s, which shuts out .* and 100 Gb/s", preview)
    assert revision(cluster) == 0

    apply(cluster, OPEN + "red=0x10: 0x77=full;")
    added = cluster.ctl("partition", "add", "red", HOSTS[0]).stdout
    assert added.count("Warning") == 1 and "keeps no hosts apart" in added


def at_terminal(node, answer, *words, **environment):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, answer.encode())
        return subprocess.run([program("qsmctl"), "--socket", node.socket, *words], stdin=terminal,
                              capture_output=True, text=True, env=os.environ | environment,
                              timeout=node.fabric.patience_s)
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_at_a_terminal_only_a_loss_of_access_is_asked_about(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster, _ = start(fabric)
    node = cluster.standbys[0]
    apply(cluster, OPEN + "red=0x10:;")
    assert not at_terminal(node, "", "partition", "add", "red", "host00001=full").stderr
    editor = {"VISUAL": "sed -i /host00001/s/=full//", "TMPDIR": str(fabric.directory)}
    declined = at_terminal(node, "n\n", "partition", "edit", **editor)
    assert re.search(r"host00001 +goes from full to limited", declined.stderr)
    assert declined.returncode == 1 and keys(fabric)[0] == [0xFFFF, 0x8010]
    assert at_terminal(node, "y\n", "partition", "edit", **editor).returncode == 0
    assert keys(fabric)[0] == [0xFFFF, 0x0010]


def test_an_export_means_the_same_to_qsm_and_to_opensm(on_ibsim):
    fabric = on_ibsim("tree2:4")
    cluster, survey = start(fabric)
    one, two, three = (survey.port(host).guid for host in HOSTS)
    apply(cluster, f"\ufeffblue: {one}=full, ALL_CAS=limi\r\n;; 0x8020, indx0, def=full:"
          f" {two:#x}\r\n  {three:#x}=both; blue, ipoib: {two:#x}=full, mgid=ff12::1, sl=2\r\n ;"
          "empty=0x30, ipoib: mgid=ff12:401b::1")
    tables = keys(fabric)
    assert tables == [[0x7FFF, 0x0001], [0x8020, 0x7FFF, 0x8001], [0x8020, 0x7FFF, 0x0001]]
    exported, meter = cluster.ctl("partition", "export").stdout, cluster.meter()
    assert "Nothing changes" in apply(cluster, exported) and not meter.read().sets

    other = on_ibsim("tree2:4")
    OpenSM(other, other.hosts[0], exported).start().settle()
    assert [(table[0], sorted(table)) for table in keys(other)[1:]] == [
        (table[0], sorted(table)) for table in tables[1:]]
    assert sorted(keys(other)[0]) == sorted(tables[0])


def test_paths_and_groups_follow_the_policy(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster, survey = start(fabric)
    server, client, stranger = HOSTS
    apply(cluster, "Default=0x7fff, ipoib: ALL, SELF=full;\nred=0x10, ipoib, indx0, sl=3, rate=6:"
          f"{survey.port(server).guid}=full, {survey.port(client).guid}, SELF=full;")

    def expect_members(count):
        assert cluster.master.query(
            "SELECT count(DISTINCT port_guid) FROM memberships JOIN multicast_groups g"
            " ON g.id = group_id WHERE g.pkey = 0x8010") == [(count,)]

    assert path(fabric, survey, client, server)["sl"] == "0x3"
    assert not path(fabric, survey, stranger, server)
    eventually(lambda: expect_members(5))
    assert cluster.master.query("SELECT DISTINCT sl, rate FROM multicast_groups"
                                " WHERE pkey = 0x8010") == [(3, 6)]

    apply(cluster, f"port-groups\nport-group\nname: S\nport-name: {server}/P1\nend-port-group\n"
          "end-port-groups\nqos-levels\nqos-level\nname: Slow\nsl: 5\nmtu-limit: 2\nrate-limit: 3\n"
          "end-qos-level\nend-qos-levels\nqos-match-rules\nqos-match-rule\ndestination: S\n"
          "qos-level-name: Slow\nend-qos-match-rule\nend-qos-match-rules\n"
          "qos-ulps\nany, service-id 0x77: 7\ndefault: 1\nend-qos-ulps\n", document="qos")
    record = path(fabric, survey, client, server)
    assert (record["sl"], record["mtu"], record["rate"]) == ("0x5", "0x82", "0x83")
    assert path(fabric, survey, server, client)["sl"] == "0x1"
    assert path(fabric, survey, server, client, "--service_id", "0x77")["sl"] == "0x7"
    cluster.ctl("qos", "rollback")
    assert path(fabric, survey, client, server)["sl"] == "0x3"

    cluster.ctl("partition", "remove", "red", client)
    assert not path(fabric, survey, client, server)
    eventually(lambda: expect_members(4))


def tuning(fabric):
    """What the settings decide at a host, at the switch port in front of it, and in that switch."""
    survey = fabric.survey()
    host, leaf = survey.port("host00000").lid, survey.port("leaf0", 0).lid
    found = [re.sub(r"Lid \d+", "", fabric.run("smpquery", table, lid, 1).stdout)
             for table in ("sl2vl", "vlarb") for lid in (host, leaf)]
    own, facing, switch = (fields(fabric.run("smpquery", *words).stdout) for words in
                           [("portinfo", host, 1), ("portinfo", leaf, 1), ("switchinfo", leaf)])
    return (*found, own["SubnetTimeout"], own["VLHighLimit"], facing["VLHighLimit"],
            facing["HoqLife"], switch["LifeTime"])


def test_settings_give_ports_what_opensm_would(on_qsm_sim):
    reference = on_qsm_sim("tree2:4", "--uniform")
    OpenSM(reference, "host00003", **LANES).start().settle()
    fabric = on_qsm_sim("tree2:4", "--uniform")
    cluster, survey = start(fabric)
    cluster.ctl("settings", "set", *(word for pair in LANES.items() for word in pair))
    assert tuning(fabric) == tuning(reference)
    assert path(fabric, survey, *HOSTS[:2], "--sl", 14)["sl"] == "0xE"
    assert not path(fabric, survey, *HOSTS[:2], "--sl", 15)  # Its lane drops it.

    cluster.master.kill()
    cluster.settle()
    meter = cluster.meter()
    fabric.fault("reboot", "leaf0", 1)
    wait_for(lambda: meter.read().sets["SL2VL"])
    cluster.settle()
    assert tuning(fabric) == tuning(reference)


def test_a_setting_that_moves_addresses_needs_disruptive(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster, _ = start(fabric)
    words = "settings", "set", "lmc", 1, "subnet_prefix", "0xfe80000000000007"
    assert "add --disruptive" in refusal(cluster, *words)
    assert "lmc: 0 -> 1" in cluster.ctl(*words, "--dry-run").stdout

    def addressing():
        port = cluster.settle().port(HOSTS[0])
        eventually(fabric.served)
        return port.lmc, fields(fabric.run("smpquery", "portinfo", port.lid, 1).stdout)["GidPrefix"]

    cluster.ctl(*words, "--disruptive")
    assert addressing() == (1, "0xfe80000000000007")
    assert "add --disruptive" in refusal(cluster, "settings", "rollback")
    cluster.ctl("settings", "rollback", "--disruptive")
    assert addressing() == (0, "0xfe80000000000000")

    cluster.ctl("settings", "set", "sm_priority", 9)
    assert "priority 9 " in fabric.run("sminfo").stdout


def test_a_replacement_takes_over_lid_keys_and_rules(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    old, new, _ = HOSTS
    old_guid, new_guid = (f"{fabric.survey().port(host).guid:#018x}" for host in (old, new))
    fabric.power_off(new)
    cluster, before = start(fabric)
    apply(cluster, OPEN + f"red=0x10: {old_guid}; blue=0x20: {old_guid}=full;")
    cluster.ctl("partition", "delete", "red")
    apply(cluster, f"qos-ulps\ndefault: 0\nsrp, target-port-guid {old_guid}: 2\nend-qos-ulps",
          document="qos")
    cluster.ctl("lid", "pin", old)
    assert "add --disruptive" in refusal(cluster, "replace", old, new_guid)
    fabric.power_off(old)
    cluster.settle()

    cluster.ctl("replace", old_guid, new_guid)
    fabric.restore(new)
    fabric.restore(old)
    after = cluster.settle()
    assert after.port(new).lid == before.port(old).lid != after.port(old).lid
    assert fabric.survey(pkeys=True).port(new).pkeys[:3] == [0xFFFF, 0, 0x8020]
    assert keys(fabric, old) == [[0xFFFF]]
    assert new_guid in cluster.ctl("qos", "export").stdout
    assert re.search(f"{new_guid} +yes", cluster.ctl("lid", "list").stdout)

    assert "is in the fabric" in refusal(cluster, "lid", "forget", old_guid)
    cluster.ctl("lid", "pin", "0x77", 50)
    assert f"{new_guid} is running" in refusal(cluster, "replace", "0x77", new_guid)
    cluster.ctl("lid", "pin", old_guid, 40, "--disruptive")
    assert cluster.settle().port(old).lid == 40
    fabric.power_off(old)
    cluster.settle()
    cluster.ctl("lid", "forget", old_guid)
    assert old_guid not in cluster.ctl("lid", "list").stdout


def test_the_samples_apply(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4", "--uniform")
    cluster, _ = start(fabric)
    files = {"settings": "settings.conf", "partition": "partitions.conf", "qos": "qos-policy.conf"}
    for document, name in files.items():
        assert "the fabric has it" in cluster.ctl(document, "apply", SAMPLES / name).stdout
        exported = cluster.ctl(document, "export").stdout
        assert "Nothing changes" in apply(cluster, exported, document=document)
    assert keys(fabric)[0] == [0x7FFF, 0x8010]
    eventually(fabric.served)


def test_a_host_is_shown_by_its_name_alone(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1).start()
    cluster.settle()
    cluster.ctl("tenant", "create", "red")
    cluster.ctl("tenant", "add", "red", HOSTS[0], "--disruptive")
    assert "Default=limited red=full" in cluster.ctl("host", HOSTS[0]).stdout
