"""Takes three members through a very large fabric on qsm-sim, while its hosts join and query."""

import argparse
import json
import random
import sys
from collections.abc import Callable

from harness import Cluster, QsmSim, eventually
from trial import peak_mb


def measure(step: str, fabric: QsmSim, cluster: Cluster, action: Callable[[], object]) -> None:
    """Hosts' joins keep the master writing, so a takeover is timed by its own account."""
    def rested() -> None:
        assert meter.read().sets, "the master has done nothing"
        cluster.at_rest()

    def served() -> None:
        hosts = json.loads(fabric.command("hosts", "--json").stdout)
        assert hosts["active"] == hosts["served"] == hosts["joined"], hosts

    meter = cluster.meter()
    action()
    eventually(rested, fabric.patience_s)
    eventually(served, fabric.patience_s)
    status, traffic = eventually(cluster.at_rest, fabric.patience_s), meter.read()
    takeover = status["last_takeover"]
    pause_ms, turn_ms = (max(node.status()["counters"][name] for node in cluster.awake)
                         for name in ("longest_pause_ms", "longest_turn_cpu_ms"))
    print(f"{step}: last Set after {traffic.seconds:.2f} s and {traffic.smps:,} SMPs; "
          f"term {status['term']}, taken over in {takeover['takeover_ms'] / 1000:.2f} s with "
          f"{takeover['smps']:,} SMPs; so far {max(map(peak_mb, cluster.awake)):.0f} MB at most, "
          f"a longest pause of {pause_ms} ms, and a longest turn of {turn_ms} ms of processor time",
          flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run largest", description=__doc__)
    parser.add_argument("fabric", nargs="?", default="tree3:54", help="default: %(default)s")
    fabric = QsmSim(parser.parse_args().fabric, "--host-interval", 10_000)
    fabric.patience_s = 300
    try:
        fabric.start()
        cluster = Cluster(fabric)
        cable = random.Random(1).choice(fabric.topology.trunks)
        measure("bringup", fabric, cluster, cluster.start)
        measure("failover", fabric, cluster, cluster.master.kill)
        measure("link", fabric, cluster, lambda: fabric.cut(*cable))
        report = fabric.report()
        assert report["ok"], report["reason"]
        print("The simulator's audit passes.")
    except AssertionError:
        fabric.print_logs()
        raise
    finally:
        fabric.close()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
