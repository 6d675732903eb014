"""Measures every command of qsmctl and every HTTP path, in processor time and memory."""

import argparse
import json
import os
import re
import resource
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from command_cases import CASES, PAGES, write_files
from harness import Cluster, Member, QsmSim, eventually, program, run
from harness.managers import free_addresses
from table import describe_machine
from trial import cpu_seconds, memory_mb

QUIET_S, QUIET_CPU_S = 0.3, 0.012  # The database is written after a pause of 0.25 s.
USAGE_ERROR = 2
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Cost:
    ms: float = 0
    mb: float = 0

    def __str__(self) -> str:
        return f"{self.ms:,.0f} / {self.mb:,.0f}"


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def command_names() -> list[str]:
    listing = run(program("qsmctl"), "--help").stdout.partition("Commands:")[2].split("\n\n")[0]
    return re.findall(r"^  (\S+(?: \S+)?)  ", listing, re.MULTILINE)


def all_cases() -> list[str]:
    """A command that has no case is tried without arguments, and fails the run if it needs some."""
    return [name for name in command_names()
            if not any(f"{case.lstrip('?')} ".startswith(f"{name} ") for case in CASES)] + CASES


class Bench:
    def __init__(self, fabric: QsmSim) -> None:
        self.fabric, self.cluster = fabric, Cluster(fabric)
        self.addresses = dict(zip(self.cluster, free_addresses(3)))
        for node, address in self.addresses.items():
            node.options += ["--http", address]
        self.released_by: Member | None = None  # In shadow mode there is no master.
        self.cluster.start()
        self.rest()
        self.members = list(self.cluster)

    def rest(self) -> None:
        if not self.released_by:
            eventually(self.cluster.at_rest, self.fabric.patience_s)
        while True:
            before = sum(map(cpu_seconds, self.cluster.awake))
            time.sleep(QUIET_S)
            if sum(map(cpu_seconds, self.cluster.awake)) - before < QUIET_CPU_S * 3:
                return

    def turn_ms(self) -> int:
        return max(int(node.status()["counters"]["longest_turn_cpu_ms"]) for node in self.members)

    @contextmanager
    def measuring(self, master: Member) -> Iterator[Cost]:
        """Adds the master's share to the cost. After a change, that lasts until it rests."""
        assert master.popen
        cost, turn_ms, index = Cost(), self.turn_ms(), self.applied_index(master)
        Path(f"/proc/{master.popen.pid}/clear_refs").write_text("5")  # Resets the peak.
        cpu_s, mb = cpu_seconds(master), memory_mb(master, "VmRSS")
        yield cost
        end_s = cpu_seconds(master)
        if self.applied_index(master) != index:
            self.rest()
            end_s = cpu_seconds(master)
        cost.ms += (end_s - cpu_s) * 1000
        cost.mb += memory_mb(master, "VmHWM") - mb
        if self.turn_ms() > turn_ms:
            print(f"  the longest turn of a loop is now {self.turn_ms()} ms", flush=True)

    def applied_index(self, node: Member) -> int:
        return max(member["applied_index"] or 0 for member in node.status()["members"])

    def spare(self, words: list[str]) -> str:
        """A new member for "member add" or "member replace", as NAME=ADDRESS."""
        node = self.cluster.provide(self.fabric.hosts[len(self.cluster.nodes)]).start()
        if words[1] == "replace":
            self.cluster.nodes[-2].kill()
        return f"{node.name}={self.cluster.addresses[node.name]}"

    def command(self, case: str, values: dict[str, str]) -> Cost:
        master, words = self.released_by or self.cluster.master, case.lstrip("?").split()
        self.released_by = master if words[0] == "release" else None
        late: dict[str, Callable[[], str]] = {
            "STANDBY": lambda: next(node.name for node in self.members if node is not master),
            "ADDED": lambda: self.cluster.nodes[-1].name, "NEW=ADDRESS": lambda: self.spare(words)}
        words = [late[word]() if word in late else values.get(word, word) for word in words]
        usage = self.fabric.directory / "usage"
        with self.measuring(master) as cost:
            start_s = children_cpu_seconds()
            done = subprocess.run(
                ["/usr/bin/time", "-qo", usage, "-f", "%M", program("qsmctl"), "--socket",
                 master.socket, *words], cwd=self.fabric.directory, stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                env=os.environ | {"VISUAL": "sed -i $a#"}, timeout=self.fabric.patience_s)
            cost.ms = (children_cpu_seconds() - start_s) * 1000
            cost.mb = int(usage.read_text()) / 1024
            if words[:2] == ["member", "remove"] and done.returncode == 0:
                self.cluster[words[2]].wait()
        assert done.returncode != USAGE_ERROR, f"it needs a case in command_cases.py: {done.stderr}"
        assert done.returncode in ((0, 1) if case[0] == "?" else (0,)), done.stderr
        return cost

    def fetch(self, node: Member, path: str) -> None:
        with HTTP.open(f"http://{self.addresses[node]}{path}") as reply:
            reply.read()

    def page(self, path: str) -> Cost:
        master = self.cluster.master
        with self.measuring(master) as cost:
            self.fetch(master, path)
        return cost

    def pages(self) -> Iterator[str]:
        yield from PAGES
        for path in (f"/api/{name}" for name in command_names() if " " not in name):
            try:
                self.fetch(self.members[0], path)
                yield path
            except urllib.error.HTTPError as error:
                # A path that needs arguments is measured as a command.
                assert error.code in (400, 404), f"{path} gives {error.code}"

    def run(self, partitions: int, only: str) -> Iterator[tuple[str, Cost | None]]:
        self.cluster.ctl("partition", "apply", "-", stdin="Default=0x7fff, ipoib : ALL=full ;")
        ports = json.loads(self.cluster.ctl("lids", "--json").stdout)["rows"]
        values = write_files(self.fabric, self.cluster, ports, partitions)
        for case in [CASES[0], *self.pages(), *(c for c in all_cases() if c != CASES[0])]:
            if case == CASES[0] or re.search(only, case):
                try:
                    yield case, self.page(case) if case[0] == "/" else self.command(case, values)
                except (AssertionError, OSError, subprocess.TimeoutExpired) as error:
                    print(f"{case}: {error}", file=sys.stderr, flush=True)
                    yield case, None


