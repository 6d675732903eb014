"""The web page, in headless Chromium. With $QSM_SCREENSHOTS set, it saves what it sees there."""

import json
import os
import re
from contextlib import closing
from itertools import cycle
from pathlib import Path
from urllib.parse import quote

from harness import Cluster, eventually, program, run, wait_for
from harness.api import Client, create_token
from harness.managers import free_addresses
from harness.web import DOWN, ENTER, HOSTILE, RIGHT, Browser, fetch, hostile_fabric, serve_http

PIXELS_OF = """(() => {
  const canvas = document.getElementById('map');
  const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  const colour = getComputedStyle(canvas).getPropertyValue('--%s').trim();
  const rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return data.filter((_, i) => i %% 4 == 0 && rgb.every((c, k) => data[i + k] == c)).length;
})()"""
LABELS = """import('./fabric.js').then(({ fabric }) =>
  fabric.nodes.filter((node) => node.inTier).map((node) => node.label))"""
TIME = r"since \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC"
# As sites name their switches, or leave them named.
SITE_NAMES = {"leaf2": "MF0;A09-P1-IBLEAF-01-02:MQM9701/U1", "spine0": "Mellanox   Technologies",
              "leaf3": "MF0;B09-P1-IBLEAF-01-03:MQM9701/U1", "spine1": "Mellanox   Technologies",
              "host00001": "host00001 rack=7"}


def save(browser, name):
    if "QSM_SCREENSHOTS" in os.environ:
        browser.save_screenshot(Path(os.environ["QSM_SCREENSHOTS"], f"{name}.png"))


def paints(browser, colour):
    return wait_for(lambda: browser.evaluate(PIXELS_OF % colour) > 30)


def sign_in(browser, token):
    browser.type("token", token + ENTER)
    browser.shows("tabs", "Sign out")


def find(browser, text, name):
    browser.go("#/jobs")
    browser.type("search", text + ENTER)
    browser.shows("name", name)


def check_the_search(browser, fabric, survey, url):
    port, off = survey.port("host00006"), survey.port("host00005")
    for text in "HOST00006", str(port.lid + 1), f"{port.guid:016x}", f"{port.guid:x}":
        find(browser, text, "host00006")
    browser.shows("ports", f"{port.guid:#018x}", f"{port.lid} to {port.lid + 1}")

    fabric.power_off("host00005")
    wait_for(lambda: "host00005" in fetch(f"{url}/api/lids?state=absent")[1])
    find(browser, str(off.lid), "host00005")
    browser.shows("ports", "off since")
    browser.type("search", "9701" + ENTER)
    browser.shows("matches", "No port has the LID 9701", "IBLEAF")
    assert browser.text("name") == "host00005"

    labels = browser.evaluate(LABELS)
    assert len(set(labels)) == 6 and {"leaf0", "A09…02", "B09…03"} < set(labels)
    find(browser, "B09…03", SITE_NAMES["leaf3"])
    browser.follow("Mellanox Technologies …")
    title = browser.shows("name", "Mellanox Technologies …")
    find(browser, title, title)
    browser.type("search", "Mellanox Technologies")
    wait_for(lambda: browser.text("matches").count("switch, LID") == 2)
    for name, text in ("host00002", "onerror"), ("host00003", "script"):
        browser.type("search", text)
        browser.shows("matches", HOSTILE[name])

    def total(query):
        return json.loads(fetch(f"{url}/api/nodes?{query}")[1])["total"]
    assert (total("find=IBLEAF"), total("find=IBLEAF&find=A09")) == (2, 1)
    assert total("find=A09&find=IBLEAF") == total("find=rack=7") == total("find=rack%3D7") == 1


