"""What holds for every command of qsmctl."""

import json
import os
import pty
import pwd
import re
import socket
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
    assert result("decode", "--brief", packet["bytes"])["text"].split()[0] == \
        packet["text"].split()[0]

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


EDITS = [("partition", "create", "red", "0x10"), ("partition", "add", "red", "host00003"),
         ("settings", "set", "subnet_timeout", "17"), ("lid", "pin", "host00003"),
         ("drain", "spine0"), ("undrain", "spine0"), ("routes", "engine", "weighted"),
         ("port", "disable", "leaf1", 4), ("port", "enable", "leaf1", 4), ("keys", "--forget"),
         ("forget-links",), ("rescan",)]


def test_every_edit_can_be_tried_and_records_who_made_it(on_qsm_sim, monkeypatch):
    monkeypatch.delenv("SUDO_USER", raising=False)
    cluster = Cluster(on_qsm_sim("tree2:4")).start()
    cluster.settle()
    standby = cluster.standbys[0]
    who = f"{pwd.getpwuid(os.getuid()).pw_name}@{socket.gethostname().split('.')[0][:30]}"

    def result(*words):
        return json.loads(standby.ctl(*words, "--json").stdout)
    for edit in EDITS:
        before = result("events", f"{who}: ")["total"]
        assert result(*edit, "--dry-run")["changed"], edit
        assert result("events", f"{who}: ")["total"] == before, edit
        done = result(*edit)
        assert done["changed"] and done["installed"], edit
        assert result("events", f"{who}: ")["total"] > before, edit


def test_with_json_an_error_is_json_too(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1).start()
    cluster.settle()
    for words, status, cause in [(("drain", "nobody"), 1, 'no switch is called "nobody"'),
                                 (("drain",), 2, "drain needs SWITCH"),
                                 (("partition", "apply", "absent.conf"), 1, "cannot read"),
                                 (("frob",), 2, "unknown command")]:
        done = cluster.ctl(*words, "--json", check=False)
        assert done.returncode == status and cause in json.loads(done.stdout)["error"]


def test_every_command_takes_the_same_names(on_qsm_sim, tmp_path):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1).start()
    cluster.settle()

    def result(*words):
        return json.loads(cluster.ctl(*words, "--json", "--node-name-map", names).stdout)
    names = tmp_path / "names"
    names.write_text("")
    leaf, = result("nodes", "leaf1")["rows"]
    host, = result("lids", "host00003")["rows"]
    node, = result("nodes", "host00003")["rows"]
    names.write_text(f'{leaf["guid"]} "rack1"\n{node["guid"]} "gpu3"\n')
    digits = host["guid"][2:]
    for name in [host["lid"], digits, ":".join(re.findall("....", digits)), "gpu3",
                 "H-" + node["guid"][2:], "fe80::" + ":".join(re.findall("....", digits))]:
        assert result("path", name, "leaf1")["slid"] == host["lid"]
        assert host["guid"] in result("lid", "pin", name, "--dry-run")["notes"][0]
        assert [row["guid"] for row in result("lids", name)["rows"]] == [host["guid"]]
    for name in [leaf["lid"], "S-" + leaf["guid"][2:], "rack1"]:
        assert result("routes", "what-if", name)["n_cut_off_hosts"] == 2
        assert result("port", "enable", name, 1, "--dry-run")["changed"]
