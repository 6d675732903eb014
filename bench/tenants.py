"""Measures what a change of a tenant costs, how soon it is enforced, and how many fit a second."""

import argparse
import json
import signal
import socket
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from harness import Cluster, Fabric, Ibsim, Manager, Meter, Member, OpenSM, QsmSim, eventually
from trial import TUNING, cpu_seconds

CLIENTS, PARTITIONS, REPEATS, QUIET_S = 32, 200, 5, 0.5


def call(node: Member, command: str, **arguments: object) -> Any:
    """Speaks to the control socket, since starting qsmctl would take longer than the change."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(node.socket))
        connection.sendall(json.dumps({"command": command, **arguments}).encode() + b"\n")
        answer = json.loads(connection.makefile("rb").readline())
    assert "result" in answer, answer
    return answer["result"]


def move(node: Member, tenant: int, *hosts: str) -> None:
    call(node, "tenant move", tenant=f"t{tenant}", hosts=hosts, disruptive=True)


@contextmanager
def running(fabric: Fabric) -> Iterator[Fabric]:
    fabric.patience_s = 300
    try:
        fabric.start()
        yield fabric
    finally:
        fabric.close()


def await_rest(manager: Manager) -> None:
    def rests() -> None:
        before = cpu_seconds(manager)
        time.sleep(QUIET_S)
        assert cpu_seconds(manager) - before < QUIET_S / 50
    eventually(rests, 300)


def guests(fabric: Fabric) -> list[str]:
    return [host for host in fabric.hosts if host not in fabric.spread(3)]


def populate(fabric: Fabric, n_tenants: int) -> Cluster:
    """Deals out all hosts but the last few, which are left for the measurement."""
    cluster = Cluster(fabric).start()
    eventually(cluster.at_rest, fabric.patience_s)
    master, hosts = cluster.master, guests(fabric)[:-REPEATS]
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda n: call(master, "tenant create", tenant=f"t{n}"), range(n_tenants)))
        move(master, 0, hosts[0])
        list(pool.map(lambda n: move(master, n, *hosts[n::n_tenants]),
                      range(min(n_tenants, len(hosts)))))
    await_rest(master)
    return cluster


def measure_cost(shape: str, n_tenants: int) -> None:
    with running(QsmSim(shape, "--no-hosts")) as fabric:
        master = populate(fabric, n_tenants).master
        hosts, costs = guests(fabric)[-REPEATS:], []
        for host in hosts:
            before = cpu_seconds(master)
            move(master, 0, host)
            costs.append(cpu_seconds(master) - before)
            await_rest(master)
        print(f"{shape}, {n_tenants:,} tenants: adding a host takes "
              f"{statistics.median(costs) * 1000:.1f} ms of the leader's processor", flush=True)


def time_to_last_set(manager: Manager, change: Callable[[str], None], hosts: list[str]) -> float:
    def has_written(meter: Meter) -> None:
        assert meter.read().sets
    times = []
    for host in hosts:
        meter = manager.meter()
        change(host)
        eventually(lambda: has_written(meter), 300)
        await_rest(manager)
        times.append(meter.read().seconds)
    return statistics.median(times)


def time_opensm(shape: str) -> float:
    with running(Ibsim(shape)) as fabric:
        opensm = OpenSM(fabric, fabric.spread(3)[0], **TUNING).start()
        guids = {port.name: port.guid for port in opensm.settle().host_ports}
        hosts = guests(fabric)
        members = [hosts[:-REPEATS][n::PARTITIONS] for n in range(PARTITIONS)]

        def apply(*added: str) -> None:
            members[0] += added
            rules = [f"t{n}={n + 1}, ipoib, indx0, defmember=full: "
                     + ",\n".join(hex(guids[host]) for host in names) + ";\n"
                     for n, names in enumerate(members)]
            opensm.partitions.write_text(
                "Default=0x7fff, ipoib: ALL=limited, ALL_SWITCHES=full, SELF=full;\n"
                + "".join(rules))
            opensm.signal(signal.SIGHUP)
        time_to_last_set(opensm, lambda _: apply(), [""])
        return time_to_last_set(opensm, apply, hosts[-REPEATS:])


def measure_latency(shape: str) -> None:
    with running(Ibsim(shape)) as fabric:
        master = populate(fabric, PARTITIONS).master
        ours = time_to_last_set(master, lambda host: move(master, 0, host),
                                guests(fabric)[-REPEATS:])
    theirs = time_opensm(shape)
    print(f"{shape}, {PARTITIONS} partitions: {ours:.4f} s to the last Set, and OpenSM "
          f"{theirs:.3f} s from SIGHUP: a ratio of {ours / theirs:.4f}", flush=True)


def measure_rate(shape: str, seconds: float = 5) -> None:
    with running(QsmSim(shape, "--no-hosts")) as fabric:
        cluster, hosts = populate(fabric, PARTITIONS), guests(fabric)
        began = time.monotonic()

        def client(number: int) -> int:
            count = 0
            while time.monotonic() < began + seconds:
                count += 1
                move(cluster.nodes[number % 3], (number + count) % PARTITIONS, hosts[number])
            return count
        with ThreadPoolExecutor(CLIENTS) as pool:
            total = sum(pool.map(client, range(CLIENTS)))
        print(f"{shape}, {CLIENTS} clients: {total / (time.monotonic() - began):,.0f} enforced "
              "changes a second", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run tenants", description=__doc__)
    parser.add_argument("fabric", nargs="?", default="tree3:24", help="default: %(default)s")
    parser.add_argument("--only", choices=["cost", "latency", "rate"])
    options = parser.parse_args()
    for n_tenants in (10, 10_000) if options.only in (None, "cost") else ():
        measure_cost(options.fabric, n_tenants)
    if options.only in (None, "latency"):
        measure_latency(options.fabric)
    if options.only in (None, "rate"):
        measure_rate(options.fabric)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