def check_partitions_tenants_and_jobs(browser, node, survey, tmp_path):
    (tmp_path / "partitions.conf").write_text("Default=0x7fff: ALL=limited, SELF=full;\n" + "".join(
        f"part{i}={i:#x}: {survey.port('host00006').guid:#x}=full;\n" if i == 250 else
        f"part{i}={i:#x}: ;\n" for i in range(1, 251)))
    node.ctl("partition", "apply", tmp_path / "partitions.conf", "--disruptive")
    node.ctl("tenant", "create", "acme")
    node.ctl("tenant", "add", "acme", "host00001,host00007")
    node.ctl("job", "start", "train/7", "host00001,host00007")
    browser.follow("Partitions")
    browser.shows("list", "200 of 251")
    for text in "0x00fa", "249", "part250":
        browser.type("filter", text)
        browser.shows("list", "PARTITIONS: 1\n", "part249" if text == "249" else "part250")
    assert browser.evaluate("location.hash") == "#/partitions?find=part250"
    browser.follow("part250")
    browser.type("token", "qsm_wrong" + ENTER)
    browser.shows("failure", "wrong")
    token = create_token(node, "page", "admin")
    sign_in(browser, token)
    browser.follow("host00006")
    browser.shows("ports", "part250 full", "Default limited")
    save(browser, "host")

    browser.go("#/host/host00007?colour=tenant")
    paints(browser, "tenant-0")
    browser.follow("acme")
    browser.shows("ports", "PORTS: 2", "host00001")
    browser.follow("audit trail")
    assert "part250" not in browser.shows("audit", "tenant add acme", "done")
    browser.type("filter", "7")
    browser.shows("audit", "job start train/7")
    assert "tenant create" not in browser.text("audit")
    trail = json.loads(node.ctl("audit", "ACME", "--last", 1, "--json").stdout)
    assert (trail["total"], len(trail["rows"])) == (2, 1) and "add acme" in trail["rows"][0]["text"]
    browser.follow("Jobs")
    browser.follow("train/7")
    browser.shows("ports", "PORTS: 2", "host00007")
    browser.shows("suspects", "CABLES THAT MAY SLOW IT")
    browser.go("#/tenant/nobody")
    browser.shows("refusal", "nobody")

    client = Client(browser.evaluate("location.host"), f"Bearer {token}")
    own = {"Sec-Fetch-Site": "same-origin"}
    assert client.ask("POST", "/api/v1/tenant/delete", {"tenant": "acme"}, **own)[0] == 403
    assert Client.basic(client.address, "page", token).ask("GET", "/api/v1/audit", **own)[0] == 401
    node.ctl("token", "revoke", "page")
    browser.go("#/tenants")
    browser.shows("session", "needs a token")


def check_cables(browser, fabric, node):
    node.ctl("settings", "set", "cable_action", "report")
    fabric.fault("worsen", "leaf0", 3, 5000, 0)
    fabric.fault("traffic", "leaf3", 4, 0.6)

    def is_measured():
        node.ctl("read-counters")
        top = json.loads(node.ctl("top", "--json").stdout)
        return top["busiest"] and [cable["health"] for cable in top["worst"]][:1] == ["failing"]
    wait_for(is_measured)
    browser.go("#/?colour=load")
    browser.shows("legend", "1 from 50%")
    paints(browser, "load-2")
    browser.press("colour", "e")
    browser.shows("legend", "1 failing")
    paints(browser, "failing")
    browser.follow("Cables")
    browser.shows("worst", "failing")
    browser.follow("leaf0 port 3")
    browser.shows("subject", "failing")
    browser.shows("counters", "symbol_error")
    assert re.search(r"at leaf0 port 3, peak [1-9]", browser.shows("plots", "Errors a minute"))
    save(browser, "cable")
    browser.go("#/cable/B09-P1/4")
    browser.shows("refusal", "B09-P1")
    browser.go(f"#/cable/{quote(SITE_NAMES['leaf3'], safe='')}/4")
    wait_for(lambda: re.search(r"from MF0.* port 4, peak [1-9]", browser.text("plots")))


def check_keyboard_and_phone(browser):
    browser.go("#/")
    browser.shows("members", "master")
    browser.press("map", RIGHT + DOWN + RIGHT)
    browser.shows("hint", "host00001")
    browser.press("map", ENTER)
    browser.shows("name", "host00001")
    browser.emulate(375, 800, "dark")
    for address, part in ("#/", "members"), ("#/switch/leaf0", "cables"), ("#/timeline", "kind"):
        browser.go(address)
        wait_for(lambda: browser.text(part))
        assert browser.evaluate("document.documentElement.scrollWidth") == 375
    assert browser.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 23, 29)"
    save(browser, "phone")
    browser.emulate(1280, 900)


