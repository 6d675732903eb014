"""Runs the commands of a guide in docs/guides on a simulated site, and compares their output.

In a block of "console", a line "MACHINE# COMMAND" is run by bash, and the lines after it are its
output, where "..." stands for any lines. Each machine has its own /etc, /var and home, and
10.0.0.N stands for an address on loopback. Only systemctl, scp and apt-get are stand-ins.

With QSM_RECORD=1, output that differs is written into the guide.
"""

import os
import pwd
import re
import shlex
import socket
from collections.abc import Iterator
from pathlib import Path

from .fabric import QsmSim
from .managers import Cluster, Manager, Member
from .process import PATIENCE_S, eventually, run
from .topology import Topology

GUIDES = Path(__file__).resolve().parents[3] / "docs" / "guides"
RECORDING = bool(os.environ.get("QSM_RECORD"))
RACKS = [["sm1", "gpu01", "gpu02", "oss1"], ["sm2", "gpu03", "gpu04", "oss2"],
         ["sm3", "gpu05", "gpu06", "mgmt1"], ["sm4", "gpu07", "gpu08", "head1"],
         ["gpu09", "gpu10", "gpu11", "gpu12"]]
STEP = re.compile(r"^(\w+)# ((?:.*\\\n)*.*)\n((?:(?!\w+# |```).*\n)*)", re.M)
# What may be asked again until the site has caught up, as a reader would.
QUESTION = re.compile(r"qsmctl (status|doctor|alarms|events|audit|links|nodes|path|verdicts|top|"
                      r"suspects|counters|\w+ (show|list|check|diff))\b|qsmctl (upgrade|keys)$|"
                      r"--dry-run")
VARYING = re.compile("|".join([
    r"\d+ ms +\d+ +\d+ ms +\d+ +\d+",  # A drill's step.
    r"\d{4}-\d\d-\d\dT[\d:]+Z", r"[\d.]+ (ms|s)\b",
    r"^\d+(?= +\d{4}-)", r"\d+ (groups|memberships|events)\b", r"app/jobs/\d+",  # What came before.
    r"\d{3,} errors", r"(?<=Z  )\d+",  # What a bad cable has counted by now.
    r"LID \d+", r"\d+(?= +up +\d+$)", r"(?<=  switch  )\d+",  # LIDs go by who was master first.
    r"\d+ entries in \d+ blocks on \d+", r"[\d.]+ (before|after)\b",  # Repairs go by LIDs.
    r"use \d+ cables",
    r"^sm\d is master", r"(master|standby)(?= +0x)",  # Who has won an election.
]))


def racks() -> Topology:
    """Five leaves under four spines, and a spare spine. The cables of leaf5 are for a new rack."""
    topology = Topology()
    spines = [topology.add_switch(f"spine{number}", 8) for number in range(1, 5)]
    for number, hosts in enumerate(RACKS, 1):
        leaf = topology.add_switch(f"leaf{number}", 8)
        for neighbour in [topology.add("Ca", host, 1) for host in hosts] + spines:
            topology.connect(leaf, neighbour)
    topology.add_switch("spare", 8)
    topology.peers |= {("spare", port): ("spare", 5 - port) for port in range(1, 5)}  # For speeds.
    return topology


class Machine(Member):
    """A host with the package installed."""

    def __init__(self, fabric: QsmSim, name: str, network: str) -> None:
        super().__init__(fabric, name, name)
        self.data = self.home / "var/lib/qsm"
        self.http = f"{network}{name[-1]}:9583"
        for folder in "etc/qsm", "etc/opensm", "var/lib", "var/cache/opensm", "root":
            (self.home / folder).mkdir(parents=True)

    def command(self) -> list[object]:
        # An election that a busy machine causes would change who is master in the output.
        patience = [] if self.programs else ["--min-election-timeout", 1500]
        return [self.program("qsmd"), "--config", self.home / "etc/qsm/qsmd.conf",
                "--data-dir", self.data, "--socket", self.socket, "--http", self.http,
                "--backup-dir", self.home / "var/lib/qsm-backups", *patience]


class PackagedOpenSM(Manager):
    must_exit_cleanly = False

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine.fabric, "opensm", machine.host)
        self.root = machine.home

    def start(self) -> "PackagedOpenSM":
        self.launch(["env", f"OSM_CACHE_DIR={self.root}/var/cache/opensm", "opensm",
                     "-F", self.root / "etc/opensm/opensm.conf", "-f", self.output_path,
                     "-P", self.root / "etc/opensm/partitions.conf"])
        return self


