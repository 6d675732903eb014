"""Times passes over the ports' counters beside ibqueryerrors, or measures what polling costs."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing

from harness import Cluster, Fabric, Ibsim, QsmSim, eventually, wait_for
from trial import cpu_seconds, memory_mb

# The options of read-counters and of ibqueryerrors, and whether the switches' sums keep changing.
CASES: list[tuple[str, list[str], list[str], bool]] = [
    ("Errors at switches", ["--errors"], ["--switch"], False),
    ("All counters, idle fabric", [], [], False),
    ("All counters, every switch has waited", [], [], True),
    ("All counters, every switch has waited", [], ["--counters"], True)]


def start(fabric: Fabric) -> Cluster:
    fabric.patience_s = 300
    fabric.start()
    cluster = Cluster(fabric).start()
    eventually(cluster.at_rest, fabric.patience_s)
    wait_for(lambda: bool(cluster.status()["polling"]["gets"]), fabric.patience_s)
    return cluster


def seconds_of(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def compare(shape: str, repeats: int) -> None:
    """Both are timed from outside, as whole commands, and in turn."""
    with closing(Ibsim(shape)) as fabric:
        cluster = start(fabric)
        cluster.ctl("settings", "set", "traffic_interval", 3600)  # To leave ibsim to ibqueryerrors.
        cluster.ctl("read-counters")

        def add_waits(count: int) -> None:
            fabric.console("\n".join(f'PerformanceSet "{name}"[1] PortCounters.PortXmitWait={count}'
                                     for name in fabric.topology.switches))

        print("| Pass | Gets | qsm | Peer | Its time | Ratio |\n|---|--:|--:|---|--:|--:|")
        for title, ours, theirs, is_busy in CASES:
            own, peer = [], []
            answers: list[str] = []
            for i in range(repeats):
                if is_busy:
                    add_waits(int(time.monotonic()) + i)
                own.append(seconds_of(lambda: answers.append(
                    cluster.ctl("read-counters", "--json", *ours).stdout)))
                peer.append(seconds_of(lambda: fabric.run("ibqueryerrors", *theirs, check=False)))
            result = json.loads(answers[-1])
            assert result["silent_devices"] == 0, result
            own_s, peer_s = statistics.median(own), statistics.median(peer)
            print(f"| {title} | {result['gets']:,} | {own_s:.3f} s | "
                  f"`{' '.join(['ibqueryerrors', *theirs])}` | {peer_s:.2f} s | "
                  f"{own_s / peer_s:.3f} |", flush=True)


def measure_cost(shape: str, seconds: int) -> None:
    with closing(QsmSim(shape, "--no-hosts")) as fabric:
        cluster = start(fabric)
        polling = cluster.status()["polling"]
        seconds = seconds or polling["traffic_interval"]
        before = [cpu_seconds(node) for node in cluster]
        time.sleep(seconds)
        used = [cpu_seconds(node) - old for node, old in zip(cluster, before)]
        status = cluster.status()
        print(f"{(status['polling']['gets'] - polling['gets']) / seconds:,.0f} Gets a second, over "
              f"{seconds} s; every counter is read each {polling['traffic_interval']} s")
        roles = {polling["poller"]: "polls", status["master"]: "is master"}
        for node, used_s in zip(cluster, used):
            role = roles.get(node.name, "rests")
            print(f"{node.name} {role}: {100 * used_s / seconds:.1f}% of a core in all, "
                  f"{memory_mb(node, 'VmRSS'):.0f} MB")
        hosts = f"host[00000-{len(fabric.hosts) - 1:05}]"
        for words in (["top"], ["counters", fabric.hosts[7]], ["suspects", hosts]):
            print(f"qsmctl {' '.join(words)}: {seconds_of(lambda: cluster.ctl(*words)):.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run counters", description=__doc__)
    parser.add_argument("fabric", nargs="?", help="default: tree3:24, or with --cost tree3:36")
    parser.add_argument("--cost", action="store_true", help="measure the members on qsm-sim")
    parser.add_argument("--seconds", type=int, default=0,
                        help="for how long (default: one pass over all counters)")
    parser.add_argument("--repeats", type=int, default=5, help="default: %(default)s")
    options = parser.parse_args()
    if options.cost:
        measure_cost(options.fabric or "tree3:36", options.seconds)
    else:
        compare(options.fabric or "tree3:24", max(options.repeats, 1))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