def check_a_dead_leaf(browser, fabric):
    browser.go("#/")
    fabric.fault("reboot", "leaf2", 600_000)
    browser.shows("findings", "switch_down")
    first = browser.evaluate("document.querySelector('#findings li').innerText")
    assert SITE_NAMES["leaf2"] in first and "has failed" not in browser.text("findings")
    paints(browser, "failed")
    save(browser, "dead-leaf")
    browser.follow(SITE_NAMES["leaf2"])
    browser.shows("subject", "SWITCH", "off since")


def check_https(browser, node, address):
    browser.open(f"https://{address}/#/switch/leaf0")
    browser.shows("verdict", "Not signed in")
    assert browser.text("census") == ""
    sign_in(browser, create_token(node, "remote", "read"))
    browser.shows("cables", "host00000")
    browser.shows("verdict", "sm1 is master")
    node.ctl("token", "revoke", "remote")
    browser.shows("verdict", "Not signed in")
    assert browser.text("census") == ""


def test_the_views_follow_the_fabric_and_keep_descriptions_as_text(on_qsm_sim, tmp_path):
    text = hostile_fabric()
    for name, description in SITE_NAMES.items():
        text = text.replace(f' "{name}"\n', f' "{name}"\t# "{description}"\n')
    fabric = on_qsm_sim(text)
    cluster = Cluster(fabric, "--lmc", 1, size=1)
    node, = cluster
    url = serve_http(node)
    secure, = free_addresses(1)
    run(program("qsmctl"), "init", tmp_path / "site", f"sm1={secure}")
    node.options += ["--api", secure, "--api-cert", tmp_path / "site/sm1/api.crt",
                     "--api-key", tmp_path / "site/sm1/api.key"]
    survey = cluster.start().settle()
    with closing(Browser(fabric)) as browser:
        browser.open(url)
        browser.shows("legend", "1 degraded")
        browser.shows("findings", "on 1 lane")
        paints(browser, "degraded")
        assert browser.evaluate(PIXELS_OF % "failed") == 0
        check_the_search(browser, fabric, survey, url)
        check_keyboard_and_phone(browser)
        assert browser.errors() == []
        check_cables(browser, fabric, node)
        check_partitions_tenants_and_jobs(browser, node, survey, tmp_path)

        assert all("Failed to load resource" in error for error in browser.errors())
        assert browser.evaluate("document.title").endswith("qsm")
        assert browser.evaluate("document.body.querySelectorAll('img, script, b').length") == 0
        loaded = browser.evaluate("performance.getEntriesByType('resource').map((e) => e.name)")
        assert loaded and all(name.startswith(url + "/") for name in loaded)
        check_a_dead_leaf(browser, fabric)
        check_https(browser, node, secure)


def links_in(browser, element_id):
    return browser.evaluate(f"[...document.querySelectorAll('#{element_id} a')].map((a) => a.href)")


def is_green(browser):
    return browser.evaluate("document.querySelector('.good') !== null")


def check_a_paused_member(browser, cluster, urls):
    cluster["sm1"].pause()
    browser.shows("verdict", "Out of date")
    assert re.search(f"sm1 has not answered {TIME}", browser.text("notice"))
    assert links_in(browser, "notice") == [urls["sm2"] + "/", urls["sm3"] + "/"]
    assert not is_green(browser)
    for setting, page in ("0.0.0.0:9583", "http://10.0.0.2:9583/"), ("9583", None):
        member = json.dumps({"address": "10.0.0.2:9582", "http": setting})
        assert page == browser.evaluate(
            f"import('./cluster.js').then(({{ pageOf }}) => pageOf({member}, 'http:'))")
    save(browser, "paused")
    cluster["sm1"].resume()
    eventually(cluster.at_rest)
    browser.shows("verdict", "is master")
    wait_for(lambda: browser.text("notice") == "")


