"""What holds for every command of qsmctl."""

import json
import os
import pty
import re
import subprocess

from harness import Cluster, program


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
