"""qsmctl drill. $QSM_DRILLS says how many to run in a row."""

import json
import os
from datetime import datetime, timedelta
from itertools import pairwise

from harness import Cluster, eventually, program, wait_for


def drill(node, *options):
    done = node.ctl("drill", "--json", *options, check=False)
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["ok"] else 1)
    return result


def overlap(cluster):
    times = sorted(datetime.fromisoformat(line.split()[0]) for node in cluster
                   for line in node.output.splitlines() if "dropping out for 3 s" in line)
    return any(later - earlier < timedelta(seconds=3) for earlier, later in pairwise(times))


def test_drills_in_a_row_move_no_lid_and_leave_no_host_unanswered(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4", "--host-interval", 50)
    cluster = Cluster(fabric).start()
    before, master = cluster.settle(), cluster.master.name
    eventually(fabric.served)
    fabric.command("hosts", "start")
    count = int(os.environ.get("QSM_DRILLS", 6))
    for number in range(count):
        result = drill(cluster.nodes[number % 3])
        assert result["ok"], result
        assert sorted(step["to"] for step in result["steps"]) == ["sm1", "sm2", "sm3"]
        assert result["steps"][-1]["to"] == master
    after = cluster.settle()
    assert (after.lids, after.tables) == (before.lids, before.tables)
    told = result["steps"][-1]["hosts_told"]
    assert told["by_pkey"] > 0 and sum(told.values()) == len(fabric.hosts)
    assert f"{told['by_pkey']} gently" in cluster.master.ctl("status").stdout
    hosts = eventually(fabric.served)["hosts"]
    for queries in hosts["paths"], hosts["joins"]:
        assert queries["answered"] > count, hosts
        assert queries["timed_out"] == queries["wrong"] == 0, hosts
    print(f"{count} drills: {hosts}")


def test_floating_lid_is_suggested_where_it_is_safe_and_then_no_host_is_told(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4", "--host-interval", 50)
    cluster = Cluster(fabric)
    for node in cluster:
        fabric.command("hosts", "--host", node.host, "stop")
    cluster.start().settle()
    eventually(fabric.served)
    master = cluster.master
    assert "settings set floating_lid TRUE" in master.ctl("doctor", check=False).stdout
    refused = master.ctl("settings", "set", "floating_lid", "TRUE", check=False)
    assert refused.returncode == 1 and "--disruptive" in refused.stderr
    master.ctl("settings", "set", "floating_lid", "TRUE", "--disruptive")
    assert "floating_lid" not in master.ctl("doctor", check=False).stdout
    flushes = eventually(fabric.served)["hosts"]["flushes"]
    result = drill(master)
    assert result["ok"], result
    assert all(step["floated"] and not any(step["hosts_told"].values()) for step in result["steps"])
    assert eventually(fabric.served)["hosts"]["flushes"] == flushes


def test_a_crash_drill_times_the_gap_that_hosts_see(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4")).start()
    before, master = cluster.settle(), cluster.master
    result = drill(master, "--crash")
    assert result["ok"], result
    crashes = [step for step in result["steps"] if step["kind"] == "crash"]
    assert sorted(step["from"] for step in crashes) == ["sm1", "sm2", "sm3"]
    # Nobody answers until an election has timed out.
    assert all(step["sa_gap_ms"] >= 100 and step["smps"] > 0 for step in crashes), crashes
    assert not overlap(cluster), "two members were out at once, which costs the quorum"
    assert cluster.settle().lids == before.lids and cluster.master is master


def test_a_drill_stops_when_the_fabric_changes_under_it(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()
    master = cluster.master
    running = fabric.spawn(program("qsmctl"), "--socket", master.socket, "drill", "--crash")
    wait_for(lambda: "dropping out" in master.output)
    fabric.cut("leaf3", 4)
    assert running.wait() == 1
    assert running.output.count("CHANGED") == 1 and "routes of switch" in running.output


def test_a_drill_does_not_begin_with_a_member_missing(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4")).start()
    cluster.settle()
    master, missing = cluster.master, cluster.standbys[0]
    missing.terminate()
    wait_for(lambda: "unreachable" in master.ctl("status").stdout)
    assert drill(master) == {
        "ok": False, "steps": [],
        "error": f"it is not safe to begin: member {missing.name} does not answer"}


def test_a_drill_does_not_begin_with_a_full_disk(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4")).give_trouble().start()
    cluster.settle()
    master, full = cluster.master, cluster.standbys[0]
    full.fill_disk(True)
    master.ctl("forget-links")  # Any write will do.
    wait_for(lambda: "disk_full" in master.ctl("alarms").stdout)
    result = drill(master, "--crash")
    assert result["steps"] == [] and f"the disk of {full.name} is full" in result["error"]
    full.fill_disk(False)
