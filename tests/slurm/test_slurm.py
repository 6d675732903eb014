"""A job has its own partition for as long as it runs. Start this with tests/slurm/run."""

import json
import socket
from pathlib import Path

from conftest import on_qsm_sim  # noqa: F401
from harness import Cluster, program, run
from harness.api import create_token, serve_api
from harness.process import wait_for

SCRIPTS = Path(__file__).resolve().parents[2] / "deploy" / "slurm"
HOSTS = ["host00002", "host00003", "host00005"]


def configure(folder, qsmctl):
    (folder / "qsm.conf").write_text(f'QSMCTL="{qsmctl}"\nISOLATE=yes\n')
    for name in "prolog", "epilog":  # Slurm gives them an empty environment.
        (folder / name).write_text(f"#!/bin/sh\nQSM_SLURM_CONF={folder}/qsm.conf "
                                   f"SLURM_CONF={folder}/slurm.conf exec {SCRIPTS / name}\n")
        (folder / name).chmod(0o755)
    (folder / "slurm.conf").write_text(f"""
ClusterName=test
SlurmctldHost={socket.gethostname()}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/linear
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
PrologSlurmctld={folder}/prolog
EpilogSlurmctld={folder}/epilog
PartitionName=all Nodes=ALL Default=YES
""" + "".join(f"NodeName={host} NodeHostname={socket.gethostname()} NodeAddr=127.0.0.1 "
              f"Port={7000 + i}\n" for i, host in enumerate(HOSTS)))


def test_a_job_has_its_own_partition_while_it_runs(on_qsm_sim):  # noqa: F811
    fabric = on_qsm_sim("tree2:4")
    folder = fabric.directory
    cluster = Cluster(fabric, size=1)
    node, = cluster
    address = serve_api(node)
    cluster.start().settle()
    node.ctl("partition", "add", "Default", "ALL=limited", "--yes")
    (folder / "token").write_text(create_token(node, "slurm", "tenants"))
    qsmctl = f"{program('qsmctl')} --server http://{address} --token-file {folder}/token"
    configure(folder, qsmctl)
    slurm = "env", f"SLURM_CONF={folder}/slurm.conf"
    fabric.spawn(*slurm, "slurmctld", "-D")
    for host in HOSTS:
        fabric.spawn(*slurm, "slurmd", "-D", "-N", host)
    wait_for(lambda: run(*slurm, "sinfo", "-hNt", "idle", check=False).stdout.count("host") == 3)

    for hosts in HOSTS[:2], HOSTS[1:]:
        run(*slurm, "sbatch", "--wait", "-w", ",".join(hosts), "-o", folder / "out", "--wrap",
            f"{qsmctl} partition show slurm-$SLURM_JOB_ID --json")
        members = json.loads((folder / "out").read_text())["members"]
        assert sorted((m["description"], m["index"]) for m in members) == [(h, 0) for h in hosts]
    wait_for(lambda: "slurm-" not in node.ctl("tenant", "list").stdout)
    assert node.ctl("audit", "who=slurm", "outcome=done").stdout.count("tenant delete") == 2
