"""Listings, exports, the doctor, metrics, health checks and the JSON API."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Cluster, OpenSM, eventually, program, run, wait_for
from harness.web import HOSTILE, fetch, hostile_fabric, serve_http

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"


def rows(cluster, *words):
    return json.loads(cluster.ctl(*words, "--json").stdout)["rows"]


def findings(cluster):
    done = cluster.ctl("doctor", "--json", check=False)
    found = json.loads(done.stdout)["findings"]
    assert done.returncode == (1 if found else 0) and all(finding["advice"] for finding in found)
    return {finding["kind"] for finding in found}


def test_listings_agree_with_the_fabric_and_can_be_filtered(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    survey = cluster.settle()
    assert {(row["name"], row["port"]): row["lid"] for row in rows(cluster, "lids")} == survey.lids
    assert len(rows(cluster, "links", "state=up", "gbps=100")) == survey.links
    assert len(rows(cluster, "nodes", "type=switch")) == 6
    assert len(rows(cluster, "ports", "name=leaf2", "state=active")) == 5
    port = survey.port("host00005")
    for word in (port.lid, hex(port.place[0]), "ST00005"):
        assert [row["name"] for row in rows(cluster, "nodes", word)] == ["host00005"]
    refused = cluster.ctl("nodes", "colour=red", check=False)
    assert refused.returncode == 2 and 'no field "colour"' in refused.stderr

    names = tmp_path / "names"
    names.write_text(f'# A map.\r\n{port.place[0]:#x} "gpu 5"\r\n{port.place[0]:#x} "gpu 6"\r\n')
    assert re.search(rf"adapter +{port.lid} .* gpu 5$",
                     cluster.ctl("nodes", "--node-name-map", names, "gpu").stdout, re.M)
    names.write_text("\ngpu5 0x12\n")
    assert f"{names}:2: " in cluster.ctl("nodes", "--node-name-map", names, check=False).stderr

    fabric.cut("host00005")
    failed, = wait_for(lambda: rows(cluster, "links", "state=failed"))
    assert {failed["name"], failed["peer_name"]} == {"leaf2", "host00005"}
    assert [row["lid"] for row in rows(cluster, "lids", "state=absent")] == [port.lid]
    event, = rows(cluster, "events", "kind=port", "--last", 1)
    assert "has left" in event["text"] and event["name"] == "host00005"
    fabric.restore("host00005")
    wait_for(lambda: not rows(cluster, "links", "state=failed"))


def test_links_that_are_down_on_purpose_are_no_fault(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()
    cluster.ctl("port", "disable", "leaf1", 4)
    wait_for(lambda: rows(cluster, "links", "state=disabled", "leaf1"))
    assert "link_failed" not in findings(cluster)
    for host in "host00003", "host00005":
        fabric.cut(host)
        for node in cluster:
            failed, = wait_for(lambda: rows(node, "links", "state=failed"))
            assert host in failed.values()
        cluster.ctl("forget-links")
        wait_for(lambda: not any(rows(node, "links", "state=failed") for node in cluster))


def test_failed_links_outlast_a_restart_and_reach_an_emptied_member(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()
    fabric.cut("host00005")
    cluster.settle()
    for node in cluster:
        node.kill()
    cluster.nodes[0].wipe()
    fabric.cut("leaf1", 4)  # While nobody looks.
    cluster.start().settle()

    def check():
        for node in cluster:
            assert {frozenset((row["name"], row["peer_name"]))
                    for row in rows(node, "links", "state=failed")} == {
                frozenset(("leaf2", "host00005")), frozenset(("leaf1", "spine1"))}
    eventually(check)


def test_exports_describe_the_same_fabric(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    cluster.settle()

    def lines(text):
        return sorted(line for line in text.splitlines() if line and line[0] != "#")
    assert lines(cluster.ctl("topology").stdout) == lines(fabric.run("ibnetdiscover").stdout)
    assert lines(cluster.ctl("topology", "--slurm").stdout) == [
        *(f"SwitchName=leaf{i} Nodes=host{2 * i:05},host{2 * i + 1:05}" for i in range(4)),
        *(f"SwitchName=spine{i} Switches=leaf0,leaf1,leaf2,leaf3" for i in range(2))]

    names = tmp_path / "names"
    for name in "ALL HCA-1", "localhost mlx5_0":
        names.write_text(f'{rows(cluster, "nodes", "host00000")[0]["guid"]} "{name}"\n')
        exported = cluster.ctl("topology", "--slurm", "--node-name-map", names).stdout
        assert "SwitchName=leaf0 Nodes=host00001\n" in exported and "is left out" in exported


def test_shadow_mode_shows_the_fabric_as_it_was_last_read(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    policy = "Default=0x7fff, ipoib: ALL=full;\nred=0x10: ALL_CAS=full;\n"
    opensm = OpenSM(fabric, "host00006", policy).start()
    before = opensm.settle()
    cluster = Cluster(fabric, size=1)
    url = serve_http(cluster.nodes[0])
    cluster.start()
    wait_for(lambda: "leaf3" in cluster.ctl("nodes", check=False).stdout)
    lids = json.loads(cluster.ctl("lids", "--json").stdout)
    assert sorted(row["lid"] for row in lids["rows"]) == sorted(before.lids.values())
    assert lids["read_at"] == cluster.awake[0].status()["shadow"]["time"]
    assert "Shadow mode read the fabric at" in cluster.ctl("routes", "check").stderr
    assert "Shadow mode read the fabric at" in cluster.ctl("nodes").stdout
    cluster.ctl("routes", "check", "--tables", "-", stdin=cluster.ctl("routes", "dump").stdout)
    assert cluster.ctl("qos", "export").stdout == ""
    assert cluster.ctl("topology", "--slurm", "--json", check=False).returncode == 2
    assert "host00003" in cluster.ctl("partition", "show", "0x10").stdout
    assert "Stop" not in cluster.ctl("doctor", check=False).stdout
    fabric.cut("host00003")
    cluster.ctl("rescan")
    wait_for(lambda: "host00003" not in cluster.ctl("nodes").stdout)
    assert "qsm_foreign_masters 1\n" in fetch(url + "/metrics")[1]
    assert "no_master" not in findings(cluster)
    opensm.kill()
    cluster.ctl("rescan")
    wait_for(lambda: "no_master" in findings(cluster))
    assert "qsm_foreign_masters 0\n" in fetch(url + "/metrics")[1]


def test_descriptions_stay_plain_text_everywhere(on_qsm_sim):
    fabric = on_qsm_sim(hostile_fabric())
    cluster = Cluster(fabric, "--log-level", "debug", size=1)
    node, url = cluster.nodes[0], serve_http(cluster.nodes[0])
    survey = cluster.start().settle()
    fabric.cut("leaf1", 1)
    fabric.cut("host00004")
    wait_for(lambda: rows(cluster, "lids", "state=absent", "$(id)"))
    fabric.restore("host00004")
    wait_for(lambda: rows(cluster, "events", "kind=port", "$(id)"))
    outputs = {name: cluster.ctl(*name.split(), check=False).stdout for name in (
        "nodes", "ports", "links", "lids", "events", "doctor", "topology", "topology --slurm")}
    outputs |= {path: fetch(url + path)[1] for path in ("/metrics", "/api/nodes", "/api/map")}
    for name, text in (outputs | {"log": node.output}).items():
        assert re.fullmatch(r"[ -~\t\n]+", text), name
    listed = json.loads(outputs["/api/nodes"])["rows"]
    assert HOSTILE["host00003"] in [row["name"] for row in listed]
    assert "evil" in outputs["/metrics"] and "evil" not in outputs["topology --slurm"]
    run("promtool", "check", "metrics", stdin=outputs["/metrics"])
    copy = on_qsm_sim(outputs["topology"])
    assert Cluster(copy, size=1).start().settle().links == survey.links - 1


def test_the_doctor_names_what_is_wrong(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()
    assert findings(cluster) == {"no_backup"}
    cluster.ctl("backup", fabric.directory / "backup")
    assert cluster.ctl("doctor").stdout == "Nothing is wrong.\n"

    cluster.ctl("handover", "sm1")
    cluster["sm3"].terminate()
    cluster["sm3"].host = "host00001"  # Beside sm1.
    cluster["sm3"].start()
    cluster["sm2"].kill()
    fabric.cut("leaf3", 4)
    OpenSM(fabric, "host00006").start()

    def check():
        assert findings(cluster) - {"alarm"} == {"members_share_switch", "member_unreachable",
                                                 "link_failed", "foreign_manager"}
    eventually(check)


def test_every_alarm_in_the_source_is_explained():
    source = "".join(path.read_text() for path in (DEPLOY.parent / "src").rglob("*.[ch]"))
    raised = set(re.findall(r'(?:#define (?:ALARM|OBSTACLE)_\w+|add_alarm\(\w+,) "(\w+)"', source))
    explained = json.loads(run(program("qsmctl"), "explain", "--json").stdout)["rows"]
    assert len(raised) > 30 and raised <= {row["alarm"] for row in explained}


def test_the_alert_rules_fire_when_they_should():
    run("promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_the_metrics_show_the_fabric_and_the_dashboard_can_use_them(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1)
    url = serve_http(cluster.nodes[0])
    cluster.start().settle()
    cluster.ctl("cabling", "apply", "-", stdin=cluster.ctl("topology").stdout)
    cluster.ctl("tenant", "create", "red")
    cluster.ctl("tenant", "add", "red", "host00002", "host00003", "--disruptive")
    cluster.ctl("drain", "leaf1", 3)
    fabric.fault("reboot", "leaf3", 600000)

    def check():
        metrics = fetch(url + "/metrics")[1]
        assert re.search(r'^qsm_switch_impaired{state="down",guid=.*"leaf3"} 1$', metrics, re.M)
        assert re.search(r'^qsm_traps_by_kind_total{kind="link_state"} [1-9]', metrics, re.M)
        assert {"qsm_switches 5", "qsm_switches_down 1", "qsm_port_drops_total 2", "qsm_tenants 1",
                'qsm_critical_alarms{kind="switch_down"} 1', 'qsm_drains{kind="cable"} 1',
                'qsm_cabling_faults{problem="missing"} 1', "qsm_tenant_ports 2",
                "qsm_unconfirmed_removals 0"} - set(metrics.splitlines()) == set()
    eventually(check)
    assert "leaf3 is missing" in cluster.ctl("cabling", "check", check=False).stdout

    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "5m")
               for panel in panels for target in panel.get("targets", [])]
    rules = [{"record": f"panel{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    run("promtool", "check", "rules", tmp_path / "rules")
    used = set(re.findall(r"infiniband_\w+", " ".join(queries)))
    served = set(re.findall(r"^# TYPE (\w+)", fetch(url + "/metrics/ports")[1], re.M))
    assert used and used <= served


def test_http_is_read_only_and_tells_health(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4"))
    url = serve_http(cluster["sm1"])
    cluster["sm1"].start()
    wait_for(lambda: fetch(url + "/healthz") == (200, "ok\n"))
    assert fetch(url + "/readyz") == (503, "no quorum\n")
    survey = cluster.start().settle()
    assert fetch(url + "/readyz")[0] == 200
    assert json.loads(fetch(url + "/api/status")[1])["master"] == cluster.master.name
    for listing in ("nodes", "ports", "links", "lids", "alarms"):
        assert json.loads(fetch(f"{url}/api/{listing}")[1])["rows"] == rows(cluster, listing)
    found = json.loads(fetch(url + "/api/nodes?type=switch&find=spine&last=1")[1])
    assert (found["total"], len(found["rows"])) == (2, 1)
    assert fetch(url + "/api/nodes?colour=red")[0] == 400
    assert fetch(url + "/api/backup")[0] == 404
    assert fetch(url + "/api/status", {"command": "handover"})[0] == 405
    assert fetch(url + "/api/status", Host="another.example")[0] == 403

    with ThreadPoolExecutor(30) as clients:
        assert {status for status, _ in clients.map(fetch, [url + "/metrics"] * 90)} == {200}
    metrics = fetch(url + "/metrics")[1]
    assert f'qsm_links{{state="up"}} {survey.links}\n' in metrics
    assert "qsm_quorum 1\n" in metrics and 'qsm_member_up{member="sm3"} 1\n' in metrics
    for path in ("prometheus/alerts.yml", "grafana/dashboard.json"):
        used = set(re.findall(r"qsm_\w+", (DEPLOY / path).read_text()))
        assert used and used <= set(re.findall(r"^# TYPE (\w+)", metrics, re.M)), path
    cluster["sm3"].kill()
    wait_for(lambda: 'qsm_member_up{member="sm3"} 0\n' in fetch(url + "/metrics")[1])
    cluster["sm2"].kill()
    wait_for(lambda: 'qsm_alarms_by_kind{kind="degraded_master"} 1' in fetch(url + "/metrics")[1])