def check_a_member_that_is_cut_off(browser, cluster):
    def cut(is_cut):
        for other in cluster.nodes[1:]:
            cluster.cut(cluster["sm1"], other, is_cut)
            cluster.cut(other, cluster["sm1"], is_cut)
    cut(True)
    browser.shows("verdict", "sm1 is cut off")
    master = cluster["sm2"].status()["master"]
    notice = browser.shows("notice", "cannot reach sm2 or sm3", f"{master} answers as master",
                           "sm1's own view")
    assert re.search(TIME, notice) and browser.evaluate("document.body.className") == "old"
    assert "no member is master" not in browser.shows("findings", "cut off").lower()
    save(browser, "cut-off")
    cut(False)
    eventually(cluster.at_rest)


def check_a_member_that_is_behind(browser, cluster):
    if cluster.master.name == "sm1":
        cluster.ctl("handover", "sm2")
    cluster["sm1"].fill_disk(True)
    timeouts = cycle((16, 17))

    def is_behind():
        cluster["sm2"].ctl("settings", "set", "subnet_timeout", next(timeouts))
        return cluster["sm1"].status()["members"][0]["lag"] > 10
    wait_for(is_behind)
    browser.shows("verdict", "sm1 is behind")
    browser.shows("notice", "sm1 has yet to apply", "Ask another member")
    assert browser.evaluate("document.body.className") == "old"
    cluster["sm1"].fill_disk(False)
    eventually(cluster.at_rest)
    browser.shows("verdict", "is master")


def check_a_lost_quorum(browser, cluster):
    if cluster.master.name == "sm1":
        cluster.ctl("handover", "sm2")
    browser.shows("verdict", "is master")
    cluster["sm2"].kill()
    cluster["sm3"].kill()
    assert not re.search("sm[23]", browser.shows("verdict", "No quorum"))
    browser.shows("verdict", "No quorum: sm1 is degraded master")
    figure = wait_for(lambda: re.search(r"failover by sm1, (\d+) ms", browser.text("members")))[1]
    assert int(figure) > 2500  # A degraded master waits for that long.
    save(browser, "no-quorum")
    cluster.start()
    browser.shows("events", "after a recovery", "the cluster had no quorum for",
                  f"sm1 took over as degraded master in {figure} ms")
    eventually(cluster.at_rest)


def check_the_timeline(browser, cluster):
    cluster.ctl("handover", cluster.standbys[0].name)
    takeover = eventually(cluster.at_rest)["last_takeover"]
    figure = f"{takeover['total_ms']} ms"
    assert figure in cluster.ctl("status").stdout
    for i in range(10):
        cluster.ctl("settings", "set", "subnet_timeout", 10 + i)
    browser.shows("members", figure)
    total = json.loads(cluster.ctl("events", "--json").stdout)["total"]
    assert "taken over" not in browser.shows("events", "subnet_timeout 19", f"8 of {total}")
    browser.follow("Takeovers")
    rows = browser.shows("events", "after a start").splitlines()
    rows = [row for row in rows if re.match(r"\d{4}-", row)]
    assert f"a {takeover['kind']}, in {figure}" in rows[0] and "restart" not in "".join(rows)
    assert [row[:19] for row in rows] == sorted((row[:19] for row in rows), reverse=True)
    save(browser, "takeovers")


def test_the_page_says_how_far_it_can_be_believed(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).give_trouble()
    urls = {node.name: serve_http(node) for node in cluster}
    cluster.start().settle()
    with closing(Browser(fabric)) as browser:
        browser.open(urls["sm1"])
        browser.shows("members", "master", "standby")
        assert is_green(browser)
        check_a_paused_member(browser, cluster, urls)
        check_a_member_that_is_cut_off(browser, cluster)
        check_a_member_that_is_behind(browser, cluster)
        check_a_lost_quorum(browser, cluster)
        check_the_timeline(browser, cluster)

        cluster["sm1"].kill()
        browser.shows("verdict", "Out of date")
        browser.follow("sm3")
        browser.shows("source", "As seen by sm3")
        browser.shows("events", "after a start")
