"""Measures what a change of a tenant costs, how soon it is enforced, and how many fit a second."""

import argparse
import base64
import json
import signal
import socket
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from harness import Cluster, Fabric, Ibsim, Manager, Meter, Member, OpenSM, QsmSim, eventually
from trial import TUNING, cpu_seconds

CLIENTS, PARTITIONS, REPEATS, QUIET_S = 32, 200, 9, 0.5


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
        assert cpu_seconds(manager) - before < QUIET_S / 15
    eventually(rests, 300)


def guests(fabric: Fabric) -> list[str]:
    return [host for host in fabric.hosts if host not in fabric.spread(3)]


def write_rules(members: list[list[str]]) -> str:
    return ("Default=0x7fff, ipoib: ALL=limited, ALL_SWITCHES=full, SELF=full;\n"
            + "".join(f"t{n}={n + 1}, ipoib, indx0, defmember=full: " + ",\n".join(guids) + ";\n"
                      for n, guids in enumerate(members)))


def start(fabric: Fabric) -> Cluster:
    cluster = Cluster(fabric).start()
    eventually(cluster.at_rest, fabric.patience_s)
    return cluster


def populate(fabric: Fabric, n_tenants: int) -> Cluster:
    """Deals out all hosts but the last few, which are left for the measurement."""
    cluster = start(fabric)
    master, hosts = cluster.master, guests(fabric)[:-REPEATS]
    with ThreadPoolExecutor(CLIENTS) as pool:
        for done in [pool.submit(call, master, "tenant create", tenant=f"t{n}")
                     for n in range(n_tenants)]:
            done.result()
        move(master, 0, hosts[0])
        for done in [pool.submit(move, master, n, *hosts[n::n_tenants])
                     for n in range(min(n_tenants, len(hosts)))]:
            done.result()
    await_rest(master)
    return cluster


def log_bytes(node: Member) -> int:
    """The log's files are made long before they are filled."""
    return sum(len(path.read_bytes().rstrip(b"\0")) for path in node.data.glob("log/*.log"))


def report_cost(master: Member, what: str, change: Callable[[str], None],
                hosts: list[str]) -> None:
    times, sizes = [], []
    for host in hosts:
        await_rest(master)
        size, seconds = log_bytes(master), cpu_seconds(master)
        change(host)
        times.append(cpu_seconds(master) - seconds)
        sizes.append(log_bytes(master) - size)
    print(f"{what} takes {statistics.median(times) * 1000:.1f} ms of the leader's processor, and "
          f"{statistics.median(sizes):,.0f} bytes of log", flush=True)


def measure_cost(shape: str, count: int) -> None:
    with running(QsmSim(shape, "--no-hosts")) as fabric:
        master = populate(fabric, count).master
        report_cost(master, f"{shape}, {count:,} tenants: adding a host",
                    lambda host: move(master, 0, host), guests(fabric)[-REPEATS:])


def measure_partitions(shape: str, count: int) -> None:
    with running(QsmSim(shape, "--no-hosts")) as fabric:
        master, hosts = start(fabric).master, guests(fabric)
        guids = {row["name"]: row["guid"] for row in call(master, "host list")["rows"]}
        text = write_rules([[guids[host] for host in hosts[:-REPEATS][n::count]]
                            for n in range(count)])
        call(master, "partition apply", wait=True,
             file={"name": "file", "bytes": base64.b64encode(text.encode()).decode()})

        def add(host: str) -> None:
            call(master, "ufm add", pkey="1", members=[guids[host]], index0=True, wait=True)
        report_cost(master, f"{shape}, {count:,} partitions: adding a host as UFM's clients do",
                    add, hosts[-REPEATS:])


def time_to_last_set(manager: Manager, change: Callable[[str], None], hosts: list[str]) -> float:
    def has_written(meter: Meter) -> None:
        assert meter.read().sets
    times = []
    for host in hosts:
        meter = manager.meter()
        change(host)
        eventually(partial(has_written, meter), 300)
        await_rest(manager)
        times.append(meter.read().seconds)
    return statistics.median(times)


def time_opensm(shape: str) -> float:
    with running(Ibsim(shape)) as fabric:
        opensm = OpenSM(fabric, fabric.spread(3)[0])
        opensm.configure(**TUNING)
        opensm.start()
        guids = {port.name: port.guid for port in opensm.settle().host_ports}
        hosts = guests(fabric)
        members = [hosts[:-REPEATS][n::PARTITIONS] for n in range(PARTITIONS)]

        def apply(*added: str) -> None:
            members[0] += added
            opensm.partitions.write_text(
                write_rules([[hex(guids[host]) for host in names] for names in members]))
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
        began, worked = time.monotonic(), sum(map(cpu_seconds, cluster))

        def client(number: int) -> int:
            count = 0
            while time.monotonic() < began + seconds:
                count += 1
                move(cluster.nodes[number % 3], (number + count) % PARTITIONS, hosts[number])
            return count
        with ThreadPoolExecutor(CLIENTS) as pool:
            total = sum(pool.map(client, range(CLIENTS)))
        print(f"{shape}, {CLIENTS} clients: {total / (time.monotonic() - began):,.0f} enforced "
              f"changes a second, at {(sum(map(cpu_seconds, cluster)) - worked) / total * 1000:.2f}"
              " ms of all three members' processors each", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run tenants", description=__doc__)
    parser.add_argument("fabric", nargs="?", default="tree3:24", help="default: %(default)s")
    parser.add_argument("--only", choices=["cost", "partitions", "latency", "rate"])
    options = parser.parse_args()
    for n_tenants in (10, 10_000) if options.only in (None, "cost") else ():
        measure_cost(options.fabric, n_tenants)
    for count in (10, 10_000) if options.only in (None, "partitions") else ():
        measure_partitions(options.fabric, count)
    if options.only in (None, "latency"):
        measure_latency(options.fabric)
    if options.only in (None, "rate"):
        measure_rate(options.fabric)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