def document(columns: dict[str, dict[str, Cost | None]], turns: dict[str, str]) -> str:
    cases = dict.fromkeys(case for column in columns.values() for case in column)
    rows = [["Command or path", *columns], ["---", *["--:"] * len(columns)]]
    rows += [[f"`{case.lstrip('?')}`", *(str(c.get(case) or "failed") for c in columns.values())]
             for case in cases]
    rows.append(["The longest turn of any member's loop", *turns.values()])
    return f"""# The cost of each command

`bench/run commands` wrote this page, on {describe_machine()}.

Each cell has milliseconds of processor time, and then MB of memory. Both are sums for `qsmctl` and
the master, which is the member that is asked. A change counts until the fabric has it and the
master rests, so it can include one of the master's periodic checks. The master's memory is how far
its peak rose above its size before. Each cell is one run on `qsm-sim`. Every partition has at least
four hosts, and the first 7,900 have IPoIB.

""" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run commands", description=__doc__)
    parser.add_argument("--fabrics", nargs="+", metavar="SHAPE", default=["tree3:16", "tree3:36"],
                        help="default: %(default)s")
    parser.add_argument("--partitions", nargs="+", metavar="N", type=int, default=[1000, 10_000],
                        help="default: %(default)s")
    parser.add_argument("--only", metavar="PATTERN", default="",
                        help="print the cases that match this, and write no file")
    parser.add_argument("--output", type=Path, metavar="FILE",
                        help="default: docs/reference/costs.md",
                        default=Path(__file__).resolve().parents[1] / "docs/reference/costs.md")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    columns: dict[str, dict[str, Cost | None]] = {}
    turns = {}
    for shape in options.fabrics:
        for partitions in options.partitions:
            with closing(QsmSim(shape, "--uniform", "--host-interval", 3_600_000)) as fabric:
                fabric.patience_s = 600
                fabric.start()
                title = f"{len(fabric.hosts):,} hosts, {partitions:,} partitions"
                bench, columns[title] = Bench(fabric), {}
                for case, cost in bench.run(partitions, options.only):
                    columns[title][case] = cost
                    print(f"{title}: {case.lstrip('?'):45} {cost or 'failed'}", flush=True)
                turns[title] = f"{bench.turn_ms()} ms"
    if not options.only:
        options.output.write_text(document(columns, turns))
    return 0 if all(all(column.values()) for column in columns.values()) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
