#!/usr/bin/python3
"""Makes the fixtures of the stored format that the programs in $QSM_BIN write.

They go to tests/formats/FORMAT: a data directory, a backup, and every row that both must hold.
Once a format has been released, its fixtures must never be made again.
"""

import json
import sys
import tarfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "system"))

from harness import Cluster, Member, QsmSim, eventually, wait_for  # noqa: E402

PARTITIONS = "Default=0x7fff, ipoib : ALL=full ;\nBlue=0x12, ipoib : ALL=limited ;\n"
QOS = "qos-ulps\n  default: 0\n  any, pkey 0x12: 1\nend-qos-ulps\n"


def fill(fabric: QsmSim, cluster: Cluster) -> None:
    """Gives the state a history, with a policy, tenants, joins, rules and an absent port."""
    cluster.settle()
    cluster.ctl("cabling", "apply", "-", stdin=cluster.ctl("topology").stdout)
    cluster.ctl("cabling", "enforce", "on")
    cluster.ctl("partition", "apply", "-", stdin=PARTITIONS)
    cluster.ctl("partition", "add", "Blue", "host00002=full")
    cluster.ctl("partition", "remove", "Blue", "ALL")
    cluster.ctl("tenant", "create", "acme")
    cluster.ctl("tenant", "add", "acme", "host0000[4-7]", "--disruptive")
    cluster.ctl("tenant", "share", "host00001")
    cluster.ctl("job", "start", "training", "host00004", "host00006", "host00007")
    cluster.ctl("token", "create", "portal", "--role", "tenants")
    cluster.ctl("managers", "allow", "host00003")
    cluster.ctl("lid", "pin", "host00002")
    cluster.ctl("settings", "set", "qos", "TRUE")
    cluster.ctl("qos", "apply", "-", stdin=QOS)
    while not any((cluster.master.data / "log").glob("snapshot*")):
        cluster.ctl("job", "start", "brief", "host00002", "host00005")
        cluster.ctl("job", "end", "brief")
    fabric.fault("worsen", "leaf2", 4, 5000, 0)
    wait_for(lambda: "leaf2" in cluster.ctl("verdicts").stdout)
    cluster.ctl("drain", "spine1")
    cluster.ctl("port", "disable", "leaf1", 4)
    fabric.cut("host00005")
    cluster.settle()
    eventually(fabric.served)
    cluster.ctl("backup", fabric.directory / "first.backup")
    cluster.settle()


def read_tables(node: Member) -> dict[str, list[dict[str, str]]]:
    """Values are SQL literals."""
    tables = {}
    for table, in node.query("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1"):
        columns = [column[1] for column in node.query(f"PRAGMA table_info({table})")]
        quoted = ", ".join(f"quote({column})" for column in columns)
        rows = node.query(f"SELECT {quoted} FROM {table}")
        tables[table] = [dict(zip(columns, row)) for row in rows]
    del tables["applied"]
    return tables


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main() -> None:
    with closing(QsmSim("tree2:4")) as fabric:
        fabric.start()
        cluster = Cluster(fabric, size=1).start()
        fill(fabric, cluster)
        node, = cluster
        directory = HERE / str(node.status()["format"])
        directory.mkdir(exist_ok=True)
        node.terminate()
        with tarfile.open(directory / "data.tar.gz", "w:gz") as archive:
            archive.add(node.data, "data", filter=anonymous)
        node.ctl("backup", "--data-dir", node.data, directory / "fabric.backup")
        (directory / "fabric.backup").chmod(0o644)
        tables = json.dumps(read_tables(node)).replace("}, {", "},\n{").replace("], ", "],\n")
        (directory / "tables.json").write_text(tables + "\n")
    print(f"Wrote {directory}.")


if __name__ == "__main__":
    main()
