"""The last part of a chaos run: restores from old backups, and spells under an OpenSM that edits
the partitions, while a host is off. No Set of the cluster's may give a host a key that the operator
last forbade, or take from a running host one that nobody took away."""

import random
import re

from harness import Cluster, OpenSM, Process, eventually, wait_for

KEY = 0x8005


class StalePolicies:
    def __init__(self, cluster: Cluster, trace: Process, rng: random.Random) -> None:
        self.cluster, self.fabric, self.trace, self.rng = cluster, cluster.fabric, trace, rng
        survey = self.fabric.survey()
        self.guids = {host: survey.port(host).guid for host in self.fabric.hosts}
        taken = {self.fabric.observer, *(node.host for node in cluster)}
        self.foreigner, *self.tenants = (host for host in self.fabric.hosts if host not in taken)
        self.insiders: set[str] = set()
        self.backup = self.fabric.directory / "old.backup"

    def draw_policy(self) -> str:
        self.insiders = set(self.rng.sample(self.tenants, len(self.tenants) // 2))
        names = ", ".join(f"{self.guids[host]:#x}=full" for host in sorted(self.insiders))
        return ("Default=0x7fff, ipoib: ALL=limited, ALL_SWITCHES=full, SELF=full;\n"
                f"Blue=5: {names};\n")

    def holders(self) -> set[str]:
        survey = self.fabric.survey(pkeys=True)
        return {port.name for port in survey.host_ports if KEY in port.pkeys}

    def apply(self) -> None:
        self.cluster.ctl("partition", "apply", "-", stdin=self.draw_policy())
        self.cluster.settle()
        assert self.holders() == self.insiders

    def restore(self) -> None:
        self.backup.unlink(missing_ok=True)
        self.cluster.ctl("backup", self.backup)
        self.apply()
        for node in self.cluster:
            node.wipe()
            if "--restore" not in node.options:
                node.options = [*node.options, "--restore", self.backup]

    def have_spell(self) -> None:
        self.cluster.ctl("managers", "allow", self.foreigner)
        self.cluster.ctl("export", self.fabric.directory / "export", "--force")
        for node in self.cluster:
            node.kill()
        opensm = OpenSM(self.fabric, self.foreigner, self.draw_policy())
        for name in "guid2lid", "guid2mkey":
            (opensm.home / name).write_bytes((self.fabric.directory / "export" / name).read_bytes())
        opensm.start()
        wait_for(lambda: self.holders() == self.insiders)
        opensm.settle()
        opensm.kill()

    def come_back(self) -> int:
        """Starts the cluster with one host off. Returns how many of its Sets were checked."""
        off, seen = self.rng.choice(self.tenants), len(self.trace.output)
        self.fabric.power_off(off)
        self.cluster.start().settle()
        self.fabric.restore(off)
        self.cluster.settle()
        assert self.holders() == self.insiders - {off}
        self.cluster.ctl("partition", "adopt")
        assert self.holders() == self.insiders - {off}
        sets = re.split(r"-> (\S+)\[\d+\] SubnSet\(P_KeyTable\)", self.trace.output[seen:])[1:]
        for host, table in zip(sets[::2], sets[1::2]):
            has_key = re.search(r"Index .*0x[08]005", table) is not None
            if host in self.tenants and re.search(r"0x[7f]fff", table):
                assert has_key == (host in self.insiders - {off}), f"{host} was sent {table}"
        return len(sets) // 2

    def run(self, count: int) -> int:
        checked = 0
        for episode in [self.restore, self.have_spell] * count:
            eventually(self.cluster.at_rest)
            self.apply()
            episode()
            checked += self.come_back()
        return checked
