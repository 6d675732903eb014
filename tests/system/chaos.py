#!/usr/bin/python3
"""Strikes a cluster of real processes with random faults, while a host joins groups and an operator
edits a partition. It fails if a LID moves, if anything that was confirmed is lost, if a host is
ever given a key that it should not have, if the replicas end up different, or if a repair does not
end while the members are only slow.

The seed decides the faults. The machine decides the timing, so a run does not replay exactly.
"""

import argparse
import json
import random
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from chaos_stale import StalePolicies
from harness import Cluster, Member, OpenSM, QsmSim, eventually

KEY = 0x8005
POLICY = "Default=0x7fff, ipoib : ALL=limited, ALL_SWITCHES=full, SELF=full ;\nBlue=5 : ;\n"
AUDIT_EVERY = 50
JOINER = Path(__file__).resolve().parent / "harness" / "joiner.py"


class Operator:
    """Adds the even hosts to a partition and takes them out again, through any node."""

    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster, self.rng = cluster, random.Random(seed)
        self.insiders = cluster.fabric.hosts[::2]
        self.is_in: dict[str, bool | None] = dict.fromkeys(cluster.fabric.hosts, False)
        self.revision = self.confirmed = 0

    def edit(self) -> None:
        host, node = self.rng.choice(self.insiders), self.rng.choice(self.cluster.nodes)
        was_in = self.is_in[host]
        words = ("remove", "Blue", host) if was_in else ("add", "Blue", f"{host}=full")
        done = node.ctl("partition", *words, "--json", check=False)
        if done.returncode != 0:
            self.is_in[host] = None  # The outcome is unknown.
            time.sleep(0.1)
            return
        result = json.loads(done.stdout)
        # After an unknown outcome the edit may find itself in force. It then makes no revision,
        # though during a takeover it counts as a change: the decision is noted.
        assert result["changed"] or was_in is None, f"the last edit of {host} was lost"
        least = self.revision + (was_in is not None)
        assert result["revision"] >= least, f"revision {self.revision} was lost: {result}"
        self.confirmed += result["revision"] > self.revision
        self.revision = result["revision"]
        self.is_in[host] = not was_in

    @contextmanager
    def at_work(self) -> Iterator[None]:
        stop = threading.Event()

        def work() -> None:
            while not stop.wait(0.1):
                self.edit()

        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(work)
            try:
                yield
            finally:
                stop.set()
            future.result()


