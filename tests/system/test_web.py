"""The web page, in headless Chromium. With $QSM_SCREENSHOT set, it saves what it sees there."""

import os
from contextlib import closing
from pathlib import Path

from harness import Cluster, wait_for
from harness.web import HOSTILE, Browser, hostile_fabric, serve_http

PIXELS_OF = """(() => {
  const canvas = document.getElementById('map');
  const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  const colour = getComputedStyle(canvas).getPropertyValue('--%s').trim();
  const rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return data.filter((_, i) => i %% 4 == 0 && rgb.every((c, k) => data[i + k] == c)).length;
})()"""


def test_the_page_follows_the_fabric_and_keeps_descriptions_as_text(on_qsm_sim):
    fabric = on_qsm_sim(hostile_fabric())
    cluster = Cluster(fabric)
    url = serve_http(cluster["sm1"])
    survey = cluster.start().settle()
    with closing(Browser(fabric)) as browser:
        def shows(element_id, text):
            wait_for(lambda: text in browser.text(element_id))

        browser.open(url)
        shows("verdict", f"{cluster.master.name} is master")
        shows("legend", "1 degraded")
        assert browser.text("members").count("standby") == 2
        assert browser.text("partitions").split() == ["Default", "0x7fff", "14", "0"]
        assert "on 1 lane" in browser.text("findings")
        assert wait_for(lambda: browser.evaluate(PIXELS_OF % "degraded") > 50)
        assert browser.evaluate(PIXELS_OF % "failed") == 0

        port = survey.port("host00006")
        for words in ("HOST00006", str(port.lid), hex(port.guid), f"{port.place[0]:016x}"):
            browser.type("search", "nothing like it")
            shows("matches", "Nothing found")
            browser.type("search", words)
            shows("selected", "host00006 (adapter")
            assert "leaf3" in browser.text("cables")
        for name, words in (("host00002", "onerror"), ("host00003", "script")):
            browser.type("search", words)
            shows("selected", HOSTILE[name])

        fabric.cut("leaf0", 4)
        heir = cluster.standbys[-1]
        cluster.ctl("handover", heir.name)
        shows("verdict", f"{heir.name} is master")
        shows("legend", "1 failed")
        shows("events", "(spine1) port 1 is down")
        assert wait_for(lambda: browser.evaluate(PIXELS_OF % "failed") > 50)
        if "QSM_SCREENSHOT" in os.environ:
            browser.save_screenshot(Path(os.environ["QSM_SCREENSHOT"]))

        assert browser.evaluate("document.title") == "qsm"
        assert browser.evaluate("document.body.querySelectorAll('img, script, b').length") == 0
        loaded = browser.evaluate("performance.getEntriesByType('resource').map((e) => e.name)")
        assert loaded and all(name.startswith(url + "/") for name in loaded)
        assert browser.errors() == []

        cluster["sm1"].terminate()
        shows("verdict", "does not answer")
