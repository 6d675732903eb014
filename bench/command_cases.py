"""What commands.py runs: one use of each command that needs arguments, and the files for them."""

import random
import shutil
from pathlib import Path
from typing import Any

from harness import Cluster, QsmSim, program, run

MAX_IPOIB = 7900  # There are 8,000 MLIDs.
PAGES = ["/", "/page.css", "/page.js", "/map.js", "/healthz", "/readyz", "/metrics",
         "/metrics/ports", "/api/map",
         "/api/overview", "/api/cable-levels?load=true", "/api/search?text=host0",
         "/api/device?name=1"]

# In this order. A word in capitals stands for a value, and after ? the exit status may be 1.
CASES = """\
partition apply partitions.conf
partition apply changed.conf --dry-run
partition apply changed.conf
partition rollback
partition show Default
partition create extra ipoib
partition add extra HOST
partition set extra mtu=5
partition remove extra HOST
partition delete extra
partition edit
?partition diff
?partition confirm
?partition adopt
host show HOST
host add renamed HOST
host confirm HOST
host forget HOST
host import names.csv
tenant create red
tenant show red
?tenant add red HOST --dry-run
?tenant move red HOST --dry-run
tenant remove red HOST
tenant delete red
tenant share OTHER
tenant unshare OTHER
?doctor
ports HOST
path HOST OTHER
counters SWITCH PORT
?suspects HOST OTHER
mended SWITCH PORT
topology --json
topology --slurm
settings set sm_priority 3
settings unset sm_priority
settings apply settings.conf
settings edit
settings rollback
lid pin ABSENT LID
replace ABSENT SPARE
lid unpin SPARE
lid forget SPARE
port disable SWITCH PORT
port enable SWITCH PORT
?port release SWITCH PORT
routes what-if SWITCH PORT
drain SWITCH PORT
undrain SWITCH PORT
job start ring 256_HOSTS
job show ring
job end ring
routes load routes.dump
routes roots auto
routes engine auto
rescan
backup state.backup
backup state.backup --verify
export opensm
import opensm --yes
qos apply qos.conf
qos edit
qos clear
qos rollback
cabling check fabric.net
cabling apply fabric.net
cabling check
cabling enforce on
cabling clear
cabling rollback
token create reader --role read
token resume reader
token revoke reader
trace --log off
decode HEX
init cluster sm1 sm2 sm3
certify cluster sm4
log-level info
?upgrade confirm
handover STANDBY
drill
member add NEW=ADDRESS
member replace ADDED NEW=ADDRESS
member remove ADDED
release --force
takeover --force
partition apply closed.conf
managers allow HOST
managers revoke HOST
keys rotate
keys print
keys export keys.txt
keys set --m-key m.key""".splitlines()


def policy(guids: list[str], partitions: int, shift: int) -> str:
    size = max(4, len(guids) // partitions)
    lines = ["Default=0x7fff, ipoib : ALL=full ;\n"]
    for key in range(1, partitions + 1):
        members = (guids[(key * size + shift + i) % len(guids)] for i in range(size))
        flags = "ipoib, " if key <= MAX_IPOIB else ""
        lines.append(f"p{key}={key:#x}, {flags}defmember=full : {', '.join(members)} ;\n")
    return "".join(lines)


def write_files(fabric: QsmSim, cluster: Cluster, ports: list[Any],
                partitions: int) -> dict[str, str]:
    """Returns the values of the words in capitals. `ports` are the rows of "qsmctl lids"."""
    guids = [port["guid"] for port in ports if port["port"] != 0]
    folder = fabric.directory
    (folder / "partitions.conf").write_text(policy(guids, partitions, 0))
    (folder / "changed.conf").write_text(policy(guids, partitions, 1))
    (folder / "closed.conf").write_text(policy(guids, partitions, 1).replace("ALL=full", "ALL"))
    (folder / "settings.conf").write_text("sm_priority 4\n")
    run("sh", "-c", '"$0" --socket "$1" routes dump >routes.dump; '
        '"$0" --socket "$1" topology >fabric.net', program("qsmctl"),
        cluster.nodes[0].socket, cwd=folder, patience_s=fabric.patience_s)
    (folder / "m.key").touch(0o600)
    (folder / "names.csv").write_text("".join(f"gpu{n},{g}\n" for n, g in enumerate(guids[-9:])))
    (folder / "m.key").write_text("0x1234\n")
    shutil.copy(Path(__file__).resolve().parents[1] / "config/qos-policy.conf", folder / "qos.conf")
    switch, port = fabric.topology.trunks[0]
    scattered = random.Random(1).sample(guids, min(256, len(guids)))
    return {"256_HOSTS": ",".join(scattered),
            "HOST": guids[7], "OTHER": guids[-1], "ABSENT": "0x2c9ff00000001",
            "SPARE": "0x2c9ff00000002", "LID": str(ports[-1]["lid"] + 1), "SWITCH": switch,
            "PORT": str(port), "HEX": "018101010000000000000000000000010011".ljust(512, "0")}
