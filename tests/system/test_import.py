"""OpenSM's files and the settings that it left on the fabric, on the way to qsm and back."""

import re
import shutil
import signal

from harness import Cluster, OpenSM, eventually, wait_for
from test_opensm import M_KEY, await_foreign, preview, start_opensm
from test_partitions import HOSTS, LANES, OPEN, apply, fields, keys, path, refusal, tuning

RULES = "qos-ulps\n  default: 0\n  any, service-id 0x77: 2\nend-qos-ulps\n"
CLOSED = "Default=0x7fff, ipoib: ALL=limited, ALL_SWITCHES=full, SELF=full;\n"
GUEST = "host00006"  # OpenSM's host.


def policy(fabric, *hosts):
    survey = fabric.survey()
    return ("Default=0x7fff, ipoib, rate=6: ALL=full;\n"
            "red=0x10, ipoib, sl=3, mtu=3, defmember=full:"
            + ", ".join(hex(survey.port(host).guid) for host in hosts) + ";\n")


def broadcast_groups(cluster):
    return cluster.master.query("SELECT pkey, mtu, rate, sl FROM multicast_groups"
                                " WHERE lower(hex(mgid)) LIKE 'ff12401b%ffffffff' ORDER BY pkey")


def test_files_are_imported_and_opensm_takes_the_fabric_back_from_an_export(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4", "--uniform")
    rules = fabric.directory / "rules"
    rules.write_text(RULES)
    opensm = start_opensm(fabric, GUEST, partitions=policy(fabric, *HOSTS[:2]), lmc=1, sm_key=0x77,
                          subnet_prefix=0xFE80000000000007, qos_policy_file=rules, sm_priority=5,
                          no_partition_enforcement="TRUE", part_enforce="both", **LANES)
    before, tables, tuned = opensm.settle(), keys(fabric), tuning(fabric)
    fabric.power_off(HOSTS[2])
    wait_for((opensm.home / "guid2lid").exists)
    cluster = Cluster(fabric)
    meter = cluster.meter()
    cluster.start()
    preview(cluster)

    said = cluster.ctl("import", opensm.home, "--qos-policy", rules).stdout
    assert said.startswith("What will behave differently:\n  sm_priority")
    for option in "sweep_interval", "log_file", "polling_retry_number":
        assert option in said
    assert "part_enforce: both -> off" in said and "partition_config_file" not in said
    assert cluster.awake[0].status()["master"] is None and not meter.read().sets

    cluster.ctl("takeover")
    fabric.restore(HOSTS[2])
    assert cluster.settle().lids == before.lids
    assert (keys(fabric), tuning(fabric)) == (tables, tuned)
    assert path(fabric, before, *HOSTS[:2], "--service_id", "0x77")["sl"] == "0x2"

    opensm.kill()
    cluster.ctl("partition", "add", "red", HOSTS[2])
    tables = keys(fabric)
    heir, folder = OpenSM(fabric, GUEST), fabric.directory / "export"
    cluster.ctl("export", folder)
    assert "add --force" in refusal(cluster, "export", folder)
    assert all(file.stat().st_mode & 0o077 == 0 for file in folder.iterdir())
    shutil.copytree(folder, heir.home, dirs_exist_ok=True)
    lines = (folder / "opensm.conf").read_text().splitlines()
    heir.configure(qos_policy_file=folder / "qos-policy.conf", **dict(map(str.split, lines)))
    heir.start()
    await_foreign(cluster, "Standby")
    cluster.ctl("release")
    assert heir.settle().lids == before.lids
    assert (keys(fabric), tuning(fabric)) == (tables, tuned)
    assert path(fabric, before, *HOSTS[:2], "--service_id", "0x77")["sl"] == "0x2"

    preview(cluster)
    cluster.ctl("qos", "clear")
    cluster.ctl("export", folder, "--force")
    assert not (folder / "qos-policy.conf").exists()


def test_imported_keys_open_a_protected_fabric_and_are_never_shown(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    opensm = start_opensm(fabric, partitions=OPEN, m_key=hex(M_KEY), m_key_protection_level=2,
                          sm_key="0x77")
    eventually(fabric.served)
    cluster = Cluster(fabric).start()
    said = eventually(lambda: cluster.ctl("import", opensm.home).stdout)
    preview(cluster)
    cluster.ctl("takeover")
    eventually(cluster.at_rest)
    eventually(fabric.served)
    await_foreign(cluster, "Standby")
    assert "The drill has passed" in cluster.ctl("drill").stdout
    said += cluster.ctl("settings", "export").stdout + cluster.ctl("settings", "history").stdout
    assert f"{M_KEY:x}" not in said + cluster.master.output
    cluster.ctl("export", fabric.directory / "export")
    assert f"m_key {M_KEY:#x}\n" in (fabric.directory / "export" / "opensm.conf").read_text()


def test_one_bad_file_stops_the_whole_import(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    cluster.settle()
    folder = fabric.directory / "etc"
    folder.mkdir()
    (folder / "opensm.conf").write_text("subnet_timeout 12\n")
    (folder / "partitions.conf").write_text(OPEN + "red=0x10: node1;\n")
    assert "partitions.conf:2:11: " in refusal(cluster, "import", folder)
    assert not cluster.ctl("settings", "export").stdout


def test_import_reads_the_files_that_opensm_would(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    cluster.settle()
    apply(cluster, CLOSED)
    folder = fabric.directory / "copy"
    (folder / "site").mkdir(parents=True)
    (folder / "partitions.conf").write_text(OPEN)
    (folder / "site" / "tenants.conf").write_text(CLOSED + "red=0x10: ALL_CAS=full;")

    def attempt(options):
        (folder / "opensm.conf").write_text(options)
        done = cluster.ctl("import", folder, "--dry-run", check=False)
        return done.returncode, done.stdout + done.stderr

    status, said = attempt('partition_config_file "/far/away/site/tenants.conf"\nmax_op_vls 8\n'
                           "cn_guid_file /far/away/nodes\nconsole off\nreassign_lids FALSE\n")
    assert status == 0 and "gains 0x0010 red" in said and "0x7fff" not in said
    assert "/far/away/nodes, which cannot be found" in said and 'is taken as "5"' in said
    assert "console" not in said and "reassign_lids" not in said
    for line, cause in (("partition_config_file /far/away/other.conf", "neither there"),
                        ("qos_policy_file /far/away/rules", "neither there"),
                        ("partition_config_file /far/away/partitions.conf", "would gain access")):
        status, said = attempt(line)
        assert status == 1 and cause in said
    (folder / "partitions.conf").write_text("# Nothing yet.\n")
    status, said = attempt("qos_policy_file /etc/opensm/qos-policy.conf\n")
    assert status == 0 and "qsm keeps its policy" in said and "gain" not in said


def test_an_opensm_that_does_not_hand_over_is_named(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    opensm = start_opensm(fabric, partitions=OPEN, ignore_other_sm="TRUE")
    opensm.settle()
    cluster = Cluster(fabric, size=1).start()
    preview(cluster)
    cluster.ctl("import", opensm.home)
    for option, cause in ("--dry-run", "ignore_other_sm TRUE"), ("--force", "did not hand over"):
        refused = cluster.ctl("takeover", option, check=False)
        assert refused.returncode == 1 and cause in refused.stderr
    preview(cluster)


def test_an_import_counts_until_opensm_changes_the_partitions(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    opensm = start_opensm(fabric, GUEST, partitions=policy(fabric, HOSTS[0]))
    opensm.settle()
    cluster = Cluster(fabric, size=1).start()
    preview(cluster)
    apply(cluster, policy(fabric, HOSTS[1]))
    said = cluster.ctl("takeover", "--dry-run").stdout
    assert re.search(f"{HOSTS[0]} +loses 0x0010", said) and re.search(f"{HOSTS[1]} +gains", said)
    opensm.partitions.write_text(policy(fabric, HOSTS[0], HOSTS[2]))
    opensm.signal(signal.SIGHUP)
    wait_for(lambda: 0x8010 in keys(fabric)[2])
    cluster.ctl("takeover")
    assert keys(fabric) == [[0xFFFF, 0x8010], [0xFFFF], [0xFFFF, 0x8010]]


def test_what_was_not_given_is_adopted_and_outlives_the_first_edit(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4", "--uniform")
    lanes = {name: value for name, value in LANES.items() if name.startswith("qos")}
    # OpenSM shows a partition's groups to its members alone.
    members = ["host00002", "host00004", "host00005"]
    opensm = start_opensm(fabric, GUEST, partitions=policy(fabric, *HOSTS[:2], *members), lmc=2,
                          subnet_prefix=0xFE80000000000007, **lanes)
    before, tuned = opensm.settle(), tuning(fabric)
    cluster = Cluster(fabric, hosts=members).start()
    preview(cluster)
    cluster.ctl("takeover")
    opensm.kill()
    cluster.settle()
    fabric.reboot("host00000")
    assert cluster.settle().lids == before.lids and tuning(fabric) == tuned
    port = fields(fabric.run("smpquery", "portinfo", before.port("host00000").lid, 1).stdout)
    assert (port["GidPrefix"], port["LMC"]) == ("0xfe80000000000007", "2")
    shown = cluster.ctl("settings", "show").stdout
    assert re.search(r"qos_ca_vlarb_low +no +0:192,1:64,5:1\n", shown)

    def check_groups_as_found():
        (index,), = cluster.master.query("SELECT log_index FROM applied")
        assert index == cluster.at_rest()["members"][0]["applied_index"], "the database trails"
        assert broadcast_groups(cluster) == [(0x8010, 3, 3, 3), (0xFFFF, 4, 6, 0)]

    for _ in "as found", "as a policy":
        assert path(fabric, before, *HOSTS[:2], "--pkey", "0x8010")["sl"] == "0x3"
        eventually(check_groups_as_found)
        assert "Warning" not in cluster.ctl("partition", "add", "0x10", "host00000").stdout

    def check_policy_rules():
        assert broadcast_groups(cluster) == [(0xFFFF, 4, 3, 0)]
        assert cluster.master.query("SELECT DISTINCT rate FROM multicast_groups") == [(3,)]

    apply(cluster, OPEN + "red=0x10: ALL_CAS=full;")
    eventually(check_policy_rules)
    eventually(fabric.served)


def test_after_opensm_has_changed_partitions_keys_wait_for_the_operator(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()
    apply(cluster, policy(fabric, *HOSTS[:2]))
    opensm = start_opensm(fabric, GUEST, partitions=policy(fabric, HOSTS[0]))
    await_foreign(cluster, "Standby")
    cluster.ctl("release")
    opensm.settle()
    preview(cluster)
    cluster.ctl("takeover")
    cluster.settle()
    assert keys(fabric) == [[0xFFFF, 0x8010], [0xFFFF], [0xFFFF]]
    assert "another manager has been master" in cluster.ctl("status").stdout

    opensm.kill()
    cluster.master.kill()
    cluster.settle()
    assert keys(fabric)[1] == [0xFFFF]
    assert re.search(f"{HOSTS[1]} +gains 0x0010", cluster.ctl("partition", "confirm").stdout)
    assert keys(fabric)[1] == [0xFFFF, 0x8010]


def test_a_dry_run_says_why_routes_would_be_replaced(on_qsm_sim):
    fabric = on_qsm_sim("torus:5")
    start_opensm(fabric, routing_engine="minhop").settle()
    cluster = Cluster(fabric, size=1).start()
    preview(cluster)
    assert cluster.ctl("routes", "check", check=False).returncode == 1
    assert re.search("Routes would change: .*loop", cluster.ctl("takeover", "--dry-run").stdout)
