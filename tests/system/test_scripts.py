"""The demo and the benchmark, as a user runs them, and the harness's own guard."""

import os
import re
import shutil
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import Process, Topology, program, run, wait_for
from harness.process import Crash

ROOT = Path(__file__).resolve().parents[2]


def script(path, *words):
    """With QSM_BIN set, neither script installs or builds anything."""
    return ["env", f"QSM_BIN={program('qsmd').parent}", ROOT / path, *words]


@pytest.fixture
def demo(tmp_path):
    process = Process("demo", tmp_path / "home")
    process.must_exit_cleanly = False
    yield process
    process.close()


def children(process):
    """The command line of each child, by its directory in /proc."""
    pids = Path(f"/proc/{process.popen.pid}/task/{process.popen.pid}/children").read_text().split()
    try:
        return {path: (path / "cmdline").read_text() for path in map(Path("/proc").joinpath, pids)}
    except OSError:
        return {}


def test_the_demo_shows_a_takeover_on_a_sites_own_file(tmp_path):
    (tmp_path / "site=my own.net").write_text(Topology.load("torus:3").text(), newline="\r\n")
    output = run(*script("scripts/demo", "site=my own.net"), cwd=tmp_path).stdout
    master = re.search(r"Killing the master, (sm\d)", output)[1]
    assert "9 switches, 18 adapters" in output
    assert re.search(rf"{master} +unreachable", output)
    assert re.search(r"failover from sm\d to sm\d: \d+ ms.*, \d+ SMPs", output)
    assert re.search(r"errors within 10 minutes, and is drained", output)
    assert "All 18 are in their multicast groups" in output and "audit passes" in output


def test_the_demo_cleans_up_on_ctrl_c(demo):
    demo.launch(["env", "--default-signal=INT", *script("scripts/demo", "tree2:8")])

    def servers():
        found = {path: line for path, line in children(demo).items()
                 if "\0--data-dir\0" in line or "\0serve\0" in line}
        return len(found) == 4 and found
    started = wait_for(servers)
    directory = Path(re.search(r"/tmp/qsm-demo\.\w+", "".join(started.values()))[0])
    os.killpg(demo.popen.pid, signal.SIGINT)
    assert demo.wait() == 130
    assert not [path for path in [directory, *started] if path.exists()]


def test_the_demo_cleans_up_after_a_failed_build(tmp_path):
    scripts = tmp_path / "scripts"
    scripts.mkdir()
    shutil.copy(ROOT / "scripts" / "demo", scripts)
    for name, text in (("install-packages", "true"), ("cmake", "readlink /proc/$$/fd/1; false")):
        (scripts / name).write_text(f"#!/bin/bash\n{text}\n")
        (scripts / name).chmod(0o755)
    done = run("env", "-u", "QSM_BIN", f"PATH={scripts}:{os.environ['PATH']}", scripts / "demo",
               check=False)
    log, verdict = done.stderr.splitlines()
    assert (done.returncode, verdict) == (1, "demo: the build failed")
    assert log.endswith("build.log") and not Path(log).parent.exists()


def test_the_demo_names_the_fault_in_a_file(tmp_path):
    (tmp_path / "broken.net").write_text('Switch 4 "a"\n[1] "b"[1]\n')
    for name, cause in (("broken.net", "line 2"), ("absent.net", "there is no file absent.net")):
        done = run(*script("scripts/demo", name), cwd=tmp_path, check=False)
        assert done.returncode == 1 and done.stderr.count("\n") == 1 and cause in done.stderr


def test_the_benchmark_writes_a_table_and_a_plot(tmp_path):
    run(*script("bench/run", "--fabrics", "tree2:4", "--scenarios", "bringup", "link", "paths",
                "--repeats", 1, "--queries", 500, "--output", tmp_path), patience_s=300)
    table = (tmp_path / "benchmark.md").read_text()
    assert "| `tree2:4` | 8 | routes on the busiest link | 6 | 6 | 1 |" in table
    assert re.findall(r"## (.*)", table) == ["Bring-up", "A cut cable", "Path queries"]
    assert len(re.findall(r"\| SMPs \| [1-9]\d* \| [1-9]\d* \| [\d.]+ \|", table)) == 2
    titles = [title.text for title in ElementTree.parse(tmp_path / "benchmark.svg").iter()]
    assert {"Bring-up: SMPs", "qsm on tree2:4", "OpenSM on tree2:4"} <= set(titles)


def test_the_harness_notices_a_leak_behind_a_simulators_library(on_either):
    fabric = on_either("tree2:4")
    leaky = fabric.directory / "leaky"
    run("cc", "-fsanitize=address", "-xc", "-", "-o", leaky,
        stdin="#include <stdlib.h>\nint main(void) { for (int i = 9; i--;) malloc(9); }")
    with pytest.raises(Crash, match="LeakSanitizer"):
        fabric.run(leaky)
