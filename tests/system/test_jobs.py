"""Announcing jobs with qsmctl, and with the scripts for Slurm."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import Cluster, program

SLURM = Path(__file__).parents[2] / "deploy" / "slurm"


def jobs(cluster):
    rows = json.loads(cluster.ctl("job", "list", "--json").stdout)["rows"]
    return {row["name"]: row for row in rows}


def with_rails(hosts=4, rails=2):
    """A leaf for each rail and two spines, each switch with an aggregation node."""
    cables = {}

    def connect(one, other):
        near, far = (len(cables.setdefault(name, [])) + 1 for name in (one, other))
        cables[one].append((other, far))
        cables[other].append((one, near))

    for rail in range(rails):
        for host in range(hosts):
            connect(f"gpu{host} mlx5_{rail}", f"leaf{rail}")
        for spine in "spine0", "spine1":
            connect(f"leaf{rail}", spine)
    for switch in [name for name in cables if not name.startswith("gpu")]:
        connect(switch, f"sharp-{switch}")
    return "".join(
        ("vendid=0x2c9\ndevid=0xcf09\n" if name.startswith("sharp") else "")
        + f'{"Ca" if name.startswith(("gpu", "sharp")) else "Switch"} {len(ends)} "{name}"\n'
        + "".join(f'[{i}] "{far}"[{port}] # 4xHDR\n' for i, (far, port) in enumerate(ends, 1))
        + "\n"
        for name, ends in cables.items())


def started(on_qsm_sim):
    cluster = Cluster(on_qsm_sim(with_rails()), size=1).start()
    cluster.settle()
    return cluster


def test_a_host_stands_for_a_port_in_each_rail_and_bad_names_change_nothing(on_qsm_sim):
    cluster = started(on_qsm_sim)

    def start(*words):
        return json.loads(cluster.ctl("job", "start", "--json", *words, check=False).stdout)

    result = start("a", "gpu0", "gpu2", "gpu1")
    assert (result["ports"], result["rings"], result["installed"]) == (6, 2, True)
    result = start("b", "gpu3 mlx5_0", "gpu3 mlx5_1", "gpu0 mlx5_1")
    assert (result["ports"], result["rings"], result["shared_ports"]) == (3, 1, 1)
    assert "no port is called" in start("c", "gpu0", "gpu9")["error"]
    assert "named twice" in start("c", "gpu0", "gpu0 mlx5_1")["error"]
    assert "is a switch" in start("c", "gpu0", "leaf0")["error"]
    assert "is a switch" in start("c", "gpu0", "sharp-leaf0")["error"]
    assert "a job's name" in start("c d", "gpu0", "gpu1")["error"]
    assert "a job's name" in start("c" * 64, "gpu0", "gpu1")["error"]
    assert list(jobs(cluster)) == ["a", "b"]
    assert "job" not in cluster.ctl("events").stdout


def test_an_aggregation_node_is_part_of_its_switch(on_qsm_sim):
    cluster = started(on_qsm_sim)
    report = json.loads(cluster.ctl("routes", "check", "--json").stdout)
    assert (report["hosts"], report["max_link_load"], report["max_hops"]) == (8, 8, 3)
    assert "sharp" not in cluster.ctl("topology", "--slurm").stdout
    loss = json.loads(cluster.ctl("routes", "what-if", "spine1", "--json").stdout)
    assert loss["n_cut_off_hosts"] == 0
    assert loss["pair_bandwidth_after"] < loss["pair_bandwidth_before"] == report["pair_bandwidth"]
    cluster.ctl("drain", "spine1")
    cluster.settle()


def test_the_doctor_says_when_a_rebalancing_would_gain_much(on_qsm_sim):
    cluster = started(on_qsm_sim)
    assert "random pairs" not in cluster.ctl("doctor", check=False).stdout
    cluster.ctl("drain", "spine1")
    narrow = cluster.ctl("routes", "dump").stdout
    cluster.ctl("undrain", "spine1")
    cluster.ctl("routes", "load", "-", stdin=narrow)
    assert "random pairs" in cluster.ctl("doctor", check=False).stdout
    cluster.ctl("routes", "rebalance")
    assert "random pairs" not in cluster.ctl("doctor", check=False).stdout


def test_slurm_announces_jobs_and_fails_only_one_that_it_cannot_isolate(on_qsm_sim, tmp_path):
    cluster = started(on_qsm_sim)
    fakes = {"scontrol": 'echo "$3" | tr , "\\n"', "logger": f'echo "$@" >>{tmp_path}/log'}
    for name, body in fakes.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    qsmctl = f"{program('qsmctl')} --socket {cluster.master.socket}"
    (tmp_path / "conf").write_text(f'QSMCTL="{qsmctl}"\n')

    def hook(script, job, hosts):
        subprocess.run([SLURM / script], check=True, env={
            **os.environ, "PATH": str(tmp_path), "QSM_SLURM_CONF": str(tmp_path / "conf"),
            "SLURM_JOB_ID": job, "SLURM_JOB_NODELIST": hosts,
            "SLURM_JOB_END_TIME": str(int(time.time()) + 3600)})

    hook("prolog", "7", "gpu0,gpu1,gpu3")
    hook("prolog", "8", "gpu2")
    hook("prolog", "9", "gpu2,login")
    job, = jobs(cluster).values()
    assert (job["name"], job["rings"]) == ("slurm-7", 2)
    assert 3600 < job["until"] - job["since"] <= 4200
    assert 'no port is called "login"' in (tmp_path / "log").read_text()
    hook("epilog", "7", "gpu0,gpu1,gpu3")
    hook("epilog", "9", "gpu2,login")
    assert not jobs(cluster)

    cluster.master.ctl("partition", "add", "Default", "ALL=limited", "--yes")
    (tmp_path / "conf").write_text(f'QSMCTL="{qsmctl}"\nISOLATE=yes\n')

    def tenants():
        return set(re.findall(r"slurm-\d+", cluster.master.ctl("tenant", "list").stdout))

    hook("prolog", "10", "gpu1,gpu3")
    with pytest.raises(subprocess.CalledProcessError):
        hook("prolog", "11", "gpu2,gpu3")
    assert tenants() == {"slurm-10"}
    assert "gpu3" in cluster.master.ctl("tenant", "show", "slurm-10").stdout
    hook("epilog", "10", "gpu1,gpu3")
    assert not tenants() and not jobs(cluster)
