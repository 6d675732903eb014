"""What holds for every command of qsmctl."""

import json
import os
import pty
import re
import subprocess

from harness import Cluster, OpenSM, program, run, wait_for


def test_every_command_can_print_json(on_qsm_sim, tmp_path):
    commands = re.findall(r"^  ([a-z][a-z-]+)", run(program("qsmctl"), "--help").stdout, re.M)
    assert len(commands) > 30
    assert [command for command in commands
            if "--json" not in run(program("qsmctl"), command, "--help").stdout] == []

    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()

    def result(*words):
        return json.loads(cluster.ctl(*words, "--json").stdout)
    assert result("handover", "sm2")["last_takeover"]["master"] == "sm2"
    assert result("rescan")["installed"] and result("port", "disable", "leaf1", 4)["installed"]
    assert result("log-level", "warn") == {"level": "warn"}
    assert result("init", tmp_path / "new", "b", "a") == {"members": ["a", "b"]}
    assert "guid2lid" in result("export", tmp_path / "opensm")["files"]
    assert len(result("topology")["nodes"]) == 14
    packet = result("trace", "--count", 1)
    assert result("decode", "--brief", packet["bytes"])["text"].split()[:2] == \
        packet["text"].split()[:2]

    OpenSM(fabric, "host00006").start()
    wait_for(lambda: cluster.master.status()["foreign_managers"])
    assert result("release", "--force")["master"] is None
    assert result("takeover", "--dry-run")["shadow"]


def test_a_terminal_is_shown_that_a_command_is_waiting(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1).start()
    cluster.settle()
    node, = cluster
    command = [program("qsmctl"), "--socket", node.socket, "status", "--json"]
    screen, terminal = pty.openpty()
    node.pause()
    piped, shown = (subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr)
                    for stderr in (subprocess.PIPE, terminal))
    os.close(terminal)
    with open(screen, "rb", buffering=0) as reader:
        text = b""
        while b" s)" not in text:
            text += reader.read(1000)
        node.resume()
        assert json.loads(shown.communicate()[0])["master"] == node.name
        assert re.fullmatch(rb"(\r\x1b\[KWaiting for qsmd \(\d+ s\))+\r\x1b\[K",
                            text + reader.read(4000))
    assert piped.communicate()[1] == b""