class Chaos:
    def __init__(self, fabric: QsmSim, seed: int) -> None:
        self.fabric, self.rng = fabric, random.Random(seed)
        self.cluster = Cluster(fabric).give_trouble().start()
        self.lids = self.cluster.settle().lids
        self.cluster.ctl("partition", "apply", "-", stdin=POLICY)
        eventually(fabric.served)
        self.operator = Operator(self.cluster, seed)
        self.traces = [
            fabric.spawn(*fabric.words("trace", "--sets", "--attribute", *words))
            for words in (["PortInfo"], ["P_KeyTable", "--full"])]
        self.joiner = fabric.spawn("sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:libibumad.so.3" exec "$@"',
                                   "sh", sys.executable, "-ISB", JOINER, host=fabric.observer)
        fabric.command("hosts", "start")
        self.struck: Counter[str] = Counter()
        self.election_s = 0.0

    def hold(self) -> None:
        time.sleep(self.rng.choice([0, 0.05, 0.2, 0.4]) * (0.5 + self.rng.random()))

    def other_than(self, node: Member) -> Member:
        return self.rng.choice([other for other in self.cluster if other is not node])

    def await_health(self) -> Member:
        """Waits until every node votes, and returns the master."""
        def check() -> Member:
            status = self.cluster.nodes[0].status()
            assert status["master"] and not status["degraded"]
            assert all(node.running for node in self.cluster)
            assert all(member["votes"] and member["lag"] is not None
                       for member in status["members"])
            self.election_s = status["timers"]["election_ms"] / 1000
            return self.cluster[status["master"]]
        return eventually(check)

    def await_rebuild(self, node: Member) -> None:
        """One disk is lost at a time, and only the node itself is sure to know that it is over."""
        def check() -> None:
            assert all(member["votes"] for member in node.status()["members"])
        eventually(check)

    def kill(self, node: Member) -> None:
        node.kill()
        self.hold()
        node.start()

    def terminate(self, node: Member) -> None:
        eventually(node.status)  # Until then it has no handler for the signal.
        node.restart()

    def kill_two(self, node: Member) -> None:
        other = self.other_than(node)
        other.kill()
        self.kill(node)
        other.start()

    def pause(self, node: Member) -> None:
        node.pause()
        self.hold()
        node.resume()

    def wipe(self, node: Member) -> None:
        node.wipe()
        node.start()
        self.await_rebuild(node)

    def damage(self, node: Member) -> None:
        node.kill()
        files = [path for path in sorted([*node.data.glob("log/*"), *node.data.glob("state.db*")])
                 if path.stat().st_size > 0]
        path = files[int(self.rng.random() * len(files))]
        content = bytearray(path.read_bytes())
        place = int(self.rng.random() * len(content))
        if self.rng.random() < 0.25:
            del content[place:]
        else:
            content[place] ^= 0xFF
        path.write_bytes(content)
        node.start()
        self.await_rebuild(node)

    def fill_disk(self, node: Member) -> None:
        eventually(node.status)
        node.fill_disk(True)
        self.hold()
        node.fill_disk(False)

    def cut_links(self, links: list[tuple[Member, Member]]) -> None:
        for sender, receiver in links:
            self.cluster.cut(sender, receiver)
        self.hold()
        time.sleep(self.rng.choice([0, self.election_s]))  # Pauses have made the members patient.
        for sender, receiver in links:
            self.cluster.cut(sender, receiver, False)

    def isolate(self, node: Member) -> None:
        self.cut_links([(one, other) for one in self.cluster for other in self.cluster
                        if node in (one, other)])

    def cut_one_way(self, node: Member) -> None:
        links = [(node, other) for other in self.cluster if other is not node]
        links = self.rng.sample(links, self.rng.randint(1, 2))
        self.cut_links(links if self.rng.random() < 0.5 else [(to, by) for by, to in links])

    def hand_over(self, node: Member) -> None:
        node.ctl("handover", self.other_than(node).name, check=False)

    def pull_cable(self, node: Member) -> None:
        own = self.rng.random() < 0.25
        end = (node.host, 1) if own else self.rng.choice(self.fabric.topology.trunks)
        self.fabric.cut(*end)
        self.hold()
        self.fabric.restore(*end)

    def await_repair(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Pulls a cable and puts it back. Only a master that writes can make its ports Active."""
        def check() -> None:
            meanwhile()
            report = self.fabric.report()
            assert report["ok"], f"no progress: {report['reason']}"
        switch, port = self.rng.choice(self.fabric.topology.trunks)
        self.fabric.cut(switch, port)
        self.fabric.restore(switch, port)

        def release_and_check() -> None:  # This or an earlier cable may be in quarantine.
            for alarm in self.cluster.nodes[0].status()["alarms"]:
                if found := re.search(r"link at (\S+) .*port (\d+) keeps", alarm["text"]):
                    self.cluster.nodes[0].ctl("port", "release", *found.groups(), check=False)
            check()
        eventually(release_and_check)

    def slow_down(self, name: str, ms: int) -> None:
        for node in self.cluster:
            (node.home / name).write_text(str(ms))
        self.await_repair()
        for node in self.cluster:
            node.set_trouble(name, False)

    def slow_disks(self, node: Member) -> None:
        self.slow_down("flush-ms", self.rng.choice([110, 200, 500]))

    def long_links(self, node: Member) -> None:
        self.slow_down("link-ms", self.rng.choice([55, 100]))

    def stutter(self, node: Member) -> None:
        def stand_still() -> None:
            master = self.cluster[node.status()["master"] or node.name]
            master.pause()
            time.sleep(0.3)
            master.resume()
            time.sleep(0.3)
        self.await_repair(stand_still)

    def run_rogue(self, node: Member) -> None:
        """A tenant starts OpenSM, and a member fails while it tries to write."""
        taken = {self.fabric.observer, *(other.host for other in self.cluster)}
        host = self.rng.choice([host for host in self.fabric.hosts if host not in taken])
        self.await_health()
        rogue = OpenSM(self.fabric, host, sm_priority=15).start()

        def is_named() -> None:
            assert any(alarm["kind"] == "manager_not_allowed" and host in alarm["text"]
                       for alarm in self.cluster.status()["alarms"])
        eventually(is_named)
        self.kill(node)
        self.await_health()
        rogue.kill()

    def strike(self) -> None:
        faults: list[Callable[[Member], None]] = [
            self.kill, self.kill, self.terminate, self.kill_two, self.pause, self.pause, self.wipe,
            self.damage, self.fill_disk, self.isolate, self.cut_one_way, self.hand_over,
            self.run_rogue, self.pull_cable, self.slow_disks, self.long_links, self.stutter]
        fault, node = self.rng.choice(faults), self.rng.choice(self.cluster.nodes)
        aims_at_master, is_sudden = self.rng.random() < 0.5, self.rng.random() < 0.25
        # A sudden fault comes while the cluster is still getting over the last one.
        if not is_sudden or fault in (self.wipe, self.damage, self.slow_disks, self.long_links,
                                      self.stutter):
            master = self.await_health()
            node = master if aims_at_master else node
        self.struck[fault.__name__] += 1
        fault(node)

    def check_traces(self) -> tuple[int, int]:
        """Looks at every Set that a device has applied. Returns how many of each kind."""
        ports, keys = (trace.output for trace in self.traces)
        assert "packets not shown" not in ports + keys, "the trace has gaps"
        writers = set(re.findall(r"(\S+)\[\d+\] -> \S+ SubnSet", ports + keys))
        assert writers <= {node.host for node in self.cluster}, f"a rogue is among {writers}"
        lids = re.findall(r"-> (\S+)\[(\d+)\] SubnSet\(PortInfo\).* LID=(\d+)", ports)
        for name, port, lid in lids:
            assert self.lids.get((name, int(port)), int(lid)) == int(lid), f"{name} got LID {lid}"
        tables = re.split(r"-> (\S+)\[\d+\] SubnSet\(P_KeyTable\)", keys)[1:]
        given = {name for name, table in zip(tables[::2], tables[1::2])
                 if name in self.fabric.hosts and re.search(r"Index .*0x[08]005", table)}
        assert given <= set(self.operator.insiders), f"an outsider is among {given}"
        assert given or not any(self.operator.is_in.values()), "the trace does not show the key"
        return len(lids), len(tables) // 2

    def audit(self) -> None:
        """With the operator at rest, the fabric must come to be exactly as was confirmed."""
        def check() -> None:
            self.fabric.served()
            survey = self.fabric.survey(pkeys=True)
            assert survey.lids == self.lids
            for host, is_in in self.operator.is_in.items():
                assert is_in in (None, KEY in survey.port(host).pkeys), f"{host} has wrong keys"
        self.await_health()
        eventually(check)
        self.check_traces()
        assert self.joiner.running and "lost" not in self.joiner.output, "a join was lost"

    def run(self, count: int, say: Callable[[str], None]) -> dict[str, Any]:
        start = time.monotonic()
        for first in range(0, count, AUDIT_EVERY):
            with self.operator.at_work():
                for _ in range(min(AUDIT_EVERY, count - first)):
                    self.strike()
            self.audit()
            say(f"{self.struck.total()} faults in {time.monotonic() - start:.0f} s; hosts waited "
                f"{self.fabric.report()['hosts']['paths']['longest_ms']} ms at most")
        self.joiner.kill()
        eventually(self.cluster.replicas_are_equal)
        paths, logs = self.fabric.report()["hosts"]["paths"], [node.output for node in self.cluster]
        assert paths["wrong"] == 0, "a host was given a wrong path"
        port_sets, key_sets = self.check_traces()
        figures = {
            "faults": dict(self.struck), "seconds": round(time.monotonic() - start),
            "terms": self.cluster.status()["term"],
            "rebuilds": sum(log.count("rebuilding this member") for log in logs),
            "spells without a quorum": sum(log.count("acting alone") for log in logs),
            "confirmed edits": self.operator.confirmed,
            "confirmed joins": self.joiner.output.count("joined"),
            "joins found again": self.joiner.output.count("kept"),
            "PortInfo Sets checked": port_sets, "P_Key Sets checked": key_sets,
            "paths answered": paths["answered"], "longest wait for a path, ms": paths["longest_ms"]}
        stale = StalePolicies(self.cluster, self.traces[1], self.rng)
        return figures | {"P_Key Sets checked under a stale policy": stale.run(1 + count // 100)}


def make_fabric(seed: int) -> QsmSim:
    return QsmSim("tree2:6", "--seed", seed, "--host-interval", 100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--logs", type=Path, help="a folder for every process's whole log")
    arguments = parser.parse_args()
    with closing(make_fabric(arguments.seed)) as fabric:
        fabric.start()
        try:
            figures = Chaos(fabric, arguments.seed).run(arguments.faults,
                                                        lambda line: print(line, flush=True))
        finally:
            for process in fabric.processes if arguments.logs else []:
                (arguments.logs / f"{process.name}.log").write_text(process.output)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
