"""Keeps three members busy on 32 hosts, and fails unless their memory is flat in the last third."""

import argparse
import itertools
import random
import signal
import statistics
import sys
import time
import urllib.request
from collections.abc import Callable
from contextlib import closing

from harness import Cluster, Member, QsmSim, eventually
from harness.managers import free_addresses
from trial import memory_mb

FLAT_MB_A_MINUTE = 0.1
STEP_S = 0.5
POLICY = "Default=0x7fff, ipoib : ALL=full ;\nBlue=5, ipoib : ;\n"
PAGES = ["/metrics", "/api/overview", "/api/map", "/api/ports", "/api/events", "/readyz"]
QUESTIONS = [["doctor"], ["topology"], ["groups"], ["routes", "check"], ["partition", "export"]]


class Soak:
    def __init__(self, fabric: QsmSim) -> None:
        self.fabric, self.rng, self.cluster = fabric, random.Random(1), Cluster(fabric)
        self.addresses = dict(zip(self.cluster, free_addresses(3)))
        for node, address in self.addresses.items():
            node.options += ["--http", address]
        self.cluster.start().settle()
        self.cluster.ctl("partition", "apply", "-", stdin=POLICY)
        # In turn, so that no link drops often enough for a quarantine.
        busy = {node.host for node in self.cluster}
        self.hosts = itertools.cycle(host for host in fabric.hosts if host not in busy)
        self.trunks = itertools.cycle(fabric.topology.trunks)
        self.in_blue: set[str] = set()

    def reboot(self, node: Member) -> None:
        self.fabric.fault("reboot", next(self.hosts), self.rng.choice([1, 100, 1000]))

    def pull_cable(self, node: Member) -> None:
        self.fabric.fault("flap", *next(self.trunks), 400, 1)

    def edit(self, node: Member) -> None:
        port = hex(0x100000 + self.rng.randrange(16))
        node.ctl("partition", "remove" if port in self.in_blue else "add", "Blue", port)
        self.in_blue ^= {port}

    def scrape(self, node: Member) -> None:
        url = f"http://{self.addresses[node]}{self.rng.choice(PAGES)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            reply.read()

    def ask(self, node: Member) -> None:
        node.ctl(*self.rng.choice(QUESTIONS), check=False)

    def minute(self) -> None:
        steps: list[Callable[[Member], None]] = [self.reboot, self.scrape, self.edit, self.scrape,
                                                 self.reboot, self.ask, self.pull_cable,
                                                 self.scrape]
        end = time.monotonic() + 60
        self.cluster.ctl("handover", self.rng.choice(self.cluster.standbys).name, check=False)
        for step in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(steps)):
            try:
                step(self.rng.choice(self.cluster.nodes))
            except (AssertionError, OSError) as error:  # As when the master changes.
                print(f"  {step.__name__}: {str(error).strip()}", flush=True)
            time.sleep(STEP_S)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run soak", description=__doc__)
    parser.add_argument("--minutes", type=int, choices=range(6, 10_000), metavar="N", default=30,
                        help="at least 6 (default: %(default)s)")
    minutes = parser.parse_args().minutes
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(QsmSim("tree2:8", "--host-interval", 1000)) as fabric:
        fabric.start()
        soak = Soak(fabric)
        samples: dict[Member, list[float]] = {node: [] for node in soak.cluster}
        for minute in range(1, minutes + 1):
            soak.minute()
            for node, sizes in samples.items():
                sizes.append(memory_mb(node, "VmRSS"))
            print(f"minute {minute}:", *(f"{sizes[-1]:.1f}" for sizes in samples.values()), "MB",
                  flush=True)
        paths = eventually(fabric.served)["hosts"]["paths"]
    last = minutes // 3
    growth = max(statistics.linear_regression(range(last + 1), sizes[-last - 1:]).slope
                 for sizes in samples.values())
    print(f"In the last {last} minutes a member grew by at most {growth:.3f} MB a minute. "
          f"Hosts got {paths['answered']:,} right paths and {paths['wrong']} wrong ones.")
    return 0 if growth < FLAT_MB_A_MINUTE and paths["wrong"] == 0 else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