class Site(Cluster):
    """sm1 to sm3 as the guide to installing leaves them, but not started. sm1 has ./cluster."""

    def __init__(self, fabric: QsmSim, programs: Path | None = None) -> None:
        self.fabric = self.sim = fabric
        # As long as any other, and not among those of free_addresses().
        self.network = f"127.{10 + os.getpid() // 90 % 54}.{10 + os.getpid() % 90}."
        self.machines = {name: Machine(fabric, name, self.network)
                         for name in ("sm1", "sm2", "sm3", "sm4", "mgmt1", "head1")}
        self.nodes = [self.machines[name] for name in ("sm1", "sm2", "sm3")]
        self.opensm = PackagedOpenSM(self.machines["mgmt1"])
        fabric.observer = "gpu08"
        for port in range(5, 9):
            fabric.cut("leaf5", port)
        for node in self.nodes:
            node.programs = programs
        self.shell("sm1", "qsmctl init cluster sm1=10.0.0.1 sm2=10.0.0.2 sm3=10.0.0.3")
        for node in self.nodes:
            self.shell("sm1", f"scp cluster/{node.name}/* {node.name}:/etc/qsm/")

    def lead(self, name: str) -> "Site":
        """Waits for the fabric to be right under that master."""
        eventually(self.at_rest)
        if self.master.name != name:
            self.master.ctl("handover", name)
        eventually(self.at_rest)
        return self

    def systemctl(self, machine: Machine, verb: str, unit: str) -> None:
        process = {"qsmd": machine, "opensm": self.opensm}[unit]
        if verb in ("stop", "restart", "disable --now"):
            process.close()
        if verb in ("start", "restart", "enable --now"):
            process.start()
            if process is machine:  # The unit waits for qsmd to be ready.
                eventually(machine.status)

    def shell(self, name: str, command: str) -> str:
        """Returns what the command prints, as it would read at a real site."""
        machine = self.machines[name]
        if service := re.fullmatch(r"systemctl ((?:re)?start|stop|\w+able --now) (\w+)", command):
            self.systemctl(machine, service[1], service[2])
            return ""
        if re.fullmatch(r"apt-get install \./qsm_[\d.]+_amd64\.deb", command):
            machine.programs = None
            return ""
        command = re.sub(
            r"(?<![\w./:])(?:(\w+):)?(?=/(?:etc|var|root)/)",
            lambda path: str(self.machines[path[1] or name].home), command)
        script = (f'qsmctl() {{ "{machine.program("qsmctl")}" --socket {machine.socket} "$@"; }}\n'
                  f'qsmd() {{ {shlex.join(map(str, machine.command()))} "$@"; }}\n'
                  'scp() { cp -p "$@"; }\nunset SUDO_USER\nexport no_proxy="*"\nexec 2>&1\n'
                  + command.replace("10.0.0.", self.network))
        done = run("bash", "-c", script, check=False, cwd=machine.home / "root")
        assert done.returncode == 0 or done.stdout, f"{command} exited with {done.returncode}"
        return self.as_at_a_site(done.stdout, name)

    def as_at_a_site(self, text: str, name: str) -> str:
        user, host = re.escape(pwd.getpwuid(os.getuid()).pw_name), re.escape(socket.gethostname())
        for pattern, replacement in [(re.escape(str(self.fabric.directory)) + r"/\w+", ""),
                                     (re.escape(self.network), "10.0.0."),
                                     (rf"\b{user}(?=@{host}|  +{host})", "root"),
                                     (rf"(?:(?<=root@)|(?<=  )){host}\b", name)]:
            # A gap between columns takes up the difference in length.
            text = re.sub(rf"({pattern})(?:(\S*)(  +))?", lambda found: replacement + (
                (found[2] + "  ").ljust(len(found[0]) - len(replacement)) if found[3] else ""),
                text)
        return text


def matches(shown: str, printed: str) -> bool:
    def lines(text: str) -> Iterator[str]:
        return (" ".join(VARYING.sub("*", line).split()) + "\n" for line in text.splitlines())
    anything = r"(?:(?!qsmctl: ).*\n)*"  # But for an error.
    pattern = "".join(anything if line == "...\n" else re.escape(line) for line in lines(shown))
    return re.fullmatch(pattern, "".join(lines(printed))) is not None


class Guide:
    def __init__(self, name: str) -> None:
        self.path, self.place = GUIDES / name, 0
        self.text = self.path.read_text()

    def follow(self, site: Site, until: str = "") -> None:
        """Runs the commands from where it stopped, up to those words or else to the end."""
        while True:
            end = self.text.index(until, self.place) if until else len(self.text)
            step = STEP.search(self.text, self.place, end)
            if step is None:
                self.place = end
                return
            self.place = step.start(3)
            self.take(site, step[1], step[2], step[3])

    def take(self, site: Site, machine: str, command: str, shown: str) -> None:
        printed = ""

        def check() -> None:
            nonlocal printed
            printed = site.shell(machine, command)
            assert matches(shown, printed), (
                f"{self.path.name}: {command}\nshows:\n{shown}but prints:\n{printed}"
                "If that is right, QSM_RECORD=1 writes it into the guide.")
        try:
            eventually(check, 0 if not QUESTION.search(command) else 4 if RECORDING else PATIENCE_S)
        except AssertionError:
            if not RECORDING or not printed:
                raise
            self.text = self.text[:self.place] + printed + self.text[self.place + len(shown):]
            self.path.write_text(self.text)
