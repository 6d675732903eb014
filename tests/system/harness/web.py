"""A node's HTTP server, and a headless Chromium to look at its page with."""

import base64
import json
import os
import shutil
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from .fabric import Fabric
from .managers import Member, free_addresses
from .process import PATIENCE_S, eventually, wait_for
from .topology import Topology

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# WebDriver's codes for keys.
ENTER, RIGHT, DOWN, SELECT_ALL = "\ue007", "\ue014", "\ue015", "\ue009a\ue000"
HOSTILE = {"host00002": '<img src=x onerror="document.title=1">',
           "host00003": "</td><script>document.title=1</script>",
           "host00004": 'a"} 1 \\ \x1b[2J\x07,b $(id) %n', "leaf1": 'x\\" Nodes=evil\t<b>'}


def hostile_fabric() -> str:
    """A small tree with those descriptions, and with one narrow link, from leaf1 to spine0."""
    text = Topology.load("tree2:4").text()
    for name, description in HOSTILE.items():
        text = text.replace(f' "{name}"\n', f' "{name}"\t# "{description}"\n')
    for end in ('[3]\t"spine0"[2]\t# "spine0"', '[2]\t"leaf1"[3]\t# "leaf1"'):
        assert end in text
        text = text.replace(f"{end} lid 0 4xEDR", f"{end} lid 0 1xEDR")
    return text


def fetch(url: str, body: object = None, method: str = "", **headers: str) -> tuple[int, str]:
    """Returns the status and the text. The status is 0 if nothing listens."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, headers, method=method or None)
    try:
        with DIRECT.open(request, timeout=PATIENCE_S) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except urllib.error.URLError:
        return 0, ""


def serve_http(node: Member) -> str:
    """Has the node serve HTTP from its next start, and returns the URL."""
    address, = free_addresses(1)
    node.options += ["--http", address]
    return f"http://{address}"


class Browser:
    """Speaks WebDriver to a chromedriver that the fabric owns."""

    def __init__(self, fabric: Fabric) -> None:
        driver = fabric.spawn("chromedriver", "--port=0")
        started = "started successfully on port "
        wait_for(lambda: started in driver.output)
        self.url = f"http://127.0.0.1:{driver.output.split(started)[1].split('.')[0]}/session"
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                 "--disable-background-networking", "--disable-component-update", "--disable-sync",
                 "--window-size=1280,1090", "--hide-scrollbars",
                 f"--user-data-dir={fabric.directory}/chromium",
                 *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        wanted = {"acceptInsecureCerts": True,
                  "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
                  "goog:loggingPrefs": {"browser": "ALL"}}
        self.url += "/" + self.call("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]

    def call(self, path: str, body: object = None, method: str = "") -> Any:
        status, text = fetch(self.url + path, body, method)
        assert status == 200, text
        return json.loads(text)["value"]

    def close(self) -> None:
        self.call("", method="DELETE")

    def open(self, url: str) -> None:
        self.call("/url", {"url": url})

    def evaluate(self, expression: str) -> Any:
        return self.call("/execute/sync", {"script": f"return {expression}", "args": []})

    def text(self, element_id: str) -> str:
        """Empty if there is no such element."""
        return str(self.evaluate(f"document.getElementById('{element_id}')?.innerText ?? ''"))

    def shows(self, element_id: str, *texts: str) -> str:
        """Waits until the element has all of those, and returns its text."""
        def check() -> str:
            shown = self.text(element_id)
            assert all(text in shown for text in texts), shown or self.text("main")
            return shown
        return eventually(check)

    def go(self, address: str) -> None:
        """To another view of the page that is open."""
        self.evaluate(f"location.hash = {json.dumps(address)}")

    def act(self, using: str, value: str, action: str, body: object) -> None:
        """Tries again if the page replaces the element meanwhile."""
        def attempt() -> None:
            element, = self.call("/element", {"using": using, "value": value}).values()
            self.call(f"/element/{element}/{action}", body)
        eventually(attempt)

    def follow(self, link_text: str) -> None:
        self.act("partial link text", link_text, "click", {})

    def press(self, element_id: str, keys: str) -> None:
        self.act("css selector", f"#{element_id}", "value", {"text": keys})

    def type(self, element_id: str, text: str) -> None:
        """Replaces what the field holds."""
        self.press(element_id, SELECT_ALL + text)

    def emulate(self, width: int, height: int, scheme: str = "light") -> None:
        for command, parameters in (
                ("setDeviceMetricsOverride",
                 {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}),
                ("setEmulatedMedia",
                 {"features": [{"name": "prefers-color-scheme", "value": scheme}]})):
            self.call("/goog/cdp/execute", {"cmd": f"Emulation.{command}", "params": parameters})

    def errors(self) -> list[str]:
        entries = self.call("/se/log", {"type": "browser"})
        return [entry["message"] for entry in entries if entry["level"] == "SEVERE"]

    def save_screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("/screenshot")))
